"""The text that cameras' programs export: for each frame some lines about it, then a line for each row of pixels."""

import csv
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from mien.errors import InputError
from mien.modalities.thermal.units import NO_DEGREES
from mien.wording import counted

LEAST_SIDE = 16  # fewer numbers on a line are a statement about the frame
_LONGEST_LINE, _LONGEST_HEADER = 1 << 17, 1 << 16  # bytes
_NUMBER = rb"(?:-?\d[\d.]*+(?:e[-+]?\d++)?|nan)"
_LABEL = rb'"?[^\d,;\t]++(?<= )\d++"?(?=[,;\t])'  # FLIR Tools starts each frame's first row with `Frame 1`
_ROW = re.compile(rb'(%b)?[\s,;"]*+%b(?:[\s,;"]++%b){%d}' % (_LABEL, _NUMBER, _NUMBER, LEAST_SIDE - 1), re.IGNORECASE)
_DECIMAL = re.compile(rb"\d[.,]\d")
_BOM = b"\xef\xbb\xbf"
# ResearchIR states the units, and the day of the year with the time of day.
_UNITS_LINE = re.compile(r"^(?:temp)?units? ?[=:](.*)", re.IGNORECASE | re.MULTILINE)
_TIME_LINE = re.compile(r"^Time = (\d{1,3}):(\d\d):(\d\d):(\d\d[.,]\d{1,9})", re.MULTILINE)
_UNIT_SIGNS = {
    "celsius": r"celsius|[°º(]C\b",
    "fahrenheit": r"fahrenheit|[°º(]F\b",
    "kelvin": r"kelvin|[°º(=]K\b",
    NO_DEGREES: r"counts|radiance|signal",
}


class Block(NamedTuple):
    """Where one frame lies in the file."""

    header: str  # the lines between the frame before and this one
    line: int
    start: int
    end: int

    @property
    def units(self) -> str | None:
        """Without a line for them, those of the temperatures among the camera's settings."""
        stated = _UNITS_LINE.search(self.header)
        signs = _UNIT_SIGNS.items() if stated else [("celsius", "[°º]C"), ("fahrenheit", "[°º]F")]
        found = [name for name, sign in signs if re.search(sign, stated[0] if stated else self.header, re.IGNORECASE)]
        return found[0] if len(found) == 1 else None

    @property
    def time_s(self) -> float | None:
        if not (stated := _TIME_LINE.search(self.header)):
            return None
        return float(np.dot([float(part.replace(",", ".")) for part in stated.groups()], [86_400, 3600, 60, 1]))

    @property
    def is_table(self) -> bool:
        """Whether its columns have names, as a log's do. R numbers a matrix's columns as V1, V2 and so on."""
        lines = (re.split("[,;\t]", line) for line in self.header.splitlines())
        return any(sum(bool(re.search(r"[^\W\d]{2}", name)) for name in names) >= LEAST_SIDE for names in lines)


def blocks_in(file: IO[bytes]) -> Iterator[Block]:
    """Without parsing the numbers, so that a long recording is soon gone through."""
    file.seek(0)
    at = len(_BOM) if file.read(len(_BOM)) == _BOM else 0
    file.seek(at)
    header, block, rows, spans_blanks = b"", None, 0, False
    for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
        start, at, row = at, at + len(line), _ROW.match(line)
        is_blank = not row and not line.strip(b',;"\t\r\n ')
        # A damaged row stays in its frame, where parsing will name it.
        is_row = bool(row) or len(_DECIMAL.findall(line)) >= LEAST_SIDE
        is_first = bool(row and row[1])
        # A blank line ends a frame, unless labels do that or the file has one after every row.
        if is_blank and block and (spans_blanks := spans_blanks or rows < LEAST_SIDE):
            continue
        if block and (is_first or not is_row):
            yield block
            header, block = b"", None
        if block and is_row:
            block, rows = block._replace(end=at), rows + 1
        elif is_row:
            block, rows, spans_blanks = Block(header.decode("latin-1"), number, start, at), 1, is_first
        elif len(header := header + line) > _LONGEST_HEADER:
            if not rows:
                return
            raise InputError(f"line {number}: no more frames where some are expected")
    if block:
        yield block


def read_block(file: IO[bytes], block: Block) -> np.ndarray:
    """(H, W) floats, with NaN for an empty cell."""
    file.seek(block.start)
    text = re.sub(rb"\A" + _LABEL, b"", file.read(block.end - block.start)).decode("latin-1")
    lines = {block.line + at: line for at, line in enumerate(text.split("\n")) if line.strip(',;"\t\r ')}
    first = lines[block.line]
    delimiter = next((mark for mark in "\t;" if mark in first), " " if re.search(r"\d +-?\d", first) else ",")
    rows = []
    for number, line in lines.items():
        try:
            cells = line.split() if delimiter == " " else next(csv.reader([line], delimiter=delimiter))
            rows.append([float(cell.replace(",", ".").strip() or "nan") for cell in cells])
        except (ValueError, csv.Error) as error:
            raise InputError(f"line {number}: expected only numbers; {str(error)[:80]}") from error
        if len(rows[-1]) != len(rows[0]):
            found = counted(len(rows[-1]), "cell")
            raise InputError(f"line {number} has {found}, and line {block.line} has {len(rows[0]):,}")
    return _without_margins(np.array(rows))


def _without_margins(values: np.ndarray) -> np.ndarray:
    """Some programs number the rows and columns, or start or end each line with an empty cell."""

    def is_margin(cells: np.ndarray) -> bool:
        cells = cells[np.isfinite(cells)]
        return bool((np.diff(cells) == 1).all() and (cells[:1] <= 1).all())

    values = values[int(is_margin(values[0])) :]
    filled = np.flatnonzero(np.isfinite(values).any(axis=0))
    if not len(filled):
        raise InputError("it holds no rows of pixels")
    return values[:, filled[0] + is_margin(values[:, filled[0]]) : filled[-1] + 1]
