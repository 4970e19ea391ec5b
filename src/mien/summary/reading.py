"""Result tables, as mien wrote them or as a spreadsheet saved them again."""

import csv
import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mien.datasets.sheet import read_records
from mien.errors import InputError, UsageError, needs_extra
from mien.faces import BOX
from mien.outputs.rows import Row
from mien.summary.blocks import Block, column_names, count_sources, read_blocks
from mien.summary.recording import MEASURED, Recorder, Recording

REQUIRED = ("source", "time_s", "status", "track", *BOX, "score", "uncertain")
_EMPTY = ("", "None", "NA", "nan", "NaN")  # as Python and R write it
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_UNUSUAL = (ValueError, csv.Error, NotImplementedError)  # what makes the fast way give up


def count_rows(table: Path) -> Counter[str]:
    with suppress(*_UNUSUAL):
        return count_sources(table)
    return Counter(_source(record) for _, record in records_of(table))


def read_recordings(table: Path, counts: Counter[str]) -> Iterator[Recording]:
    """Each source as soon as all its rows are in, so that only one is in memory unless the table was re-sorted."""
    left, recorders = counts.copy(), dict[str, Recorder]()

    def recorder_of(source: str, names: Collection[str]) -> Recorder:
        if source not in recorders:
            if not (classes := tuple(name.removeprefix("p_") for name in names if name.startswith("p_"))):
                raise InputError(f"{table} has no columns of probabilities, such as p_happy")
            recorders[source] = Recorder(source, classes, list(filter(MEASURED.fullmatch, names)))
        return recorders[source]

    def finished(source: str, rows: int) -> Iterator[Recording]:
        left[source] -= rows
        if not left[source]:
            yield recorders.pop(source).finish()

    for source, block in _plain_blocks(table, counts):
        recorder_of(source, block).extend(block)
        yield from finished(source, len(block["status"]))
    # The rest goes row by row, which takes what spreadsheets do to a table and can name a bad cell's line.
    for place, record in (
        itertools.islice(records_of(table), counts.total() - left.total(), None) if left.total() else ()
    ):
        recorder = recorder_of(source := _source(record), record)
        try:
            recorder.add(_typed(record, recorder.classes, recorder.measures))
        except ValueError as error:
            raise InputError(f"{table}, {place}: {error}") from error
        yield from finished(source, 1)
    if any(left.values()):
        raise InputError(f"{table} changed while it was read")


def _plain_blocks(table: Path, sources: Collection[str]) -> Iterator[tuple[str, Block]]:
    """Runs of one video's rows, up to the first block that holds anything else."""
    with suppress(*_UNUSUAL):
        extras = [name for name in column_names(table) if name.startswith("p_") or MEASURED.fullmatch(name)]
        for block in read_blocks(table, [*REQUIRED, "usable", "model", "message", *extras]):
            block = _checked(block)
            changes = np.flatnonzero(block["source"][1:] != block["source"][:-1]) + 1
            for first, after in itertools.pairwise([0, *changes, len(block["source"])]):
                if (source := block["source"][first]) not in sources:
                    return
                yield source, {name: each[first:after] for name, each in block.items()}


def _checked(block: Block) -> Block:
    """As `Recorder.extend` takes it. Raises ValueError unless `_typed` would read every row the same."""
    found, uncertain = block["status"] == "ok", block["uncertain"] == "true"
    classes = [name for name in block if name.startswith("p_")]
    typed = {name: np.nan_to_num(block[name]) for name in classes}
    tracks = block["track"][found]
    if not (
        set(block["status"]) <= {"ok", "no_face"}
        and set(block["uncertain"][found]) <= {"true", "false"}
        and set(block["usable"]) <= {"true", "false", "", "nan"}
        and np.isfinite(block["time_s"]).all()
        and all(np.isfinite(block[name][found]).all() for name in (*BOX, "score"))
        and not any((np.abs(each) > 1e30).any() for each in block.values() if each.dtype == float)
        and ((tracks == tracks.round()) & (tracks >= 0) & (tracks < 2**31)).all()
        and (np.abs(sum(typed.values(), np.zeros(len(found))) - 1)[found] <= 0.05).all()
    ):
        raise ValueError("an unusual row")
    typed |= {name: np.where(block[name] == "nan", "", block[name]) for name in ("model", "message")}
    return block | typed | {"status": found, "uncertain": uncertain, "usable": block["usable"] != "false"}


