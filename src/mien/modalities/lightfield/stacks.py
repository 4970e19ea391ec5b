"""What a light-field classifier sees of one face: a stack of crops that share one frame."""

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np

from mien.imaging.boxes import centres, sizes
from mien.imaging.face import cut_face, whole_box
from mien.imaging.resample import view_matrix, warp
from mien.modalities.lightfield.field import FACE_VIEWS, LightField
from mien.modalities.lightfield.views import diagonal_offsets

# The paper's inputs: the all-in-focus image, the depth map, and ten views.
type Part = Literal["focus", "depth", "views"]
PLANES: dict[Part, int] = {"focus": 1, "depth": 1, "views": 10}


def aligned_stack(field: LightField, box: np.ndarray | None, roll: float, side: int, margin: float) -> np.ndarray:
    """(V, side, side) grey crops of the views, aligned on the face. No box means the whole view."""
    views, disparity = field.nearest(FACE_VIEWS), field.face_depth(whole_box(field.centre) if box is None else box)[0]
    if box is not None:
        views, (rows, columns) = views.around(box, margin, disparity)
        box = box - [columns.start, rows.start] * 2
    return np.array([cut_face(view, box, roll, side, margin) for view in views.aligned(disparity)])


def paper_stack(
    field: LightField, parts: Sequence[Part], box: np.ndarray | None, roll: float, side: int, margin: float
) -> np.ndarray:
    """(P, side, 3/4 side, 3) crops of the parts. The views are not aligned, so they keep their parallax."""
    planes = []
    for part in parts:
        if part == "views":
            views = field.pick(diagonal_offsets(field.usable)).images
            planes += [portrait_crop(view, box, roll, side, margin) for view in views]
        elif part == "depth":
            planes.append(depth_picture(portrait_crop(field.disparity, box, roll, side, margin)))
        else:
            planes.append(portrait_crop(field.all_in_focus, box, roll, side, margin))
    return np.array(planes)


def portrait_crop(image: np.ndarray, box: np.ndarray | None, roll: float, side: int, margin: float) -> np.ndarray:
    if box is None:
        return cv2.resize(image, (side * 3 // 4, side), interpolation=cv2.INTER_AREA)
    matrix = view_matrix(centres(box), side / (margin * float(sizes(box))), roll, side * 3 // 4, side)
    return warp(image, matrix, side * 3 // 4, side, extend_edges=True)


def depth_picture(depth: np.ndarray) -> np.ndarray:
    """Grey RGB that spans the crop's own depths, since cameras' depth ranges are badly calibrated."""
    low, high = np.percentile(depth, [2, 98])
    return cv2.cvtColor(((depth - low) * 255 / (high - low or 1)).clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)
