"""The journal of a run: its settings, each input's identity and rows, and the tracker of each video.

It is an SQLite file, which survives a kill at any moment and whose lock turns a second writer away.
"""

import hashlib
import os
import shutil
import sqlite3
import tempfile
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from mien.errors import MienError, UsageError
from mien.media.fingerprint import stamp_of
from mien.outputs.rows import Row
from mien.summary.sources import Origin

DECODER_FAULT = "its decoder"  # in each of the probe's messages
_APPLICATION_ID = int.from_bytes(b"mien")
# Each leads to the next format, so a new journal and an old one take the same way.
_MIGRATIONS = [
    """
    CREATE TABLE run (settings BLOB NOT NULL, finished INTEGER NOT NULL);
    CREATE TABLE inputs (path BLOB PRIMARY KEY, stamp TEXT NOT NULL, rows BLOB);  -- no rows: begun, not done
    CREATE TABLE pictures (path BLOB PRIMARY KEY, input BLOB NOT NULL);  -- files that are named after an input
    CREATE TABLE tables (digest BLOB PRIMARY KEY);  -- of each table or report that this run may replace
    """,
    """
    ALTER TABLE inputs ADD tracker BLOB;  -- after the last stretch
    CREATE TABLE stretches (path BLOB, frame INTEGER, rows BLOB NOT NULL, PRIMARY KEY (path, frame));
    """,
    """
    ALTER TABLE inputs ADD fingerprint BLOB;  -- of its content when it was read
    ALTER TABLE inputs ADD place BLOB;  -- its absolute path; none if it was begun before this format
    ALTER TABLE inputs ADD outdated INTEGER;  -- read with other settings, into a table that stays in the folder
    """,
]
FORMAT = len(_MIGRATIONS)


class Entry(NamedTuple):
    """How far an input has come."""

    closing_rows: list[Row] | None  # a photo's rows, or those that follow a video's stretches; None if cut off
    tracker: bytes | None
    reachable: bool
    is_old: bool  # begun by a release whose tracker followed other rules

    @property
    def failure(self) -> str:
        return (
            self.closing_rows[0]["message"] if self.closing_rows and self.closing_rows[0]["status"] == "error" else ""
        )

    @property
    def harms_decoder(self) -> bool:
        return DECODER_FAULT in self.failure


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._turn = database, threading.Lock()

    @property
    def settings(self) -> dict[str, Any] | None:
        return next((msgspec.json.decode(text) for (text,) in self._run("SELECT settings FROM run")), None)

    @property
    def holds_unfinished_work(self) -> bool:
        begun = "(rows NOT NULL OR tracker NOT NULL) AND outdated IS NULL"
        return bool(self._run(f"SELECT 1 FROM run, inputs WHERE NOT finished AND {begun} LIMIT 1"))

    @property
    def is_unfinished(self) -> bool:
        return bool(self._run("SELECT 1 FROM run WHERE NOT finished"))

    def restart(self, settings: dict[str, Any], only: Iterable[str] | None = None) -> None:
        """Forget everything, or `only` some inputs."""
        with self._at_once():
            for name in ("run", "inputs", "stretches", "pictures", "tables") if only is None else ("run",):
                self._run(f"DELETE FROM {name}")
            for path in only or ():
                for name in ("inputs", "stretches"):
                    self._run(f"DELETE FROM {name} WHERE path = ?", path)
            self._run("INSERT INTO run VALUES (?, 0)", msgspec.json.encode(settings))

    def outdate(self) -> None:
        """No run goes on from the rows so far. They stay, as they still tell which files their tables are of."""
        with self._at_once():
            self._run("UPDATE inputs SET outdated = 1")
            for name in ("pictures", "tables"):
                self._run(f"DELETE FROM {name}")

    def outdated(self) -> set[str]:
        return {os.fsdecode(path) for (path,) in self._run("SELECT path FROM inputs WHERE outdated")}

    def finish(self) -> None:
        self._run("UPDATE run SET finished = 1")

    def is_read(self, path: str) -> bool:
        return bool(self._run("SELECT 1 FROM inputs WHERE path = ? AND rows NOT NULL", path))

    def own(self, document: Path) -> None:
        self._run("REPLACE INTO tables VALUES (?)", _digest(document))

    def owns(self, document: Path) -> bool:
        return bool(self._run("SELECT 1 FROM tables WHERE digest = ?", _digest(document)))

    def name_output(self, output: Path, path: str) -> None:
        self._run("REPLACE INTO pictures VALUES (?, ?)", bytes(output.absolute()), path)

    def outputs(self) -> dict[Path, str]:
        """Each file that this run wrote for one input, or began to, with that input."""
        return {Path(os.fsdecode(output)): os.fsdecode(path) for output, path in self._run("SELECT * FROM pictures")}

    def entry(self, path: str) -> Entry | None:
        """None if the input is new or has changed. One that is out of reach, as on an unplugged drive, has not."""
        query = "SELECT stamp, rows, tracker, place FROM inputs WHERE path = ? AND outdated IS NULL"
        for stamp, rows, tracker, place in self._run(query, path):
            if (now := stamp_of(path)) in (stamp, ""):
                return Entry(rows and msgspec.json.decode(rows), tracker, reachable=bool(now), is_old=not place)
        return None

    def tracker(self, path: str) -> bytes | None:
        return next((tracker for (tracker,) in self._run("SELECT tracker FROM inputs WHERE path = ?", path)), None)

    def origin(self, path: str) -> Origin | None:
        for stamp, fingerprint, place in self._run("SELECT stamp, fingerprint, place FROM inputs WHERE path = ?", path):
            return Origin(stamp, fingerprint and fingerprint.decode(), place and Path(os.fsdecode(place)))
        return None

    def note_fingerprint(self, path: str, fingerprint: str) -> None:
        self._run("UPDATE inputs SET fingerprint = ? WHERE path = ?", fingerprint, path)

    def begin_input(self, path: str, *, afresh: bool) -> None:
        if not afresh:
            self._run("UPDATE inputs SET rows = NULL WHERE path = ?", path)
            return
        with self._at_once():
            self._run("DELETE FROM stretches WHERE path = ?", path)
            statement = "REPLACE INTO inputs (path, stamp, place) VALUES (?, CAST(? AS TEXT), ?)"
            self._run(statement, path, stamp_of(path), bytes(Path(path).absolute()))

    def add_stretch(self, path: str, rows: list[Row], tracker: bytes) -> None:
        with self._at_once():
            packed = zlib.compress(msgspec.msgpack.encode(rows), 1)
            self._run("INSERT INTO stretches VALUES (?, ?, ?)", path, rows[0]["frame"], packed)
            self._run("UPDATE inputs SET tracker = ? WHERE path = ?", tracker, path)

    def end_input(self, path: str, rows: list[Row]) -> None:
        self._run("UPDATE inputs SET rows = ? WHERE path = ?", msgspec.json.encode(rows), path)

    def inputs(self) -> list[str]:
        return [os.fsdecode(path) for (path,) in self._run("SELECT path FROM inputs")]

    def analysed(self) -> set[str]:
        """The inputs that have rows other than an error."""
        return {path for path in self.inputs() if next(self.rows(path), {"status": "error"})["status"] != "error"}

    def rows(self, path: str) -> Iterator[Row]:
        """All that are known so far, without holding them in memory. Any thread may read them."""
        frame, query = -1, "SELECT frame, rows FROM stretches WHERE path = ? AND frame > ? ORDER BY frame LIMIT 1"
        while found := self._run(query, path, frame):
            frame, packed = found[0]
            yield from msgspec.msgpack.decode(zlib.decompress(packed))
        for (rows,) in self._run("SELECT rows FROM inputs WHERE path = ? AND rows NOT NULL", path):
            yield from msgspec.json.decode(rows)

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._turn:
            # A path need not be valid Unicode.
            bound = [os.fsencode(value) if isinstance(value, str) else value for value in values]
            return self._database.execute(statement, bound).fetchall()

    @contextmanager
    def _at_once(self) -> Iterator[None]:
        with self._database:
            if not self._database.in_transaction:
                self._run("BEGIN")
            yield


