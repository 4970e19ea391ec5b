"""One thermal picture, however it is held, to a grey frame and any true temperatures."""

import codecs
import itertools
import os
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import IO, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from mien.errors import InputError
from mien.media.frame import Developed
from mien.media.jpeg import closed
from mien.media.kinds import VALUE_SUFFIXES
from mien.media.photo import (
    NUMPY_MAGIC,
    Photo,
    check_size,
    exif_value,
    load_array,
    open_image,
    open_photo,
    opened,
    read_deep,
    read_photo,
    reading,
    upright,
)
from mien.modalities.thermal.alignment import ALIKE, best_view
from mien.modalities.thermal.cameras import Camera, camera_of
from mien.modalities.thermal.exports import LEAST_SIDE, blocks_in, read_block
from mien.modalities.thermal.flir import flir_clock, flir_segments
from mien.modalities.thermal.heat import Levels, as_picture
from mien.modalities.thermal.palettes import has_known_palette, warmth_of
from mien.modalities.thermal.units import NO_DEGREES, check_units, evident_units, to_celsius

_TEXT_BYTES = 1 << 15  # within which a line ends, and a picture's file has a zero byte
_LARGEST = np.float32(1e30)  # beyond it lie the marks that programs put for no value
# After a UNI-T screenshot come the clean image, turned by 180 degrees, a palette and some temperatures.
_UNI_T_SHAPE, _UNI_T_START, _UNI_T_BYTES = (320, 240), 153_657, 230_978

type Heat = Developed  # the picture, and the sensor's (H, W) degrees Celsius if they are known


class Raw(NamedTuple):
    """One frame as its file holds it."""

    values: np.ndarray  # (H, W); NaN for a dead pixel
    units: str | None = None  # if the file states them
    shown: tuple[int, int] | None = None  # the width and height at which a viewer shows it, if it has such


def says_thermal(photo: Photo) -> bool:
    """Whether it is the file of a thermal camera."""
    try:
        if isinstance(photo, Image.Image):
            return bool(camera_of(photo))
        if isinstance(photo, np.ndarray) or (isinstance(photo, str | os.PathLike) and not Path(photo).is_file()):
            return False
        with opened(photo) as file:
            start = file.read(2)
            return start in (b"BM", b"\xff\xd8") and _is_cameras(file, open_image(file))
    except Exception:  # reading it will name the fault
        return False


def read_thermal(photo: Photo, units: str | None = None) -> Heat:
    """`units` are those of values whose file does not state them."""
    with reading(photo):
        raw = read_raw(photo)
        return developed(raw, units_of(raw, units))


def read_raw(photo: Photo) -> Raw:
    with reading(photo):
        if isinstance(photo, np.ndarray):
            return raw_of(photo)
        if isinstance(photo, Image.Image):
            return _from_image(photo)
        with opened(photo) as file:
            start = file.read(_TEXT_BYTES)
            if start.startswith(NUMPY_MAGIC):
                return raw_of(load_array(file))
            if start.startswith(codecs.BOM_UTF16_LE):
                raise InputError("text in UTF-16; save it as CSV in UTF-8")
            if b"\0" not in start and b"\n" in start and not start.startswith((b"P2", b"P3", b"P5", b"P6")):
                return _from_text(file)
            file.seek(0)
            with open_photo(file) as image:
                if not _is_uni_t(file, image):
                    return _from_image(image)
                file.seek(_UNI_T_START)
                clean = np.frombuffer(file.read(_UNI_T_SHAPE[0] * _UNI_T_SHAPE[1]), np.uint8)
                return raw_of(clean[::-1].reshape(_UNI_T_SHAPE))


