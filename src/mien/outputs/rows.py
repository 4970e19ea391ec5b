"""The table's columns, and its rows for one frame."""

import math
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from mien.faces import NO_TRACK, Faces
from mien.media.frame import Frame

Row = dict[str, Any]  # a missing key is an empty cell
CELSIUS, DEPTHS = ("mean_celsius", "max_celsius"), ("disparity", "relief")
BOX = ("x1", "y1", "x2", "y2")


def columns(classes: Sequence[str], modalities: Container[str] = ()) -> dict[str, type]:
    return {
        "source": str,
        "frame": int,
        "time_s": float,
        "status": str,
        "face": int,
        "track": int,
        **dict.fromkeys([*BOX, "score"], float),
        "expression": str,
        "confidence": float,
        "uncertain": bool,
        "yaw": float,
        "roll": float,
        **{f"p_{name}": float for name in classes},
        **dict.fromkeys(CELSIUS if "thermal" in modalities else (), float),
        **dict.fromkeys(DEPTHS if "lightfield" in modalities else (), float),
        "model": str,
        "message": str,
    }


def face_rows(frame: Frame, faces: Faces, model: str) -> list[Row]:
    shared = {"source": as_text(frame.source), "frame": frame.index, "time_s": frame.time_s, "model": model}
    rows = []
    for index, expression in enumerate(faces.expressions):
        probabilities = [_rounded(share, 6) for share in faces.probabilities[index]]
        rows.append(
            {
                **shared,
                "status": "ok",
                "face": index,
                "track": None if faces.tracks[index] == NO_TRACK else int(faces.tracks[index]),
                **{name: _rounded(at, 1) for name, at in zip(BOX, faces.boxes[index], strict=True)},
                "score": _rounded(faces.scores[index], 4),
                "expression": expression,
                "confidence": probabilities[faces.classes.index(expression)],
                "uncertain": bool(faces.doubts[index]),
                "yaw": _rounded(faces.yaw[index], 1),
                "roll": _rounded(faces.roll[index], 1),
                **{f"p_{name}": share for name, share in zip(faces.classes, probabilities, strict=True)},
                **_known(CELSIUS, faces.celsius[index], 2),
                **_known(DEPTHS, faces.depths[index], 3),
                "message": str(faces.doubts[index]) or None,
            }
        )
    return rows or [{**shared, "status": "no_face"}]


def faces_of(rows: Sequence[Row], classes: tuple[str, ...]) -> Faces:
    """Back from one frame's rows, which hold no landmarks."""
    rows = [row for row in rows if row["status"] == "ok"]

    def numbers(*names: str) -> np.ndarray:
        return np.array([[row.get(name) for name in names] for row in rows], float).reshape(-1, len(names))

    return Faces.of(
        classes=classes,
        boxes=numbers(*BOX),
        scores=numbers("score")[:, 0],
        probabilities=np.nan_to_num(numbers(*(f"p_{name}" for name in classes))),
        yaw=numbers("yaw")[:, 0],
        roll=numbers("roll")[:, 0],
        doubts=np.array([row["message"] or "" for row in rows], str),
        tracks=np.nan_to_num(numbers("track")[:, 0], nan=NO_TRACK).astype(int),
    )


def error_row(source: str, reason: str, model: str) -> Row:
    return {"source": as_text(source), "status": "error", "model": model, "message": as_text(reason)}


def _known(names: Sequence[str], values: np.ndarray, digits: int) -> Row:
    return {name: _rounded(value, digits) for name, value in zip(names, values, strict=True) if not math.isnan(value)}


def _rounded(value: float, digits: int) -> float | None:
    return None if math.isnan(value) else round(float(value), digits) + 0.0  # adding zero turns -0.0 into 0.0


def as_text(name: str) -> str:
    """A file name may hold bytes that are not UTF-8; they appear as `\\xe9`."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
