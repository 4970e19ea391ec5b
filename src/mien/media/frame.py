"""One picture and where it came from."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Frame:
    source: str  # the path as given or found; "" for a photo held in memory
    image: np.ndarray = field(repr=False)  # (H, W, 3) uint8 RGB, upright
    index: int | None = None  # None for a photo, as is the time
    time_s: float | None = None
