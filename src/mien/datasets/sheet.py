"""CSV label files as people save them."""

import csv
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from mien.datasets.samples import class_name
from mien.errors import InputError

_MOST_LINES_ABOVE = 100  # the header


def read_sheet(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the named cells of each row below the header that is not blank."""
    for line, record in read_records(path, columns):
        yield line, [record[column].strip() for column in columns]


def read_records(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The same with all cells, by the names of their columns."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as lines:
            header_line, delimiter, names = _find_header(path, lines, required)
            places = {name: names.index(name) for name in names}
            fewest = 1 + max(places[column] for column in required)
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for row in rows:
                if not any(cell.strip() for cell in row):
                    continue
                line = header_line + rows.line_num
                if len(row) < fewest:
                    raise InputError(f"{path}, line {line}: too few cells for the columns {', '.join(required)}")
                row += [""] * (len(names) - len(row))
                yield line, {name: row[place] for name, place in places.items()}
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV in UTF-8: {error}") from error


def _find_header(path: Path, lines: Iterator[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(itertools.islice(lines, _MOST_LINES_ABOVE), 1):
        for delimiter in ",;\t|":
            names = [class_name(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            if set(columns) <= set(names):
                return number, delimiter, names
    raise InputError(f"{path}: no header line has the columns {', '.join(columns)}")
