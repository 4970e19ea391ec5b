"""Cues for following a face through one video. They compare pixels, and could not tell who someone is."""

import cmath
import math
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from mien.imaging.boxes import centres, sizes
from mien.imaging.face import cut_around
from mien.imaging.resample import resize, view_matrix, warp

_SIDE, _SPAN, _RAISED = 40, 2, 0.1  # a look's pixels; in face sizes, its side and how far it is moved up for the hair
_STEPS = np.array([32, 400, 400, 60], np.float32)  # of int8, in one unit of detail, of two hues and of brightness
_DOWN, _ACROSS = np.mgrid[-1 : 1 : _SIDE * 1j, -1 : 1 : _SIDE * 1j]
_HEAD = (_ACROSS / 0.68) ** 2 + (_DOWN / 0.92) ** 2 < 1
_FACE = (_ACROSS / 0.42) ** 2 + ((_DOWN - 0.12) / 0.55) ** 2 < 1
_PARTS = np.array([_HEAD, _FACE, *(_HEAD & half for half in (_ACROSS < 0, _ACROSS > 0, _DOWN < 0.2, _DOWN > 0))])
_MEANS = (_PARTS / _PARTS.sum(axis=(1, 2), keepdims=True)).reshape(len(_PARTS), -1).astype(np.float32)
_TOP, _LEFT = 4, 8  # pixels of background that registration leaves out
_REGISTRATION = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 2e-3)
_MOST_STRAIN = 0.35
_WEIGHTS = np.array([1, 20, 20, 3], np.float32)
# What parts the two most alike of 51 people in one studio: in detail, and in all layers without colour and with it.
_DETAIL_GAP, _GREY_GAP, _COLOUR_GAP = 0.165, 0.27, 0.62
_UNCHANGED = 0.35  # looks this close as they lie are not worth registering; most frames of a calm face are
_COLOURFUL = 0.03  # the spread of hue over such a head
_GRAIN_RANK, _GRAIN_SHARE = _SIDE * _SIDE // 10, 1.7
_MOST_GRAIN, _COARSE_SHARE = 0.2, 1.2
_BODY_BELOW, _BODY_PIXELS, _BODY_SIDES = 1.1, 12, (36, 14)  # face sizes; pixels for one; and across and down
_FAINT_DETAIL, _SAME_BODY = 2, 0.12  # grey levels; and the share of the detail that may differ
_ASPECT = 0.78  # of a face's box
_CUT_CHANGE = 0.17  # mean, in a thumbnail, as a share of its brightness
_CALM_CHANGE, _HEAD_REACH = 3, 1  # grey levels in a thumbnail's pixel; and face sizes from a face's middle


class Comparison(NamedTuple):
    """Of two looks. One person in two frames running is about 0.3 apart, strangers about 2, and hardly any under 1."""

    unlikeness: float
    change: float  # the same, less what grain explains; so a low one is no evidence that the two are alike
    shift: complex  # of the head, from the first look to the second, in face sizes


def look_of(image: np.ndarray, box: np.ndarray, roll: float) -> np.ndarray:
    """A small upright picture of a head, in layers: detail, which the light has little say in; two hues; brightness."""
    size = float(sizes(box))
    up = cmath.rect(_RAISED * size, math.radians(roll - 90))
    crop = cut_around(image, centres(box) + np.array([up.real, up.imag]), _SPAN * size, roll, _SIDE, extend_edges=True)
    grey, red, blue = cv2.split(_blur(cv2.cvtColor(crop, cv2.COLOR_RGB2YCrCb).astype(np.float32), 0.8))
    light, detail = grey + (0.3 * _mean(grey) + 1), grey - _blur(grey, 4)
    contrast = np.sqrt(_blur(detail * detail, 5))
    detail /= contrast + (0.3 * _mean(contrast) + 0.5)
    detail /= math.sqrt(_mean(detail * detail)) + 0.02
    layers = cv2.merge([detail, (red - 128) / light, (blue - 128) / light, np.log(light / _mean(light))])
    return np.rint(layers * _STEPS).clip(-127, 127).astype(np.int8)


def compare(first: np.ndarray, second: np.ndarray) -> Comparison:
    """Lays one look over the other. The best part of the head counts, since the rest may be hidden."""
    one, other = first / _STEPS, second / _STEPS
    if (unmoved := _mean(np.abs(one[..., 0] - other[..., 0])) / _DETAIL_GAP) < _UNCHANGED:
        return Comparison(unmoved, unmoved, 0)
    matrix = _registration(one[..., 0], other[..., 0])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    apart = np.abs(signed := one - cv2.warpAffine(other, matrix, (_SIDE, _SIDE), None, flags, cv2.BORDER_REPLICATE))
    parts = _MEANS @ apart.reshape(-1, 4)
    # Colour only ever speaks for a match, since a change of light or a GIF's palette upsets it.
    colour = min(1, float(cv2.meanStdDev(one, mask=_HEAD.view(np.uint8))[1][1:3].mean()) / _COLOURFUL)
    overall = float((parts @ _WEIGHTS).min()) / (_GREY_GAP + colour * (_COLOUR_GAP - _GREY_GAP))
    grain = min(_grain(apart[..., 0]), _grain(np.abs(one[..., 0] - other[..., 0])), _MOST_GRAIN)
    detail = float(parts[:, 0].min())
    # Unlike pictures may differ everywhere, as grain does, but more of that outlasts a blur.
    coarse = _COARSE_SHARE * float((_MEANS @ np.abs(_blur(signed[..., 0], 1.5)).ravel()).min())
    beyond_grain = max(math.sqrt(max(0, detail**2 - _GRAIN_SHARE * grain**2)), min(coarse, detail))
    middle = np.array([_SIDE - 1, _SIDE - 1 + 2 * _RAISED * _SIDE / _SPAN, 2]) / 2
    shift = complex(*(matrix @ middle - middle[:2])) * _SPAN / _SIDE
    return Comparison(min(overall, detail / _DETAIL_GAP), min(overall, beyond_grain / _DETAIL_GAP), shift)


