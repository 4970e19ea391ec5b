"""Some views of a light field, and bringing them into line with its centre view.

A centre-view pixel at x with disparity d lies at x - k·d in the view k columns to the right, and likewise downwards.
So nearer things have a higher disparity.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from mien.imaging.boxes import centres, sizes

RAYS = ((1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1))  # in order round the centre


class Views(NamedTuple):
    """The centre view comes first."""

    images: list[np.ndarray]
    offsets: np.ndarray  # (V, 2) columns and rows from the centre

    def grey(self) -> Views:
        return self._replace(images=[cv2.cvtColor(each.astype(np.float32), cv2.COLOR_RGB2GRAY) for each in self.images])

    def aligned(self, disparity: float | np.ndarray, *, sharp: bool = True) -> Iterator[np.ndarray]:
        """Each view, moved so that what lies at `disparity`, one number or a map, is where the centre view has it."""
        height, width = self.images[0].shape[:2]
        flag, border = cv2.INTER_CUBIC if sharp else cv2.INTER_LINEAR, cv2.BORDER_REPLICATE
        xs, ys = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
        for image, (across, down) in zip(self.images, self.offsets.tolist(), strict=True):
            if isinstance(disparity, np.ndarray):
                yield cv2.remap(image, xs - across * disparity, ys - down * disparity, flag, borderMode=border)
            else:
                shift = np.array([[1, 0, across * disparity], [0, 1, down * disparity]], float)
                yield cv2.warpAffine(image, shift, (width, height), flags=flag, borderMode=border)

    def mean(self, disparity: float) -> np.ndarray:
        """As a lens focused at `disparity` would see it."""
        total = np.zeros(self.images[0].shape, np.float32)
        for view in self.aligned(disparity):
            total += view
        return np.rint(total / len(self.images)).astype(np.uint8)

    def around(self, box: np.ndarray, margin: float, disparity: float) -> tuple[Views, tuple[slice, slice]]:
        """What it takes to align all within `margin` face sizes of a box's middle, and those rows and columns."""
        reach = margin * float(sizes(box)) + abs(disparity) * np.abs(self.offsets).max() + 4
        (left, top), (right, bottom) = ((centres(box) + way * reach).clip(0).astype(int) for way in (-1, 1))
        window = slice(top, bottom), slice(left, right)
        return self._replace(images=[image[window] for image in self.images]), window


def star_offsets(usable: np.ndarray, most: int) -> np.ndarray:
    """The centre of a grid, then up to `most` usable views along each of the eight rays, the outermost among them."""
    offsets = [(0, 0)]
    for across, down in RAYS:
        steps = [step for step in range(1, max(usable.shape)) if is_usable(usable, across * step, down * step)]
        chosen = np.unique(np.ceil(np.arange(1, most + 1) * len(steps) / most).astype(int)) - 1 if steps else []
        offsets += [(across * steps[index], down * steps[index]) for index in chosen]
    return np.array(offsets)


def diagonal_offsets(usable: np.ndarray) -> np.ndarray:
    """The paper's ten: five on each diagonal, at step 3 in a grid of 15. An unusable one gives way to an inner one."""
    reach, offsets = min(6, (min(usable.shape) - 1) // 2), []
    for slope in (1, -1):
        for step in (-reach, -((reach + 1) // 2), 0, (reach + 1) // 2, reach):
            while not is_usable(usable, step, slope * step):
                step -= np.sign(step)
            offsets.append((step, slope * step))
    return np.array(offsets)


def is_usable(usable: np.ndarray, across: int, down: int) -> bool:
    row, column = len(usable) // 2 + down, usable.shape[1] // 2 + across
    return 0 <= row < len(usable) and 0 <= column < usable.shape[1] and bool(usable[row, column])
