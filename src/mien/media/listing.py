"""From the files and folders that a user names to the photos and videos among them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mien.media.camera import is_camera
from mien.media.kinds import Kind, is_own_output, kind_of


class Source(NamedTuple):
    path: str  # as given or found
    name: Path  # within the folder that it was found in
    kind: Kind


@dataclass
class Listing:
    sources: list[Source] = field(default_factory=list)
    skipped: int = 0
    arrays: bool = False


def list_sources(inputs: Iterable[str], *, arrays: bool = False) -> Listing:
    """A named file is always listed, and so is a folder that cannot be opened: reading them gives the reason.

    Folders are searched in sorted order. A path, or a linked folder, that comes up twice is listed once.
    With `arrays`, the NumPy files in them count as photos.
    """
    listing, visited = Listing(arrays=arrays), set[tuple[int, int]]()
    for given in inputs:
        if is_camera(given):
            listing.sources.append(Source(given, Path(given.replace(":", "-")), "camera"))
        else:
            _search(given, Path(Path(given).name), Path(), listing, visited)
    first_of: dict[Path, Source] = {}
    for source in listing.sources:
        first_of.setdefault(Path(source.path).absolute(), source)
    listing.sources = list(first_of.values())
    return listing


def _search(folder: str, name: Path, within: Path, listing: Listing, visited: set[tuple[int, int]]) -> None:
    try:
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        status = Path(folder).stat()
    except (OSError, ValueError):
        listing.sources.append(Source(folder, name, kind_of(Path(folder)) or "photo"))
        return
    if (status.st_dev, status.st_ino) in visited:
        return
    visited.add((status.st_dev, status.st_ino))
    for entry in entries:
        name = within / entry.name
        if entry.name.startswith("."):
            listing.skipped += 1
        elif os.path.isdir(entry.path):  # noqa: PTH112 (unlike Path's, it never raises)
            _search(entry.path, name, name, listing, visited)
        elif listing.arrays and name.suffix.lower() == ".npy":
            listing.sources.append(Source(entry.path, name, "photo"))
        elif (kind := kind_of(Path(entry.path))) and not is_own_output(Path(entry.path)):
            listing.sources.append(Source(entry.path, name, kind))
        else:
            listing.skipped += 1
