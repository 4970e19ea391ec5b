"""Choosing a file for each annotated picture."""

import itertools
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

from mien.errors import UsageError
from mien.media.listing import Source, is_own_output

_MAX_STEM_BYTES = 230  # file systems allow 255 for a name


def plan_pictures(sources: Sequence[Source], folder: Path, may_replace: Callable[[Path], bool]) -> dict[str, Path]:
    """Mirror the inputs' folders. A name that is taken gets a number; a file that is not mien's is never replaced."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--annotate takes a folder, and {folder} is a file")
    inputs = {Path(source.path).absolute() for source in sources}
    plan, taken = {}, {_as_compared(folder / parent) for source in sources for parent in source.name.parents}
    for source in sources:
        is_jpeg = source.name.suffix.lower() in (".jpg", ".jpeg")
        stem, suffix = (source.name.stem, source.name.suffix) if is_jpeg else (source.name.name, ".jpg")
        stem = stem.encode(errors="surrogateescape")[:_MAX_STEM_BYTES].decode(errors="ignore")
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        candidates = (folder / source.name.parent / f"{name}{suffix}" for name in names)
        target = next(path for path in candidates if _as_compared(path) not in taken)
        if target.exists():
            if target.absolute() in inputs or not target.is_file() or not is_own_output(target):
                raise UsageError(f"{target} is in the way of an annotated picture; choose another --annotate folder")
            if not may_replace(target):
                raise UsageError(f"{target} exists; pass --overwrite to replace it, or choose another folder")
        plan[source.path] = target
        taken.add(_as_compared(target))
    return plan


def _as_compared(path: Path) -> str:
    """Windows and macOS take names that differ in case, or in how accents are encoded, for the same."""
    return unicodedata.normalize("NFC", str(path)).casefold()
