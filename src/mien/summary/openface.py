"""Result tables in the columns, signs and units of OpenFace 2, for what mien measures."""

import csv
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mien.errors import InputError
from mien.files import replacing
from mien.summary.reading import is_empty, number_in, records_of, truth_in

# By mien's columns. OpenFace has no AU16 or AU18, and its AU45 is how far the eyes are closed.
_ACTIONS = {
    f"au{number:02}": f"AU{number:02}_r" for number in (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26)
}
_ACTIONS |= {"au43": "AU45_r"}
_STRONGEST = 5
_POINTS = [f"{axis}_{number}" for axis in "xy" for number in range(68)]
_ANGLES, _POSE = ("yaw", "pitch", "roll"), ("pose_Rx", "pose_Ry", "pose_Rz")
_VIDEO, _PHOTO = ("frame", "face_id", "timestamp", "confidence", "success"), ("face", "confidence")
_ORDER = (*_POSE, *_POINTS, *_ACTIONS.values())


def write_openface(tables: Iterable[Path], targets: Mapping[str, Path], drafts: ExitStack) -> list[str]:
    """A file for each source, which is in place once `drafts` closes. Returns what the user should know."""
    written, measured = set[str](), set[str]()
    for table in tables:
        # A first pass finds the columns that have any value.
        known: dict[str, set[str]] = {}
        for source, row in _rows(table):
            known.setdefault(source, set()).update(row)
        files = {source: drafts.enter_context(replacing(targets[source], durable=False)) for source in known}
        for source, rows in itertools.groupby(_rows(table), lambda pair: pair[0]):
            names = [*(_VIDEO if "frame" in known[source] else _PHOTO), *filter(known[source].__contains__, _ORDER)]
            with files[source].open("a", encoding="ascii", newline="") as file:
                writer = csv.DictWriter(file, names, lineterminator="\n")
                if source not in written:
                    writer.writeheader()
                writer.writerows(row for _, row in rows if row)
            written.add(source)
            measured.update(names)
    notices = [] if _POINTS[0] in measured else ["For OpenFace's x_0 to y_67, run mien predict with --points."]
    if failed := [source for source in targets if source not in written]:
        notices.append(f"No OpenFace file for {len(failed):,} of the sources, which failed, such as {failed[0]}.")
    return notices


def rotation_of(yaw: float, pitch: float, roll: float) -> tuple[float, float, float]:
    """From degrees to OpenFace's radians, which are positive downwards, to the picture's left and clockwise.

    In its axes, mien's rotation is Rz Ry Rx, and OpenFace takes the same one apart as Rx Ry Rz.
    """
    (sin_x, cos_x), (sin_y, cos_y), (sin_z, cos_z) = (
        (math.sin(angle), math.cos(angle)) for angle in map(math.radians, (-pitch, -yaw, roll))
    )
    return (
        math.atan2(sin_x * cos_z - cos_x * sin_y * sin_z, cos_x * cos_y),
        math.asin(max(-1, min(1, cos_x * sin_y * cos_z + sin_x * sin_z))),
        math.atan2(cos_x * sin_z - sin_x * sin_y * cos_z, cos_y * cos_z),
    )


def _rows(table: Path) -> Iterator[tuple[str, dict[str, str]]]:
    for place, record in records_of(table):
        if (status := str(record["status"]).strip().lower()) != "error":
            try:
                yield str(record["source"]), _row(record, has_face=status == "ok")
            except ValueError as error:
                raise InputError(f"{table}, {place}: {error}") from error


def _row(record: dict[str, Any], *, has_face: bool) -> dict[str, str]:
    """Empty for a photo without a face, of which OpenFace writes no row."""

    def given(names: Iterable[str]) -> dict[str, float]:
        return {name: number_in(record, name) for name in names if not is_empty(record.get(name))}

    row = {}
    if given(["time_s"]):
        success = has_face and (is_empty(record.get("usable")) or truth_in(record, "usable"))
        row = {
            "frame": f"{number_in(record, 'frame') + 1:.0f}",
            "face_id": f"{number_in(record, 'track') if has_face else 0:.0f}",
            "timestamp": f"{number_in(record, 'time_s'):.3f}",
            "confidence": "0.00",
            "success": str(int(success)),
        }
    elif has_face:
        row = {"face": f"{number_in(record, 'face'):.0f}"}
    if has_face:
        row["confidence"] = f"{number_in(record, 'score'):.2f}"
        if len(angles := given(_ANGLES)) == len(_ANGLES):
            row |= {name: f"{angle:z.3f}" for name, angle in zip(_POSE, rotation_of(**angles), strict=True)}
        row |= {name: f"{value:.1f}" for name, value in given(_POINTS if _POINTS[0] in record else ()).items()}
        row |= {_ACTIONS[name]: f"{_STRONGEST * value:.2f}" for name, value in given(_ACTIONS).items()}
    return row
