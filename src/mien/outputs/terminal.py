"""Rows for a person to read, printed as they come."""

from collections.abc import Iterable, Sequence
from typing import Any, TextIO

_MAX_SOURCE_WIDTH = 48


def printable(text: str) -> str:
    """A file's name or a card's text must not be able to steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def write_readable(
    file: TextIO, sources: Sequence[str], classes: Sequence[str], rows: Iterable[dict[str, Any]]
) -> None:
    source_width = min(max(map(len, [*sources, "source"])), _MAX_SOURCE_WIDTH)
    class_width = max(map(len, [*classes, "expression"]))

    def line(source: str, face: object, expression: str, confidence: str, box: str, note: str) -> None:
        if len(source) > source_width:
            source = "..." + source[3 - source_width :]
        cells = f"{source:{source_width}}  {face:>4}  {expression:{class_width}}  {confidence:>10}  {box:19}  {note}"
        print(printable(cells.rstrip()), file=file, flush=True)

    line("source", "face", "expression", "confidence", "box", "note")
    for row in rows:
        if row["status"] == "ok":
            box = " ".join(f"{row[name]:4.0f}" for name in ("x1", "y1", "x2", "y2"))
            note = f"uncertain: {row['message']}" if row["uncertain"] else ""
            line(row["source"], row["face"], row["expression"], f"{row['confidence']:.0%}", box, note)
        else:
            line(row["source"], "-", "", "", "", f"error: {row['message']}" if row["status"] == "error" else "no face")
