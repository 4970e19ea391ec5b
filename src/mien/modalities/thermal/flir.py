"""Temperatures from a radiometric FLIR JPEG. The layout is as ExifTool documents it."""

import io
import struct

import numpy as np
from PIL import Image

from mien.errors import InputError
from mien.media import jpeg

_SEGMENT = b"FLIR\0"
_RAW_DATA, _CAMERA_INFO = 0x01, 0x20
_KELVIN = 273.15
_MOST_PIXELS = 20_000_000


def flir_segments(image: Image.Image) -> list[bytes]:
    return [content for content in jpeg.segments(image, "APP1") if content.startswith(_SEGMENT)]


def read_flir(segments: list[bytes]) -> np.ndarray:
    """(H, W) degrees Celsius, at the sensor's size."""
    try:
        records = _records(segments)
        if not {_RAW_DATA, _CAMERA_INFO} <= set(records):
            raise InputError("a FLIR picture without its raw data; read it with the modality thermal")
        celsius = _celsius(_counts(records[_RAW_DATA]), records[_CAMERA_INFO])
    except (struct.error, IndexError, ValueError, OSError, SyntaxError) as error:
        raise InputError(f"its FLIR data is damaged: {error}") from error
    if (known := np.isfinite(celsius) & (celsius > -_KELVIN)).mean() < 0.5:
        raise InputError("its FLIR constants give no temperatures")
    return np.where(known, celsius, celsius[known].min())  # a clear sky can be below what the constants cover


def has_raw_data(segments: list[bytes]) -> bool:
    """FLIR's software also writes such segments into plain photos. A damaged one counts, so that it earns its error."""
    try:
        return bool(segments) and _RAW_DATA in _records(segments)
    except struct.error, IndexError, ValueError:
        return True


def flir_clock(segments: list[bytes]) -> float | None:
    """Seconds since 1970, to the millisecond."""
    try:
        info = _records(segments)[_CAMERA_INFO]
        seconds, fraction = struct.unpack_from(f"{_byte_order(info)}2I", info, 0x384)
    except struct.error, LookupError, ValueError:
        return None
    return seconds + (fraction & 0xFFFF) / 1000


def _records(segments: list[bytes]) -> dict[int, bytes]:
    content = b"".join(segment[8:] for segment in sorted(segments, key=lambda segment: segment[6]))
    if content[:4] != b"FFF\0":
        raise ValueError("it lacks its signature")
    order = ">" if 100 <= struct.unpack_from(">I", content, 0x14)[0] < 200 else "<"  # by the version
    start, count = struct.unpack_from(f"{order}2I", content, 0x18)
    entries = (struct.unpack_from(f"{order}H10x2I", content, start + 32 * index) for index in range(count))
    places = {kind: slice(offset, offset + length) for kind, offset, length in entries}
    return {kind: content[places[kind]] for kind in (_RAW_DATA, _CAMERA_INFO) if kind in places}


def _byte_order(record: bytes) -> str:
    """Each record has its own, and starts with the number 2."""
    return "<" if record[0] else ">"


def _counts(record: bytes) -> np.ndarray:
    order, pixels = _byte_order(record), record[32:]
    width, height = struct.unpack_from(f"{order}2H", record, 2)
    if not 0 < width * height <= _MOST_PIXELS:
        raise ValueError(f"it claims {width}x{height} pixels")
    if not pixels.startswith(b"\x89PNG"):
        return np.frombuffer(pixels, f"{order}u2", width * height).reshape(height, width)
    with Image.open(io.BytesIO(pixels), formats=["PNG"]) as png:
        if png.size != (width, height) or not png.mode.startswith("I"):
            raise ValueError("its PNG is not the raw image that it announces")
        counts = np.asarray(png).astype(np.uint16)
    # Most cameras swap the bytes, against PNG's rule, and some do not. The wrong order looks like noise.
    return min(counts, counts.byteswap(), key=lambda values: np.abs(np.diff(values.astype(np.int32))).sum())


def _celsius(counts: np.ndarray, info: bytes) -> np.ndarray:
    """Planck's law, on the signal less what the surroundings, the air and a window add (Minkina and Dudzik 2009)."""
    order = _byte_order(info)

    def floats(offset: int, count: int) -> np.ndarray:
        return np.array(struct.unpack_from(f"{order}{count}f", info, offset))

    emissivity, distance, reflected, air, window, window_passes = floats(0x20, 6)
    humidity, (r1, b, f), (alpha1, alpha2, beta1, beta2, mix) = floats(0x3C, 1)[0], floats(0x58, 3), floats(0x70, 5)
    offset, r2 = struct.unpack_from(f"{order}if", info, 0x308)

    def signal(kelvin: float) -> float:
        return r1 / (r2 * (np.exp(b / kelvin) - f)) - offset

    with np.errstate(all="ignore"):
        saturated = np.exp(np.polyval([6.8455e-7, -2.7816e-4, 6.939e-2, 1.5587], air - _KELVIN))
        water, root = np.sqrt(saturated * (humidity / 100 if humidity > 2 else humidity)), np.sqrt(distance)
        air_passes = mix * np.exp(-root * (alpha1 + beta1 * water)) + (1 - mix) * np.exp(
            -root * (alpha2 + beta2 * water)
        )
        outside = (counts - (1 - window_passes) * signal(window)) / window_passes
        leaving = (outside - (1 - air_passes) * signal(air)) / air_passes
        own = (leaving - (1 - emissivity) * signal(reflected)) / emissivity
        return b / np.log(r1 / (r2 * (own + offset)) + f) - _KELVIN
