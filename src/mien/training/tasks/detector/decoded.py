"""Training pictures, decoded once."""

from collections.abc import Sequence

import numpy as np

from mien.concurrency import map_in_order, usable_cores
from mien.datasets.samples import Sample

CACHE_BYTES = 3 * 2**30


class Decoded:
    """Photos by index. All are decoded now, so that a bad one stops the run early; those that fit stay in memory."""

    def __init__(self, photos: Sequence[Sample]) -> None:
        self.photos, self.images, free_bytes = photos, dict[int, np.ndarray](), CACHE_BYTES
        for index, image in enumerate(map_in_order(Sample.read, photos, usable_cores())):
            if image.nbytes <= free_bytes:
                self.images[index] = image
                free_bytes -= image.nbytes

    def __getitem__(self, index: int) -> np.ndarray:
        return self.images[index] if index in self.images else self.photos[index].read()
