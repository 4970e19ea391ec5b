"""The result tables in a folder. One that is damaged is named, since a summary without it would pass for whole."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from mien.errors import InputError, UsageError, needs_extra
from mien.outputs.tables import SUFFIXES
from mien.summary.reading import REQUIRED

_PEEKED_BYTES = 2**16
# A file that has more than half of these columns is, or once was, a result table.
_TYPICAL = {*REQUIRED, "frame", "face", "expression", "confidence"}
_OF_SUMMARIES = "share_uncertain"  # and of episodes
_SAVED_AS = (".xlsx", ".xls", ".ods", ".tsv")


def find_tables(given: Path, on_skip: Callable[[str], object]) -> list[Path]:
    """A named file, or the result tables within a named folder. `on_skip` is told of other tables there."""
    if not given.exists():
        raise UsageError(f"{given}: no such file or folder")
    if not given.is_dir():
        return [given]
    tables, faults = [], []
    for path in sorted(files_in(given)):
        if path.suffix.lower() in _SAVED_AS:
            on_skip(f"Skipped {path}: a folder's tables are those that end with {', '.join(SUFFIXES)}.")
        elif path.suffix.lower() in SUFFIXES:
            try:
                if _is_result_table(path):
                    tables.append(path)
                else:
                    on_skip(f"Skipped {path}: it is not a result table.")
            except InputError as error:
                faults.append(str(error))
    if faults:
        raise InputError(f"{'; '.join(faults)}. Mend such a table, or move it out of {given}")
    if not tables:
        raise UsageError(f"no result tables in {given}")
    return tables


def files_in(folder: Path) -> list[Path]:
    """Also in linked folders, each once. A folder that cannot be opened is an error."""

    def fail(error: OSError) -> None:
        raise error

    files, visited = [], set[Path]()
    for here, folders, names in folder.walk(on_error=fail, follow_symlinks=True):
        if here.resolve() in visited:
            folders.clear()
            continue
        visited.add(here.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [here / name for name in names if not name.startswith((".", "~$"))]  # the latter are Excel's locks
    return files


def _is_result_table(path: Path) -> bool:
    """Raises InputError for one that cannot be read as such."""
    status = path.stat()
    if not path.is_file() or (status.st_ino and os.path.samestat(status, os.fstat(1))):  # as after `> people.csv`
        return False
    with path.open("rb") as file:
        start = file.read(_PEEKED_BYTES)
    # Without its zeros, UTF-16 shows its words too.
    words = set(re.findall(r"\w+", start.replace(b"\0", b"").decode("ascii", "ignore").lower()))
    if not start.strip(b"\0\xef\xbb\xbf\xff\xfe \t\r\n"):
        raise InputError(f"{path} is empty")
    if is_parquet := path.suffix.lower() == ".parquet":
        words = _parquet_columns(path)
    has_journal = path.with_name(f"{path.name}.journal").exists()
    if _OF_SUMMARIES in words or not (has_journal or 2 * len(words & _TYPICAL) > len(_TYPICAL)):
        return False
    if start.startswith((b"\xff\xfe", b"\xfe\xff")) or (b"\0" in start[:2] and not is_parquet):
        raise InputError(f"{path} is in UTF-16, and must be saved as UTF-8")
    if missing := [name for name in REQUIRED if name not in words]:
        raise InputError(f"{path} has no column {', '.join(missing)}")
    return True


def _parquet_columns(path: Path) -> set[str]:
    with needs_extra("parquet"):
        import pyarrow.parquet
    try:
        with path.open("rb") as file:
            return set(pyarrow.parquet.read_schema(file).names)
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from error
