"""One photo, however it is held, to the RGB array that a viewer would show."""

import io
import os
from pathlib import Path
from typing import IO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from mien.errors import InputError

Photo = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | np.ndarray

MAX_PIXELS = 260_000_000
# Pillow knows more, some of them through outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM")


def read_photo(photo: Photo) -> np.ndarray:
    """Return (H, W, 3) uint8 RGB, upright, with transparency laid over white."""
    source = os.fspath(photo) if isinstance(photo, str | os.PathLike) else ""
    try:
        return _read(photo)
    except Exception as error:  # decoders raise nearly anything on damaged bytes
        raise InputError(_reason(error), source) from error


def open_image(file: IO[bytes]) -> Image.Image:
    """Read the header only."""
    if not (start := file.read(8)):
        raise InputError("empty file")
    if start[4:] != b"ftyp":
        return Image.open(file, formats=_FORMATS)
    import pillow_heif  # slow to import, and most folders have no use for it

    pillow_heif.register_heif_opener()
    return Image.open(file, formats=("AVIF", "HEIF"))


def lift_pillows_limit() -> None:
    """Pillow refuses less than cameras make, for the whole process. Only a process that is ours should change that."""
    Image.MAX_IMAGE_PIXELS = None


def _reason(error: Exception) -> str:
    match error:
        case InputError():
            return error.reason
        case UnidentifiedImageError():
            return "not an image in a format that mien reads, or its header is damaged"
        case Image.DecompressionBombError():
            return f"too many pixels: {error}"
        case MemoryError():
            return "not enough memory to decode it"
        case OSError(strerror=str(cause)):
            return cause
    return f"damaged image: {str(error).strip()}"


def _read(photo: Photo) -> np.ndarray:
    match photo:
        case np.ndarray():
            return _from_array(photo)
        case Image.Image():
            return _from_pillow(photo)
        case bytes() | bytearray() | memoryview():
            return _decode(io.BytesIO(photo))
        case str() | os.PathLike():
            with Path(photo).open("rb") as file:
                return _decode(file)
    raise InputError(f"cannot read a {type(photo).__name__}; pass a path, bytes, a PIL image or an RGB array")


def _decode(file: IO[bytes]) -> np.ndarray:
    with open_image(file) as image:
        _check_size(*image.size)
        if not _is_deep_colour(image):
            return _from_pillow(image)
        coarse = _from_pillow(image)  # which also names any damage, where OpenCV would only return nothing
        if image.mode == "RGBA" and image.getchannel("A").getextrema() != (255, 255):
            return coarse
        file.seek(0)
        pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB)
        if pixels is None:
            raise InputError("this kind of 16-bit colour image cannot be read; save it as PNG")
        return _from_array(pixels)


def _is_deep_colour(image: Image.Image) -> bool:
    """Pillow keeps only the top 8 of 16 bits of colour, which leaves a narrow-range picture black."""
    if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "TIFF"):
        return False
    return any(";16" in str(tile.args) for tile in getattr(image, "tile", []))


def _from_pillow(image: Image.Image) -> np.ndarray:
    _check_size(*image.size)
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        return _from_array(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _from_array(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.dtype.kind not in "uif":
        raise InputError(f"expected numbers in shape (H, W), (H, W, 3) or (H, W, 4), got {pixels.dtype} {pixels.shape}")
    _check_size(pixels.shape[1], pixels.shape[0])
    if pixels.dtype != np.uint8:
        pixels = np.dstack([_to_8_bits(part) for part in np.dsplit(pixels, [3]) if part.size])
    if pixels.shape[2] == 4:
        return _from_pillow(Image.fromarray(pixels))
    return np.ascontiguousarray(pixels) if pixels.shape[2] == 3 else pixels.repeat(3, axis=2)


def _to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Scale from the usual range that holds the values. Those in a narrow part of 16 bits, or beyond, are stretched."""
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise InputError("the image holds NaN or infinite values")
    if low >= 0 and high <= 255 and pixels.dtype.name != "uint16":
        low, high = 0, (1 if high <= 1 and pixels.dtype.kind == "f" else 255)
    elif low >= 0 and high <= 65535 and (high - low >= 2**14 or low == high):
        low, high = 0, 65535
    return np.rint((pixels.astype(np.float32) - low) * (255 / (high - low or 1))).astype(np.uint8)


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"{width}x{height} pixels; mien reads from one pixel to {MAX_PIXELS // 10**6} megapixels")
