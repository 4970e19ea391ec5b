"""Depth maps in and out of files."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from mien.errors import InputError, UsageError
from mien.files import writing
from mien.media.photo import NUMPY_MAGIC, Photo, load_array, open_photo, opened, read_photo, reading
from mien.modalities.lightfield.field import LightField

MAP_SUFFIXES = (".pfm", ".npy", ".png")


def read_map(photo: Photo) -> np.ndarray:
    with reading(photo):
        if isinstance(photo, np.ndarray | Image.Image):
            values = np.asarray(photo)
        else:
            with opened(photo) as file:
                if file.read(len(NUMPY_MAGIC)) == NUMPY_MAGIC:
                    values = load_array(file)
                else:
                    file.seek(0)
                    image = open_photo(file)
                    values = np.asarray(image) if image.mode.startswith(("I", "F")) else read_photo(image)
        if values.ndim == 3 and np.ptp(values[..., :3], axis=2).max() <= 2:
            values = values[..., 0]
        if values.ndim != 2 or values.dtype.kind not in "uif" or not np.isfinite(values).all():
            raise InputError("a depth map must be one finite number for each pixel, or a grey picture")
        return values


def as_disparity(values: np.ndarray, field: LightField) -> np.ndarray:
    """A map in any units, of the views' size, as disparity: it or its inverse is fitted to the field's own estimate.

    A map of floats stays as it is, unless that fit is good and far better.
    """
    given, estimate, weights = values.astype(np.float32), field.disparity, field.confidence**2 + 1e-6

    def misfit(candidate: np.ndarray | float) -> float:
        return float(np.average(np.abs(candidate - estimate), weights=weights))

    forms: list[np.ndarray] = [given, 1 / given] if given.min() > 0 else [given]
    lines = [(np.polyfit(each.ravel(), estimate.ravel(), 1, w=weights.ravel()), each) for each in forms if np.ptp(each)]
    fitted = min((np.polyval(*line).astype(np.float32) for line in lines), key=misfit, default=estimate * np.nan)
    fits = misfit(fitted) < 0.6 * misfit(np.average(estimate, weights=weights))
    is_plausible = misfit(given) < 4 + np.ptp(estimate)
    if values.dtype.kind == "f" and is_plausible and not (fits and misfit(given) > 3 * misfit(fitted) + 0.05):
        return given
    if not fits:
        raise InputError("the depth map does not match the views; leave it out, or save its disparities as PFM")
    return fitted


def check_map_name(path: Path) -> None:
    if path.suffix.lower() not in MAP_SUFFIXES:
        raise UsageError(f"cannot tell the format of {path}; end its name with {', '.join(MAP_SUFFIXES)}")


def write_map(path: Path, values: np.ndarray, span: tuple[float, float] | None = None) -> tuple[float, float]:
    """Returns the values that a PNG shows darkest and lightest."""
    check_map_name(path)
    low, high = span or span_of(values)
    with writing(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, values)
        elif path.suffix.lower() == ".pfm":
            Image.fromarray(values).save(file, "PPM")
        else:
            Image.fromarray(shaded(values, low, high)).save(file, "PNG")
    return low, high


def span_of(values: np.ndarray) -> list[float]:
    return np.percentile(values, [0.5, 99.5]).tolist()


def shaded(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """RGB, from dark at `low` to light at `high`."""
    shades = ((values - low) * 255 / (high - low or 1)).clip(0, 255).astype(np.uint8)
    return cv2.applyColorMap(shades, cv2.COLORMAP_VIRIDIS)[..., ::-1]