def raw_of(values: np.ndarray, units: str | None = None) -> Raw:
    if values.ndim == 3 and values.shape[2] in (3, 4):
        values = warmth_of(read_photo(values))
    values = values.squeeze() if values.ndim > 2 else values
    if values.ndim != 2 or values.dtype.kind not in "uif":
        several = "; give several frames to Analyzer.stream" if values.ndim == 3 else ""
        raise InputError(f"expected numbers in shape (H, W) or (H, W, 3), got {values.dtype} {values.shape}{several}")
    check_size(*values.shape[::-1])
    if values.dtype.kind == "f" and not (known := np.abs(values) < _LARGEST).all():
        if not known.any():
            raise InputError("it holds only NaN or infinite values")
        values = np.where(known, values, np.nan)
    return Raw(values, NO_DEGREES if values.dtype == np.uint8 else units)


def units_of(raw: Raw, given: str | None) -> str | None:
    """None if its degrees are not known."""
    if raw.units:
        return None if raw.units == NO_DEGREES else raw.units
    values = raw.values[np.isfinite(raw.values)]
    if given:
        check_units(values, given)
    return given or evident_units(values)


def developed(raw: Raw, units: str | None, levels: Levels | None = None) -> Heat:
    """By default, the frame's own values set black and white."""
    celsius = to_celsius(raw.values, units) if units else None
    picture = as_picture(raw.values if celsius is None else celsius, levels, is_celsius=bool(units))
    return cv2.resize(picture, raw.shown, interpolation=cv2.INTER_CUBIC) if raw.shown else picture, celsius


def clock_of(path: Path) -> float | None:
    """When the frame was taken, in seconds, if its file says so."""
    with suppress(InputError), reading(path), path.open("rb") as file:
        if path.suffix.lower() in VALUE_SUFFIXES:
            return next((block.time_s for block in blocks_in(file)), None)
        with open_image(file) as image:
            return flir_clock(flir_segments(image)) if image.format in ("JPEG", "MPO") else None
    return None


def _from_text(file: IO[bytes]) -> Raw:
    match list(itertools.islice(blocks_in(file), 2)):
        case [block]:
            return raw_of(read_block(file, block), block.units)
        case []:
            raise InputError(f"text without a frame in it, which would be lines of {LEAST_SIDE} numbers or more")
    raise InputError("it holds several frames where one is expected; read its file as a video")


def _from_image(image: Image.Image) -> Raw:
    check_size(*image.size)
    return _from_camera(image, camera) if (camera := camera_of(image)) else raw_of(read_deep(image))


def _from_camera(image: Image.Image, camera: Camera) -> Raw:
    """Boxes are in the pixels that a viewer shows, so the sensor's picture is laid over those."""
    if (values := camera.read(image)) is not None:
        # Some cameras leave out the last blocks of the picture, which only guides us here.
        guide = closed(file) if (file := getattr(image, "fp", None)) else image
        zoom = exif_value(image, ExifTags.Base.DigitalZoomRatio, ExifTags.IFD.Exif)
        zoom = float(zoom) if isinstance(zoom, Real) else 1
        values, likeness = best_view(values, np.asarray(guide.convert("RGB")), zoom, turns=camera.is_held_any_way)
        if camera.is_documented or likeness >= ALIKE:
            turned = np.asarray(upright(Image.fromarray(values.astype(np.float32)), guide))
            return Raw(turned, "celsius" if values.dtype.kind == "f" else NO_DEGREES, upright(guide, guide).size)
    if not has_known_palette(shown := read_photo(image)):
        raise InputError(
            f"a thermal picture by {camera.name} in unknown colours, whose raw data is missing or shows another view; "
            "export it from the maker's software in grey, and read that with --modality thermal"
        )
    return raw_of(shown)


def _is_cameras(file: IO[bytes], image: Image.Image) -> bool:
    return _is_uni_t(file, image) or bool(camera_of(image))


def _is_uni_t(file: IO[bytes], image: Image.Image) -> bool:
    if image.format != "BMP" or image.size != _UNI_T_SHAPE[::-1]:
        return False
    file.seek(28)
    return (
        file.read(2) == b"\x10\0" and file.seek(0, os.SEEK_END) >= _UNI_T_BYTES
    )  # 16 bits a pixel, and more after them
