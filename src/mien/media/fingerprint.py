"""Telling whether an input is the one that was read before. A folder of views or frames counts as one input."""

import hashlib
import itertools
import os
from pathlib import Path

from mien.media.kinds import PHOTO_SUFFIXES, VALUE_SUFFIXES
from mien.media.series import runs_of

_BLOCKS, _BLOCK_BYTES = 64, 2**16
_MOST_FILES = 2048


def stamp_of(path: str | Path) -> str:
    """Its size and its time of change, or "" if it is out of reach. Quick, but a copy may have another."""
    try:
        statuses = [file.stat() for file in _files(Path(path))]
    except OSError, ValueError:
        return ""
    return f"{sum(each.st_size for each in statuses)} {sum(each.st_mtime_ns for each in statuses)}"


def fingerprint_of(path: str | Path) -> str:
    """A hash of its content, or "" if it is out of reach. Of much content, evenly spread parts are taken."""
    digest = hashlib.sha256()
    try:
        files = _files(Path(path))
        for each in files[:: 1 + len(files) // _MOST_FILES]:
            if not each.is_file():  # to look into a pipe would drain it
                return ""
            with each.open("rb", buffering=0) as file:
                size = os.fstat(file.fileno()).st_size
                digest.update(size.to_bytes(8))
                for start in range(0, size, max(_BLOCK_BYTES, size // _BLOCKS)):
                    file.seek(start)
                    digest.update(file.read(_BLOCK_BYTES))
    except OSError, ValueError:
        return ""
    return digest.hexdigest()[:32]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = list(path.iterdir())
    # Frames may also be arrays or text, but a lone such file is more likely the run's own table.
    runs = runs_of(each for each in files if each.suffix.lower() in VALUE_SUFFIXES and not each.name.startswith("."))
    return sorted(itertools.chain((each for each in files if each.suffix.lower() in PHOTO_SUFFIXES), *runs))
