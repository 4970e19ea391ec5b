"""One photo, however it is held, to the RGB array that a viewer would show."""

import io
import os
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from mien.errors import InputError

Photo = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | np.ndarray

MAX_PIXELS = 260_000_000
# Pillow knows more, some of them through outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF", "PPM")

pillow_heif.register_heif_opener()


def read_photo(photo: Photo) -> np.ndarray:
    """Return (H, W, 3) uint8 RGB, upright, with transparency laid over white."""
    if isinstance(photo, np.ndarray):
        return _from_array(photo)
    if not isinstance(photo, str | os.PathLike | bytes | bytearray | memoryview | Image.Image):
        raise InputError(f"cannot read a {type(photo).__name__}; pass a path, bytes, a PIL image or an RGB array")
    try:
        if isinstance(photo, Image.Image):
            return _from_pillow(photo)
        with Path(photo).open("rb") if isinstance(photo, str | os.PathLike) else io.BytesIO(photo) as file:
            return _decode(file)
    except InputError:
        raise
    except UnidentifiedImageError as error:
        raise InputError("not an image in a format that mien reads, or its header is damaged") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"too large for PIL.Image.MAX_IMAGE_PIXELS: {error}") from error
    except Exception as error:  # decoders raise nearly anything on damaged bytes
        raise InputError(getattr(error, "strerror", None) or f"damaged image: {error}") from error


def _decode(file: IO[bytes]) -> np.ndarray:
    if not file.read(1):
        raise InputError("empty file")
    with Image.open(file, formats=FORMATS) as image:
        _check_size(*image.size)
        if not _is_deep_colour(image):
            return _from_pillow(image)
        image.load()  # Pillow names the damage, where OpenCV would only return nothing
        file.seek(0)
        pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB)
        if pixels is None:
            raise InputError("this kind of 16-bit colour image cannot be read; save it as PNG")
        return _from_array(pixels)


def _is_deep_colour(image: Image.Image) -> bool:
    """Pillow keeps only the top 8 of 16 bits of colour, which leaves a narrow-range picture black."""
    if image.mode != "RGB" or image.format not in ("PNG", "TIFF"):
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
    """Scale from the usual range (1, 255 or 65,535) that the values fill; stretch them if they fill none."""
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise InputError("the image holds NaN or infinite values")
    for full in (1, 255, 65535):
        if low >= 0 and high <= full and (high - low > full / 4 or low == high):
            low, high = 0, full
            break
    return np.rint((pixels.astype(np.float32) - low) * (255 / (high - low or 1))).astype(np.uint8)


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"{width}x{height} pixels; mien reads from one pixel to {MAX_PIXELS // 10**6} megapixels")