def journal_path(table: Path, *, is_folder: bool = False) -> Path:
    return table / "mien.journal" if is_folder else table.with_name(f"{table.name}.journal")


@contextmanager
def open_journal(path: Path | None) -> Iterator[Journal]:
    """Hold a journal, and with it the sole right to write its tables. Without a path, it lasts only for the block."""
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path or "", timeout=0, isolation_level=None, check_same_thread=False)) as database:
            _claim(database, path)
            yield Journal(database)
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise UsageError(f"another mien is writing the run of {path}") from error
        raise MienError(f"cannot use the journal {path or 'in the temporary folder'}: {error}") from error


@contextmanager
def open_copy(path: Path) -> Iterator[Journal]:
    """For reading: the journal may be in use, on a read-only disk or of an earlier format, and stays as it is."""
    with tempfile.TemporaryDirectory() as folder:
        for file in (path, path.with_name(f"{path.name}-wal")):  # after a kill, the log has the latest
            if file.exists():
                shutil.copyfile(file, Path(folder, file.name))
        with open_journal(Path(folder, path.name)) as journal:
            yield journal


def _claim(database: sqlite3.Connection, path: Path | None) -> None:
    database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
    owner, version = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
    if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        database.execute("PRAGMA synchronous = OFF")  # there is nothing to lose yet
        version = 0
    elif owner != _APPLICATION_ID or version > FORMAT:
        raise UsageError(f"{path} was not written by this or an earlier mien; move it, or choose another --out")
    marks = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
    migration = f"BEGIN; {marks} {''.join(_MIGRATIONS[version:])}"
    if not version:
        database.executescript(f"{migration} COMMIT;")
    # A write-ahead log needs no sync for each photo. Deleted rows are zeroed, so an overwritten run leaves no trace.
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;")
    if 0 < version < FORMAT:
        # `restart` commits it. If the run is refused before that, the release that began it can still go on.
        database.executescript(migration)


def _digest(document: Path) -> bytes:
    with document.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
