"""CSV label files as people save them."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from mien.datasets.samples import class_name
from mien.errors import InputError


def read_sheet(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the named cells of each row below the header that is not blank."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as lines:
            header_line, delimiter, places = _find_header(path, lines, columns)
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for row in rows:
                if not any(cell.strip() for cell in row):
                    continue
                line = header_line + rows.line_num
                if len(row) <= max(places):
                    raise InputError(f"{path}, line {line}: too few cells for the columns {', '.join(columns)}")
                yield line, [row[place].strip() for place in places]
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV in UTF-8: {error}") from error


def _find_header(path: Path, lines: Iterator[str], columns: Sequence[str]) -> tuple[int, str, list[int]]:
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            names = [class_name(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            if set(columns) <= set(names):
                return number, delimiter, [names.index(column) for column in columns]
    raise InputError(f"{path}: no header line has the columns {', '.join(columns)}")
