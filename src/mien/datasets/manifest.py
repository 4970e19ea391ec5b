"""A CSV file that gives a picture, or a stretch of a video, and its expression in each row."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path

from mien.datasets.coded import Stretch, frames_of, time_columns, times_in
from mien.datasets.problems import Problems, strict
from mien.datasets.samples import Sample, class_name
from mien.datasets.sheet import corners, numbers, read_records
from mien.errors import InputError
from mien.faces import BOX
from mien.files import replacing
from mien.media.kinds import VIDEO_SUFFIXES, kind_of
from mien.modalities.base import FILE_OPTIONS

MANIFEST_FILE = "labels.csv"
_BOX_COLUMNS = (BOX, ("xmin", "ymin", "xmax", "ymax"), ("x", "y", "w", "h"), ("x", "y", "width", "height"))
_FIRST_BOX_COLUMNS = {"box", *(names[0] for names in _BOX_COLUMNS)}
_VIDEO_ENDS = tuple(VIDEO_SUFFIXES)
_ALIASES = {
    **dict.fromkeys(("file", "filename", "image", "source", "video"), "path"),
    **dict.fromkeys(("label", "emotion", "class"), "expression"),
    **{f"{who}{mark}": "subject" for who in ("person", "participant", "subject") for mark in ("", "_id", " id", "id")},
    **dict.fromkeys(("set", "subset", "partition"), "split"),
}


def read_manifest(path: Path, problems: Problems | None = None) -> list[Sample]:
    """Paths start at the manifest's folder. A picture may have a row for each box. Other columns are tags."""
    rows, folder = dict[str, list[tuple[int, dict[str, str], list[float], str]]](), str(path.parent)
    problems, line, coded = problems or strict(), 0, dict[Path, list[Stretch]]()
    is_video, timed = cache(lambda file: kind_of(Path(file)) == "video"), None
    for line, record in read_records(path, ("path", "expression"), _ALIASES, problems.mistakes):
        where, tags = f"{path}, line {line}", {name: cell.strip() for name, cell in record.items() if name}
        label, faults, box = class_name(tags.pop("expression")), len(problems.mistakes), list[float]()
        if label in ("", "na", "n/a", "#n/a", "nan", "null"):
            problems.mistakes.append(f"{where}: the expression is empty; label it, or remove the row")
        if split := split_named(tags.get("split", "")):
            tags["split"] = split
        elif "split" in tags:
            problems.mistakes.append(f"{where}: split is {tags['split']!r}, not train, val or test")
        timed = time_columns(tags) if timed is None else timed
        with problems.mistakes:
            box = _box(tags, where)
        with problems.skipped:
            file = _file(folder, tags.pop("path"), where)
            for name in FILE_OPTIONS:
                if "." in tags.get(name, "") and not tags[name].replace(".", "").isdigit():
                    tags[name] = os.path.abspath(_file(folder, tags[name], where))  # noqa: PTH100 (it stays a string)
            if len(problems.mistakes) > faults:
                continue
            if file.lower().endswith(_VIDEO_ENDS) or (timed and is_video(file)):
                with problems.mistakes:
                    stretch = Stretch(*times_in(tags, timed, where), label, tags, where, box)
                    coded.setdefault(Path(os.path.normpath(file)), []).append(stretch)
            elif (own := rows.setdefault(file, [])) and not (box and own[0][2]):
                problems.mistakes.append(f"{where}: {Path(file).name} is on line {own[0][0]} already")
            else:
                own.append((line, tags, box, label))
    if not (line or problems.mistakes):
        raise InputError(f"{path} has no rows")
    photos = [
        frame for video, stretches in coded.items() for frame in frames_of(video, path.parent, stretches, problems)
    ]
    for file, own in rows.items():
        if not own[0][2]:
            photos.append(Sample(Path(file), expression=own[0][3], tags=own[0][1]))
            continue
        # Faces of one picture may be of different subjects.
        for tags in {tuple(tags.items()): tags for _, tags, _, _ in own}.values():
            faces = [(box, label) for _, theirs, box, label in own if theirs == tags]
            photos.append(Sample.boxed(Path(file), faces, tags=tags, is_partial=True))
    return photos


@lru_cache(256)
def split_named(name: str) -> str | None:
    """`Training`, `val2017` and `test_set` each name one."""
    found = re.fullmatch(r"(train|val|dev|test)(ing|id|idation)?([ _-]?(set|data|\d{4}))?", name.lower())
    return found[1].replace("dev", "val") if found else None


def rows_of(photo: Sample) -> list[dict[str, str]]:
    faces = [
        (dict(zip(BOX, map(str, box), strict=True)), label)
        for box, label in zip(photo.boxes, photo.labels, strict=True)
    ]
    times = {} if photo.time_s is None else dict.fromkeys(("start", "end"), str(photo.time_s))
    return [
        {"path": str(photo.path.absolute()), "expression": label, **photo.tags, **times, **box}
        for box, label in faces or [({}, photo.label)]
    ]


def _file(folder: str, cell: str, where: str) -> str:
    """On strings, since paths would take most of the time of a long manifest."""
    file = os.path.join(folder, cell.replace("\\", "/").removeprefix("./"))  # noqa: PTH118
    if not (cell and os.path.exists(file)):  # noqa: PTH110
        raise InputError(f"{where}: there is no file {file}")
    return file


def _box(tags: dict[str, str], where: str) -> list[float]:
    if _FIRST_BOX_COLUMNS.isdisjoint(tags):
        return []
    names = next((names for names in _BOX_COLUMNS if tags.keys() >= set(names)), ())
    cells = [tags.pop(name) for name in names] or re.findall(r"[^\s,;\[\]()]+", tags.pop("box", ""))
    if not any(cells):
        return []
    left, top, right, bottom = numbers(cells, 4, where)
    box = corners([left, top, left + right, top + bottom] if "x" in names else [left, top, right, bottom], where)
    if max(box) < 2:
        raise InputError(f"{where}: a box is in pixels, not in shares of the picture")
    return box


def write_manifest(path: Path, rows: Iterable[Mapping[str, str]]) -> None:
    rows = list(rows)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list({name: 0 for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