def outline_change(first: np.ndarray, second: np.ndarray) -> float:
    """Of two looks at one place, as a share of their contrast. Compression and exposure change it little."""

    def unexplained(one: np.ndarray, other: np.ndarray) -> float:
        exposed = np.empty_like(one)  # the one, in the other's tones
        exposed.flat[np.argsort(one, axis=None, kind="stable")] = np.sort(other, axis=None)
        left, contrast = (float(_blur(each, 1.5).std()) for each in (exposed - other, other))
        return left / contrast if contrast > 1 else 1

    one, other = (look[..., 3].astype(np.float32) for look in (first, second))
    return min(unexplained(one, other), unexplained(other, one))


def likeliest(looks: list[np.ndarray], look: np.ndarray, count: int) -> list[int]:
    """The places of those `looks` that are worth comparing with `look`, by a quick glance."""
    if len(looks) <= count:
        return list(range(len(looks)))
    middle = np.s_[_TOP:-_TOP:2, _LEFT:-_LEFT:2, 0]
    apart = np.abs(np.array([each[middle] for each in looks], np.int16) - look[middle]).sum(axis=(1, 2))
    return np.argsort(apart, kind="stable")[:count].tolist()


def completions(box: np.ndarray) -> list[np.ndarray]:
    """The box and, if it is too narrow or too low for a whole face, that box grown to either side."""
    width, height = box[2:] - box[:2]
    lack = np.array([_ASPECT * height - width, width / _ASPECT - height]).clip(0)
    if (lack < 0.15 * np.array([width, height])).all():
        return [box]
    return [box, box - [*lack, 0, 0], box + np.array([0, 0, *lack])]


def body_of(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The detail of the neck and shoulders under a face."""
    size = float(sizes(box))
    matrix = view_matrix(centres(box) + np.array([0, _BODY_BELOW * size]), _BODY_PIXELS / size, 0, *_BODY_SIDES)
    grey = cv2.cvtColor(warp(image, matrix, *_BODY_SIDES, extend_edges=True), cv2.COLOR_RGB2GRAY)
    smooth = _blur(grey.astype(np.float32), 0.7)
    return smooth - _blur(smooth, 2.5)


def is_same_body(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether there is detail, and all of it is where it was. No second person would sit just so."""
    detail = _blur(one**2 + other**2, 2) + 2 * _FAINT_DETAIL**2
    return bool(one.std() > _FAINT_DETAIL and (_blur((one - other) ** 2, 2) < _SAME_BODY * detail).all())


def scene_of(image: np.ndarray) -> np.ndarray:
    """A thumbnail of the whole frame, from a sample of its pixels."""
    return resize(cv2.resize(image, (128, 72), interpolation=cv2.INTER_NEAREST), 16, 9)


def is_cut(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether two thumbnails show different scenes, and not just one in more or less light."""
    one, other = (scene / (scene.mean() + 8) for scene in (before, after))
    return bool(np.abs(one - other).mean() > _CUT_CHANGE)


def is_calm(before: np.ndarray, after: np.ndarray, faces: Iterable[np.ndarray], size: tuple[int, int]) -> bool:
    """Whether two thumbnails of frames of this size are alike everywhere but at the heads in these boxes."""
    changes, cells = cv2.absdiff(before, after), np.divide(after.shape[1::-1], size)
    for box in faces:
        reach = _HEAD_REACH * sizes(box)
        left, top = ((centres(box) - reach) * cells).clip(0).astype(int)
        right, bottom = np.ceil((centres(box) + reach) * cells).astype(int)
        changes[top:bottom, left:right] = 0
    return bool(changes.max() <= _CALM_CHANGE)


def _registration(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The affine map from the pixels of one layer to those of the other."""
    with suppress(cv2.error):  # raised where the two have nothing in common
        start = np.array([[1, 0, _LEFT], [0, 1, _TOP]], np.float32)
        head = one[_TOP:-_TOP, _LEFT:-_LEFT]
        _, matrix = cv2.findTransformECC(head, other, start, cv2.MOTION_AFFINE, _REGISTRATION, None, 1)  # type: ignore[call-overload]
        matrix[:, 2] -= matrix[:, :2] @ [_LEFT, _TOP]
        if np.abs(matrix[:, :2] - np.eye(2)).max() < _MOST_STRAIN:
            return matrix
    return np.eye(2, 3)


def _grain(apart: np.ndarray) -> float:
    """The least that two layers differ by over a fair area. Grain is everywhere, whereas two people agree in places."""
    return float(np.partition(_blur(apart, 2), _GRAIN_RANK, axis=None)[_GRAIN_RANK])


def _blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (2 * math.ceil(2 * sigma) + 1,) * 2, sigma, borderType=cv2.BORDER_REPLICATE)


def _mean(values: np.ndarray) -> float:
    """Over the head."""
    return float(_MEANS[0] @ values.ravel())
