"""From the files and folders that a user names to the photos among them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mien.media.photo import RAW_SUFFIXES, open_image

# Annotated pictures carry this comment in their first bytes, so that a later run can pass over them.
OWN_MARK = b"annotated by mien"
_PHOTO_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".heic", ".heif", ".hif", ".avif", ".pgm", ".ppm"),
}


class Source(NamedTuple):
    path: str  # as given or found
    name: Path  # within the folder that it was found in


@dataclass
class Listing:
    sources: list[Source] = field(default_factory=list)
    skipped: int = 0


def list_sources(inputs: Iterable[str]) -> Listing:
    """A named file is always listed, and so is a folder that cannot be opened: reading them gives the reason.

    Folders are searched in sorted order. A path, or a linked folder, that comes up twice is listed once.
    """
    listing, visited = Listing(), set[tuple[int, int]]()
    for given in inputs:
        _search(Source(given, Path(Path(given).name)), Path(), listing, visited)
    first_of: dict[Path, Source] = {}
    for source in listing.sources:
        first_of.setdefault(Path(source.path).absolute(), source)
    listing.sources = list(first_of.values())
    return listing


def is_own_output(path: Path) -> bool:
    with path.open("rb") as file:
        return OWN_MARK in file.read(64)


def _search(folder: Source, within: Path, listing: Listing, visited: set[tuple[int, int]]) -> None:
    try:
        with os.scandir(folder.path) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        status = Path(folder.path).stat()
    except (OSError, ValueError):
        listing.sources.append(folder)
        return
    if (status.st_dev, status.st_ino) in visited:
        return
    visited.add((status.st_dev, status.st_ino))
    for entry in entries:
        source = Source(entry.path, within / entry.name)
        if entry.name.startswith("."):
            listing.skipped += 1
        elif os.path.isdir(entry.path):  # noqa: PTH112 (unlike Path's, it never raises)
            _search(source, source.name, listing, visited)
        elif _is_photo(Path(entry.path)):
            listing.sources.append(source)
        else:
            listing.skipped += 1


def _is_photo(path: Path) -> bool:
    suffix = path.suffix.lower()
    try:
        if suffix in RAW_SUFFIXES or (path.exists() and not path.is_file()) or is_own_output(path):
            return False
        if suffix not in _PHOTO_SUFFIXES:
            with path.open("rb") as file:
                open_image(file)
    except Exception:  # a photo by name earns an error row; anything else that fails to open is no photo
        return suffix in _PHOTO_SUFFIXES
    return True
