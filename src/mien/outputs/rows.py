"""From Faces to the table's rows and back, as `faces.COLUMNS` says."""

import math
from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from mien.faces import ARRAYS, COLUMNS, NAME_LISTS, Column, Faces
from mien.media.frame import Frame

type Row = dict[str, Any]  # a missing key is an empty cell


def columns(cards: Iterable[object], optional: Container[str | None] = ()) -> dict[str, type]:
    """Of a table for these models' cards, or for these Faces. `optional` has the fields that are not always shown."""
    cards = list(cards) or [None]
    return {
        name: column.kind
        for column in COLUMNS
        if column.shown == "always" or column.field in optional
        for names in sorted(map(column.names, cards), key=len, reverse=True)
        for name in names
    }


def face_rows(frame: Frame, faces: Faces, model: str, optional: Container[str] = ()) -> list[Row]:
    """With all that was measured, but of the fields that are shown on request only those in `optional`."""
    shared = {"source": as_text(frame.source), "frame": frame.index, "time_s": frame.time_s, "model": model}
    if not (count := len(faces)):
        return [shared | {"status": "no_face"}]
    names, table = ["status", "face"], [*["ok"] * count, *range(count)]  # its cells, one column after another
    for column in COLUMNS:
        if column.field and (column.shown != "on request" or column.field in optional):
            cells = _cells(column, np.asarray(getattr(faces, column.field)).ravel("F"))
            if column.shown != "if measured" or cells.count(None) < len(cells):
                names += column.names(faces)
                table += cells
    return [shared | dict(zip(names, table[face::count], strict=True)) for face in range(count)]


def faces_of(rows: Iterable[Row], card: object) -> Faces:
    """Back from one frame's rows, with all that they hold. `card` is that of their model."""
    rows = [row for row in rows if row["status"] == "ok"]
    known: dict[str, Any] = {names: getattr(card, names, ()) for names in NAME_LISTS}
    for field, column in ARRAYS.items():
        cells = (row.get(name) for name in column.names(card) for row in rows)
        values = [column.empty if cell is None else cell for cell in cells]
        known[field] = np.array(values, type(column.empty)).reshape(len(rows), *column.shape(card), order="F")
    return Faces(**known)


def error_row(source: str, reason: str, model: str) -> Row:
    return {"source": as_text(source), "status": "error", "model": model, "message": as_text(reason)}


def _cells(column: Column, array: np.ndarray) -> list[Any]:
    """Only NaN differs from itself, and adding zero turns -0.0 into 0.0."""
    values = array.tolist()
    if column.kind is float and column.digits.endswith("f"):  # several times as fast as going through text
        scale = 10 ** int(column.digits[1:-1])
        return [round(value * scale) / scale if math.isfinite(value) else None for value in values]
    if column.kind is float:
        return [None if value != value else float(format(value, column.digits)) + 0.0 for value in values]
    empty = None if column.kind is bool else column.empty
    return [None if value != value or value == empty else column.kind(value) for value in values]


def as_text(name: str) -> str:
    """A file name may hold bytes that are not UTF-8; they appear as `\\xe9`."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
