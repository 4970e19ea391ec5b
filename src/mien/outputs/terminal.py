"""Rows for a person to read, printed as they come."""

from collections.abc import Iterable, Sequence
from typing import Any, TextIO

_MAX_SOURCE_WIDTH = 48


def printable(text: str) -> str:
    """A file's name or a card's text must not be able to steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def write_readable(
    file: TextIO, sources: Sequence[str], classes: Sequence[str], rows: Iterable[dict[str, Any]], *, timed: bool
) -> None:
    """With `timed`, there are columns for the time and the track."""
    source_width = min(max(map(len, [*sources, "source"])), _MAX_SOURCE_WIDTH)
    class_width = max(map(len, [*classes, "expression"]))

    def line(source: str, when: str, face: object, expression: str, confidence: str, box: str, note: str) -> None:
        if len(source) > source_width:
            source = "..." + source[3 - source_width :]
        answer = f"{face:>4}  {expression:{class_width}}  {confidence:>10}  {box:19}  {note}"
        cells = [f"{source:{source_width}}", *([f"{when:15}"] if timed else []), answer]
        print(printable("  ".join(cells).rstrip()), file=file, flush=True)

    line("source", "  time_s  track", "face", "expression", "confidence", "box", "note")
    for row in rows:
        track = "" if row.get("track") is None else row["track"]
        when = "" if row.get("time_s") is None else f"{row['time_s']:8.3f}  {track:>5}"
        if row["status"] == "ok":
            box = " ".join(f"{row[name]:4.0f}" for name in ("x1", "y1", "x2", "y2"))
            note = f"uncertain: {row['message']}" if row["uncertain"] else ""
            line(row["source"], when, row["face"], row["expression"], f"{row['confidence']:.0%}", box, note)
        else:
            note = f"error: {row['message']}" if row["status"] == "error" else "no face"
            line(row["source"], when, "-", "", "", "", note)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()))
