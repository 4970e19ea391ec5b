"""Array work on thermal frames."""

from collections.abc import Sequence

import cv2
import numpy as np

from mien.imaging.face import within_oval

_ENDS = (0.05, 99.95)  # percent; a distant face is a tiny share of the frame, and is mostly its warmest part
_USEFUL_CELSIUS = (5, 42)  # so that a hot cup or a cold sky leaves the face its contrast
_WARM_CELSIUS, _SKIN_CELSIUS = 30, 36.0
_CLEAR_CONTRAST = 25  # grey levels; in doubt a picture is white-hot, as most are
_MOST_SAMPLED = 100_000

type Levels = tuple[float, float]  # the values that are shown as black and as white


def as_picture(values: np.ndarray, levels: Levels | None = None, *, is_celsius: bool = False) -> np.ndarray:
    """(H, W) values of any scale to the grey RGB picture that thermal models take."""
    if not (levels and is_celsius):
        own = levels_of(values, is_celsius=is_celsius)
        # Counts do not tell how warm skin is, so a recording's levels may be those of an empty room.
        levels = levels if levels and own[1] <= 2 * levels[1] - levels[0] else own
    low, high = levels
    is_8_bit = values.dtype == np.uint8  # a table of its 256 levels is then less work
    if values.dtype.kind == "f" and (dead := np.isnan(values)).any():
        values = np.where(dead, np.nanmedian(values), values)
    steps = np.arange(256) if is_8_bit else values
    grey = np.rint((steps - low) * (255 / (high - low or 1))).clip(0, 255).astype(np.uint8)
    return cv2.cvtColor(cv2.LUT(values, grey) if is_8_bit else grey, cv2.COLOR_GRAY2RGB)


def levels_of(values: np.ndarray, *, is_celsius: bool = False) -> Levels:
    step = 1 + int((values.size / _MOST_SAMPLED) ** 0.5)
    sample = values[::step, ::step]
    if sample.dtype.kind == "f" and np.isnan(sample).any():
        sample = values[~np.isnan(values)]
    low, high = np.percentile(sample, _ENDS).tolist()
    if is_celsius and low < _WARM_CELSIUS < high:
        return max(low, _USEFUL_CELSIUS[0]), min(high, _USEFUL_CELSIUS[1])
    return low, high


def levels_for_all(frames: Sequence[np.ndarray], *, is_celsius: bool) -> Levels:
    """For a whole recording, from some of its frames."""
    lows, highs = np.transpose([levels_of(frame, is_celsius=is_celsius) for frame in frames])
    is_empty = is_celsius and highs.max() < _WARM_CELSIUS  # somebody may come in between these frames
    return float(np.median(lows)), _SKIN_CELSIUS if is_empty else float(highs.max())


def is_black_hot(crop: np.ndarray) -> bool:
    """For a grey crop of one face, whose middle is warmer than its corners."""
    cells = cv2.resize(crop, (5, 5), interpolation=cv2.INTER_AREA)
    return bool(cells[::4, ::4].mean() > cells[1:4, 1:4].mean() + _CLEAR_CONTRAST)


def face_temperatures(celsius: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(N, 2) means and maxima over the oval within each box."""
    results = np.full((len(boxes), 2), np.nan)
    for face, box in enumerate(boxes):
        if not np.isnan(values := within_oval(celsius, box)).all():
            results[face] = np.nanmean(values), np.nanmax(values)
    return results