def records_of(table: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    readers: dict[str, Callable[[Path], Iterator[Any]]] = {".jsonl": _read_jsonl, ".parquet": _read_parquet}
    if not (reader := readers.get(table.suffix.lower())):
        yield from ((f"line {line}", record) for line, record in read_records(table, REQUIRED))
        return
    try:
        for number, record in enumerate(reader(table), 1):
            if missing := [name for name in REQUIRED if name not in record]:
                raise InputError(f"{table}, row {number}: it has no {', '.join(missing)}")
            yield f"row {number}", record
    except UsageError:
        raise
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"{table} is not a result table: {error}") from error


def _read_jsonl(table: Path) -> Iterator[dict[str, Any]]:
    with table.open(encoding="utf-8-sig") as lines:
        yield from (msgspec.json.decode(line, type=dict) for line in lines if line.strip())


def _read_parquet(table: Path) -> Iterator[dict[str, Any]]:
    with needs_extra("parquet"):
        import pyarrow.parquet
    with table.open("rb") as file:
        for batch in pyarrow.parquet.ParquetFile(file).iter_batches(4096):
            yield from batch.to_pylist()


def _source(record: dict[str, Any]) -> str:
    return str(record["source"])


def _typed(record: dict[str, Any], classes: Sequence[str], measures: Sequence[str]) -> Row:
    status = str(record["status"]).strip().lower()
    if status not in ("ok", "no_face", "error"):
        raise ValueError(f"status is {record['status']!r}, not ok, no_face or error")
    row: Row = {"status": status, "model": str(record.get("model") or "").strip(), "message": record.get("message")}
    timed = any(record.get(name) not in ("", None) for name in ("time_s", "frame"))
    if timed:
        row["time_s"] = number_in(record, "time_s")
    if status == "ok":
        # Where photos and thermal frames share a table, a class that a row's model lacks is empty.
        given = [column for name in classes if record.get(column := f"p_{name}") not in ("", None)]
        row |= {name: number_in(record, name) for name in (*BOX, "score", *given)}
        if abs((total := sum(row[name] for name in given)) - 1) > 0.05:
            raise ValueError(f"its probabilities sum to {total:.3g}, not 1")
        row |= {name: number_in(record, name) for name in measures if not is_empty(record.get(name))}
        row["uncertain"] = truth_in(record, "uncertain")
        if not is_empty(record.get("usable")):  # older tables and models do not say
            row["usable"] = truth_in(record, "usable")
        if timed:
            if not (track := number_in(record, "track")).is_integer() or not 0 <= track < 2**31:
                raise ValueError(f"track is {record['track']!r}, not a track's number")
            row["track"] = int(track)
    return row


def is_empty(cell: object) -> bool:
    return str(cell).strip() in _EMPTY


def truth_in(record: dict[str, Any], name: str) -> bool:
    if (truth := _TRUTHS.get(str(record[name]).strip().lower())) is None:
        raise ValueError(f"{name} is {record[name]!r}, not true or false")
    return truth


def number_in(record: dict[str, Any], name: str) -> float:
    cell = record.get(name)
    try:
        if math.isfinite(value := float(cell.replace(",", ".") if isinstance(cell, str) else cell)):  # type: ignore[arg-type]
            return value
    except TypeError, ValueError:
        pass
    raise ValueError(f"{name} is {cell!r}, not a number")
