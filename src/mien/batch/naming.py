"""Choosing a file in a folder for each input's annotated copy or table."""

import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from mien.batch.claims import Claims
from mien.errors import UsageError
from mien.media.listing import Source

_MAX_STEM_BYTES = 230  # file systems allow 255 for a name

# For an input, the stems that its output would like, the best first, and its suffix.
type Naming = Callable[[Source], tuple[list[str], str]]


def annotated_name(source: Source) -> tuple[list[str], str]:
    usual = (".jpg", ".jpeg") if source.kind == "photo" else (".mp4",)
    if source.name.suffix.lower() in usual:
        return [source.name.stem], source.name.suffix
    return [source.name.name], usual[0]


def plan_names(
    sources: Sequence[Source],
    folder: Path,
    naming: Naming,
    earlier: Mapping[Path, str] | None = None,
    claims: Claims | None = None,
) -> dict[str, Path]:
    """Mirror the inputs' folders. A name that is taken gets a number.

    `earlier` has the absolute paths that a run gave to inputs before it was resumed; those stay theirs. So do
    the names that any run claims.
    """
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, and a folder is needed")
    owners = {_as_compared(path): source for path, source in (earlier or {}).items()}
    claimed = {_as_compared(path): owner for path, owner in claims.owners.items()} if claims else {}
    plan, taken = {}, {_as_compared(folder / parent) for source in sources for parent in source.name.parents}
    for source in sources:
        for target in _candidates(folder / source.name.parent, *naming(source)):
            key = _as_compared(target)
            if claims and key in claimed and claimed[key] != claims.owner(source.path):
                continue
            if key not in taken and owners.get(key, source.path) == source.path:
                plan[source.path] = target
                taken.add(key)
                break
    return plan


def names_for_sources(sources: Iterable[str], folder: Path, suffix: str) -> dict[str, Path]:
    """For sources as a table names them. The folders in which their paths differ are kept."""
    parts = {
        source: [part for part in re.split(r"[/\\]", source.replace(":", "-")) if part.strip(".")] or ["source"]
        for source in sources
    }
    shared = len(os.path.commonprefix([own[:-1] for own in parts.values()]))  # noqa: RUF071 (these are lists)
    named = [Source(source, Path(*own[shared:]), "video") for source, own in parts.items()]
    return plan_names(named, folder, lambda each: ([each.name.stem, each.name.name], suffix))


def _candidates(folder: Path, stems: list[str], suffix: str) -> Iterator[Path]:
    stems = [stem.encode(errors="surrogateescape")[:_MAX_STEM_BYTES].decode(errors="ignore") for stem in stems]
    numbered = (f"{stems[0]}-{number}" for number in itertools.count(2))
    return (folder / f"{stem}{suffix}" for stem in itertools.chain(stems, numbered))


def _as_compared(path: Path) -> str:
    """Windows and macOS take names that differ in case, or in how accents are encoded, for the same."""
    return unicodedata.normalize("NFC", str(path.absolute())).casefold()
