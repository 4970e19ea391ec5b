"""Finding the pictures that label files speak of."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from mien.errors import InputError
from mien.media.kinds import PHOTO_SUFFIXES


def files_under(folder: Path, suffixes: set[str] = PHOTO_SUFFIXES) -> Iterator[Path]:
    """In sorted order, without hidden ones. A linked folder is followed once."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_new = (real := os.path.realpath(parent)) not in visited
        visited.add(real)
        folders[:] = sorted(name for name in folders if is_new and is_visible(name))
        files = (Path(parent, name) for name in sorted(names) if is_new and is_visible(name))
        yield from (file for file in files if file.suffix.lower() in suffixes)


def is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


class Pictures:
    """Those under a folder, by the ends of their paths, since archives unpack to folders of many names."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._by_stem = folder, defaultdict[str, list[Path]](list)
        for file in files_under(folder):
            self._by_stem[file.stem.casefold()].append(file)

    def find(self, name: str) -> list[Path]:
        """The suffix decides only between several."""
        wanted = Path(name.replace("\\", "/").casefold())
        parents = wanted.parent.parts
        found = [
            file
            for file in self._by_stem.get(wanted.stem, [])
            if not parents or tuple(part.casefold() for part in file.parent.parts[-len(parents) :]) == parents
        ]
        return [file for file in found if file.name.casefold() == wanted.name] or found

    def one(self, name: str, where: str) -> Path:
        if len(found := self.find(name)) != 1:
            raise InputError(f"{where}: {self.folder} has {len(found) or 'no'} pictures named {name}")
        return found[0]
