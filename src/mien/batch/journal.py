"""The journal beside a table: the run's settings, and each input's size, time and rows.

It is an SQLite file, which survives a kill at any moment and whose lock turns a second writer away.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from mien.errors import MienError, UsageError
from mien.outputs.rows import Row

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"mien")
_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT};
    CREATE TABLE run (settings BLOB NOT NULL, finished INTEGER NOT NULL);
    CREATE TABLE inputs (path BLOB PRIMARY KEY, stamp TEXT NOT NULL, rows BLOB);  -- no rows: begun, not done
    CREATE TABLE pictures (path BLOB PRIMARY KEY, input BLOB NOT NULL);
    CREATE TABLE tables (digest BLOB PRIMARY KEY);  -- of each table that this run may replace
    COMMIT;
"""


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    @property
    def settings(self) -> dict[str, Any] | None:
        run = self._database.execute("SELECT settings FROM run").fetchone()
        return run and msgspec.json.decode(run[0])

    @property
    def holds_unfinished_work(self) -> bool:
        return bool(self._database.execute("SELECT 1 FROM run, inputs WHERE NOT finished AND rows NOT NULL").fetchone())

    def restart(self, settings: dict[str, Any]) -> None:
        with self._database:
            self._database.execute("BEGIN")
            for name in ("run", "inputs", "pictures", "tables"):
                self._database.execute(f"DELETE FROM {name}")
            self._database.execute("INSERT INTO run VALUES (?, 0)", [msgspec.json.encode(settings)])

    def finish(self) -> None:
        self._database.execute("UPDATE run SET finished = 1")

    def own_table(self, table: Path) -> None:
        self._database.execute("REPLACE INTO tables VALUES (?)", [_digest(table)])

    def owns_table(self, table: Path) -> bool:
        return bool(self._database.execute("SELECT 1 FROM tables WHERE digest = ?", [_digest(table)]).fetchone())

    def input_of(self, picture: Path) -> str | None:
        """The input that this run drew, or began to draw, into a picture."""
        query = "SELECT input FROM pictures WHERE path = ?"
        found = self._database.execute(query, [bytes(picture.absolute())]).fetchone()
        return found and os.fsdecode(found[0])

    def begin_input(self, path: str, picture: Path | None) -> None:
        self._database.execute("REPLACE INTO inputs VALUES (?, ?, NULL)", [os.fsencode(path), _stamp(path)])
        if picture:
            self._database.execute(
                "REPLACE INTO pictures VALUES (?, ?)", [bytes(picture.absolute()), os.fsencode(path)]
            )

    def end_input(self, path: str, rows: list[Row]) -> None:
        self._database.execute(
            "UPDATE inputs SET rows = ? WHERE path = ?", [msgspec.json.encode(rows), os.fsencode(path)]
        )

    def analysed(self) -> set[str]:
        """The inputs that have rows other than an error."""
        done = self._database.execute("SELECT path, rows FROM inputs WHERE rows NOT NULL")
        return {os.fsdecode(path) for path, rows in done if msgspec.json.decode(rows)[0]["status"] != "error"}

    def was_cut_short(self, path: str) -> bool:
        query = "SELECT 1 FROM inputs WHERE path = ? AND rows IS NULL"
        return bool(self._database.execute(query, [os.fsencode(path)]).fetchone())

    def rows(self, path: str, *, if_unchanged: bool = False) -> list[Row]:
        """Empty if the input is not done. One that is out of reach, as on an unplugged drive, has not changed."""
        found = self._database.execute("SELECT stamp, rows FROM inputs WHERE path = ?", [os.fsencode(path)]).fetchone()
        if not found or not found[1] or (if_unchanged and _stamp(path) not in (found[0], "")):
            return []
        return msgspec.json.decode(found[1])


def journal_path(table: Path) -> Path:
    return table.with_name(f"{table.name}.journal")


@contextmanager
def open_journal(table: Path) -> Iterator[Journal]:
    """Hold the table's journal, and with it the sole right to write the table."""
    path = journal_path(table)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
            _claim(database, path)
            yield Journal(database)
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise UsageError(f"another mien is writing {table}") from error
        raise MienError(f"cannot use the journal {path}: {error}") from error


def _claim(database: sqlite3.Connection, path: Path) -> None:
    database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
    if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        database.executescript("PRAGMA synchronous = OFF;" + _SCHEMA)  # there is nothing to lose yet
    owner, version = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
    if owner != _APPLICATION_ID or version > FORMAT:
        raise UsageError(f"{path} was not written by this or an earlier mien; move it, or choose another --out")
    # A write-ahead log needs no sync for each photo. Deleted rows are zeroed, so an overwritten run leaves no trace.
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;")


def _digest(table: Path) -> bytes:
    with table.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _stamp(path: str) -> str:
    try:
        status = Path(path).stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
