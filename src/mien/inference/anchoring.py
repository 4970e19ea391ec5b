"""Holding a face's points on the same skin from frame to frame, for taking a sensor's values there.

A reader's points wander by half a pixel, and across a cold nose that is worth tenths of a degree. Laying each frame
over an earlier picture of the face is several times as exact.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import cv2
import msgspec
import numpy as np

from mien.faces import Faces
from mien.imaging.points import MOUTH, NOSE, place_of
from mien.inference.pipeline import Pipeline
from mien.media.frame import Frame

_RIGID = slice(NOSE.start, MOUTH.start)  # nose and eyes
_SIDE, _SPAN, _RIM = 40, 0.8, 8  # the picture's pixels, the face sizes that they show, and more pixels to search in
_STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-5)
# A face is anchored anew once it is less like its picture, or the reader has long found it so many face sizes away.
LEAST_LIKENESS, MOST_MISS = 0.9, 0.04
MISS_WEIGHT = 0.1  # of the latest frame


class Anchor(msgspec.Struct, frozen=True):
    picture: np.ndarray  # grey, of the eyes and the nose
    points: np.ndarray  # (68,) complex, in that picture
    miss: np.ndarray  # (68,) complex, from these to the reader's of late


def measured_in_place(
    pipeline: Pipeline, frame: Frame, faces: Faces, anchors: Mapping[int, Anchor | None]
) -> tuple[Faces, dict[int, Anchor | None]]:
    """As `Pipeline.measured`, for tracked faces. Returns the anchors for the next frame too, by track."""
    scene = pipeline.model.modality.scene_of(frame)
    if frame.values is None:
        return pipeline.measured(scene, faces), {}
    points, after = faces.points.copy(), {}
    for face, track in enumerate(faces.tracks.tolist()):
        points[face], after[track] = held(frame.image, points[face], anchors.get(track))
    measured = pipeline.measured(scene, replace(faces, points=points))
    return replace(measured, points=faces.points), after


def held(image: np.ndarray, points: np.ndarray, anchor: Anchor | None) -> tuple[np.ndarray, Anchor | None]:
    """One face's (68, 2) points, and the anchor for its next frame. The lips move, so they stay as they were read."""
    if not (np.isfinite(points).all() and (size := float(place_of(points)[1])) > 1):
        return points, None
    read = points @ [1, 1j]
    if anchor and (found := _found(image, read, anchor)) is not None:
        miss = anchor.miss + MISS_WEIGHT * ((read - found) / size - anchor.miss)
        if np.abs(miss[_RIGID]).mean() < MOST_MISS:
            found[MOUTH] = read[MOUTH]
            return found[:, None].view(float), msgspec.structs.replace(anchor, miss=miss)
    scale = _SPAN * size / _SIDE
    origin = read[_RIGID].mean() - scale * _SIDE * (0.5 + 0.4j)
    return points, Anchor(_cut(image, origin, scale, _SIDE), (read - origin) / scale, np.zeros_like(read))


def _found(image: np.ndarray, read: np.ndarray, anchor: Anchor) -> np.ndarray | None:
    """Where the anchor's points lie now. The reader's tell where to look."""
    scale, origin = np.polyfit(anchor.points, read, 1)
    origin -= scale * _RIM * (1 + 1j)
    around, start = _cut(image, origin, scale, _SIDE + 2 * _RIM), np.array([[1, 0, _RIM], [0, 1, _RIM]], "f4")
    with suppress(cv2.error):  # it did not converge
        everywhere = np.ones(around.shape, np.uint8)
        likeness, warp = cv2.findTransformECC(anchor.picture, around, start, cv2.MOTION_AFFINE, _STEPS, everywhere, 3)
        if likeness >= LEAST_LIKENESS:
            # OpenCV counts from the first pixel's middle.
            places = (anchor.points[:, None].view(float) - 0.5) @ warp[:, :2].T + warp[:, 2] + 0.5
            return origin + scale * (places @ [1, 1j])
    return None


def _cut(image: np.ndarray, origin: complex, scale: complex, side: int) -> np.ndarray:
    """The grey picture whose place z lies at origin + scale z."""
    first = origin + (scale - 1) * (0.5 + 0.5j)
    matrix = np.array([[scale.real, -scale.imag, first.real], [scale.imag, scale.real, first.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
