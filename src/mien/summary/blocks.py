"""The fast way through a long table: many rows at a time, as columns. It serves tables that are as mien wrote them."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mien.errors import needs_extra

type Block = dict[str, np.ndarray]  # numbers with NaN for an empty cell, or text

_HEADER = "source,frame,time_s,status,"
_BLOCK_BYTES, _BLOCK_ROWS = 2**21, 2**14
_TEXTS = ("source", "status", "uncertain", "usable", "model", "message")


def count_sources(table: Path) -> Counter[str]:
    """Raises ValueError for a table that needs a closer look, as `read_blocks` does."""
    counts = Counter[str]()
    if table.suffix.lower() == ".parquet":
        for block in read_blocks(table, ["source"]):
            counts.update(block["source"])
        return counts
    for _, text in _texts(table):
        source, lines = text.partition(",")[0], text.count("\n")
        if source.isprintable() and source[:1] not in ' "' and text.count(f"\n{source},") == lines - 1:
            counts[source] += lines
        else:
            counts.update(row[0] if row else "" for row in csv.reader(io.StringIO(text), skipinitialspace=True))
    if not all(map(str.strip, counts)):
        raise ValueError("blank rows")
    return counts


def column_names(table: Path) -> list[str]:
    if table.suffix.lower() != ".parquet":
        return next((names for names, _ in _texts(table)), [])
    with needs_extra("parquet"):
        import pyarrow.parquet
    with table.open("rb") as file:
        return list(pyarrow.parquet.read_schema(file).names)


def read_blocks(table: Path, wanted: list[str]) -> Iterator[Block]:
    if table.suffix.lower() == ".parquet":
        yield from _parquet_blocks(table, wanted)
        return
    for names, text in _texts(table):
        # NumPy takes no empty cell for a number. Two turns fill a run of them.
        filled = [
            line.replace(",,", ",nan,").replace(",,", ",nan,") if ",," in line else line for line in text.split("\n")
        ]
        kinds = [(name, object if name in _TEXTS else float) for name in wanted]
        places = [names.index(name) for name in wanted]
        rows = np.loadtxt(filled, kinds, None, ",", usecols=places, ndmin=1, quotechar='"')
        yield {name: rows[name] for name in wanted}


def _texts(table: Path) -> Iterator[tuple[list[str], str]]:
    """The header, with each stretch of whole lines."""
    with table.open("rb") as file:
        if not (header := file.readline().decode()).startswith(_HEADER):
            raise ValueError("another header")
        names = next(csv.reader([header]))
        while text := (file.read(_BLOCK_BYTES) + file.readline()).decode():
            if text.count('"') % 2 or not text.endswith("\n"):
                raise ValueError("a row is cut")
            yield names, text


def _parquet_blocks(table: Path, wanted: list[str]) -> Iterator[Block]:
    if not set(wanted) <= set(column_names(table)):
        raise ValueError("other columns")
    import pyarrow.parquet

    with table.open("rb") as file:
        for batch in pyarrow.parquet.ParquetFile(file).iter_batches(_BLOCK_ROWS, columns=wanted):
            columns = {name: batch[name].cast("string" if name in _TEXTS else "float64") for name in wanted}
            yield {
                name: (each.fill_null("") if name in _TEXTS else each).to_numpy(zero_copy_only=False)
                for name, each in columns.items()
            }
