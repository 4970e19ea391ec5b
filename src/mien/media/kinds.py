"""Telling photos from videos, by content where the name may mislead."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from mien.errors import InputError
from mien.media.photo import FLIR_MAGIC, RAW_SUFFIXES, open_image, reading
from mien.media.pictures import has_other_views, has_several, is_heif_sequence

type Kind = Literal["photo", "video", "camera"]

# Annotated pictures start with this comment and annotated videos end with it, so that a later run can pass over them.
OWN_MARK = b"annotated by mien"
_HEIF_SUFFIXES = {".heic", ".heif", ".hif", ".avif"}
PHOTO_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm"),
    *_HEIF_SUFFIXES,
}
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv"}
MEDIA_SUFFIXES = PHOTO_SUFFIXES | VIDEO_SUFFIXES
VALUE_SUFFIXES = (".npy", ".csv", ".tsv", ".txt", ".asc")  # of arrays and text, in which a frame may be stored
START_BYTES = 4096


def is_plain_photo(start: bytes) -> bool:
    """By a file's first bytes, which is much quicker than opening it. An animated PNG says so before its pixels."""
    if start.startswith(b"\x89PNG"):
        return b"IDAT" in start and b"acTL" not in start
    return start.startswith(b"\xff\xd8\xff")


def kind_of(path: Path) -> Kind | None:
    """None for a file that is not media. A damaged one goes by its name, so that it earns an error row."""
    suffix = path.suffix.lower()
    by_name: Kind | None = "photo" if suffix in PHOTO_SUFFIXES else "video" if suffix in VIDEO_SUFFIXES else None
    try:
        if suffix in RAW_SUFFIXES or (path.exists() and not path.is_file()):
            return None
        with path.open("rb") as file:
            start = file.read(START_BYTES)
            if (by_name and is_plain_photo(start)) or start.startswith(FLIR_MAGIC):
                return "photo"
            if is_heif_sequence(file):
                return "video"
            file.seek(0)
            with open_image(file) as image:
                return "video" if has_several(image) else "photo"
    except Exception:  # Pillow raises nearly anything on what is no photo
        # To FFmpeg, a HEIF photo is a video of one frame.
        return "video" if by_name != "video" and suffix not in _HEIF_SUFFIXES and _holds_video(path) else by_name


def is_multi_view(path: Path) -> bool:
    """Only files with the suffix of such a photo are opened, to spare a folder of JPEGs."""
    if path.suffix.lower() in (".mpo", *_HEIF_SUFFIXES) and path.is_file():
        with suppress(InputError), reading(path), path.open("rb") as file, open_image(file) as image:
            return has_other_views(image) and not has_several(image)
    return False


def is_own_output(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(64)
            if start[4:8] == b"ftyp":
                file.seek(-len(OWN_MARK), 2)
                return file.read() == OWN_MARK
            return OWN_MARK in start
    except OSError:
        return False


def is_whole_jpeg(path: Path) -> bool:
    """Of an annotated picture, which a power cut may leave short."""
    try:
        with path.open("rb") as file:
            file.seek(-2, 2)
            return file.read() == b"\xff\xd9"
    except OSError:
        return False


def seconds_long(path: Path) -> float:
    """What a video says of its length, or 0."""
    from mien.media.container import open_video

    with suppress(InputError), open_video(str(path)) as (container, _):
        return (container.duration or 0) / 1e6
    return 0


def _holds_video(path: Path) -> bool:
    from mien.media.container import open_video  # FFmpeg takes a while to load

    try:
        with open_video(str(path)) as (container, stream):
            return stream.codec_context.width > 0 and container.format.name != "gif"
    except InputError, ValueError:
        return False
