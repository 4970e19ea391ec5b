"""Light cues for following a face through one video. They compare colours, and could not tell who someone is."""

import cv2
import numpy as np

from mien.imaging.boxes import centres, sizes
from mien.imaging.resample import resize, view_matrix, warp

_CELLS = 12
_COLOUR_WEIGHT = 4
_EXPOSURE_SHARE = 0.7  # of a change in brightness that is put down to the light
_LOOKALIKE = 0.229  # the raw distance that one pair of strangers in a hundred stays under, in one studio
_DOWN, _ACROSS = np.mgrid[-1 : 1 : _CELLS * 1j, -1 : 1 : _CELLS * 1j]
_HEAD = (_ACROSS / 0.85) ** 2 + (_DOWN / 1.1) ** 2 < 1
_HALVES = np.array([np.flatnonzero(half[_HEAD]) for half in (_ACROSS < 0, _ACROSS > 0, _DOWN < 0, _DOWN > 0)])
_ASPECT = 0.78  # of a face's box
_PATCH = 24  # pixels across a face, in matching
_REACH = 12  # of those pixels, to each side


def look_of(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The coarse layout of brightness and colour over a face and its hair."""
    size, side = float(sizes(box)), 2 * _CELLS
    matrix = view_matrix(centres(box) - [0, 0.12 * size], side / (1.5 * size), 0, side, side)
    cells = resize(warp(image, matrix, side, side, extend_edges=True), _CELLS, _CELLS)
    red, green, blue = np.log(cells[_HEAD].astype(np.float32) + 16).T
    return np.stack([(red + green + blue) / 3, _COLOUR_WEIGHT * (red - green), _COLOUR_WEIGHT * (blue - green)])


def completions(box: np.ndarray) -> list[np.ndarray]:
    """The box and, if it is too narrow or too low for a whole face, that box grown to either side."""
    width, height = box[2:] - box[:2]
    lack = np.array([_ASPECT * height - width, width / _ASPECT - height]).clip(0)
    if (lack < 0.15 * np.array([width, height])).all():
        return [box]
    return [box, box - [*lack, 0, 0], box + np.array([0, 0, *lack])]


def unlikeness(looks: np.ndarray, look: np.ndarray) -> float:
    """From the nearest of `looks`: about 0.5 for one person and 2 for two, and under 1 for few pairs of strangers.

    The best half of the head counts, since the other may be hidden.
    """
    change = (looks - look)[..., _HALVES]
    change[:, 0] -= _EXPOSURE_SHARE * change[:, 0].mean(axis=-1, keepdims=True)
    return float(np.abs(change).sum(axis=1).mean(axis=-1).min()) / _LOOKALIKE


def patch_of(image: np.ndarray, box: np.ndarray, reach: int = 0) -> np.ndarray:
    side = _PATCH + 2 * reach
    matrix = view_matrix(centres(box), _PATCH / float(sizes(box)), 0, side, side)
    return cv2.cvtColor(warp(image, matrix, side, side, extend_edges=True), cv2.COLOR_RGB2GRAY)


def locate(patch: np.ndarray, image: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, float]:
    """How far from `box` the patch lies, in x and y, and its correlation there: 0 if it is out of reach."""
    scores = cv2.matchTemplate(patch_of(image, box, _REACH), patch, cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(scores)
    if not (0 < x < 2 * _REACH and 0 < y < 2 * _REACH):
        return np.zeros(2), 0
    before, after = scores[[y, y - 1], [x - 1, x]], scores[[y, y + 1], [x + 1, x]]
    within_pixel = (after - before) / (2 * (2 * best - before - after) + 1e-6)  # the top of a parabola
    return (np.array([x, y]) + within_pixel - _REACH) * sizes(box) / _PATCH, best


def scene_of(image: np.ndarray) -> np.ndarray:
    """A thumbnail of the whole frame, from a sample of its pixels."""
    return resize(cv2.resize(image, (128, 72), interpolation=cv2.INTER_NEAREST), 16, 9)
