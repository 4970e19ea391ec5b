"""A CSV file that gives a picture and its expression in each row."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from mien.datasets.samples import FILE_TAGS, LabelledPhoto, class_name
from mien.datasets.sheet import corners, numbers, read_records
from mien.errors import InputError
from mien.files import replacing

MANIFEST_FILE = "labels.csv"
BOX = ("x1", "y1", "x2", "y2")
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_ALIASES = {
    **dict.fromkeys(("file", "filename", "image", "source"), "path"),
    **dict.fromkeys(("label", "emotion", "class"), "expression"),
    **dict.fromkeys(("person", "participant", "subject_id", "subject id"), "subject"),
}


def read_manifest(path: Path) -> list[LabelledPhoto]:
    """Paths start at the manifest's folder. A picture may have a row for each box. Other columns are tags."""
    rows, folder = dict[str, tuple[int, dict[str, str], list[tuple[list[float], str]]]](), str(path.parent)
    for line, record in read_records(path, ("path", "expression"), _ALIASES):
        where, tags = f"{path}, line {line}", {name: cell.strip() for name, cell in record.items() if name}
        file, label, box = _file(folder, tags.pop("path"), where), class_name(tags.pop("expression")), _box(tags, where)
        if not label:
            raise InputError(f"{where}: the expression is empty")
        if "split" in tags:
            if tags["split"].lower() not in SPLITS:
                raise InputError(f"{where}: split is {tags['split']!r}, not train, val or test")
            tags["split"] = SPLITS[tags["split"].lower()]
        for name in FILE_TAGS:
            if "." in tags.get(name, "") and not tags[name].replace(".", "").isdigit():
                tags[name] = os.path.abspath(_file(folder, tags[name], where))  # noqa: PTH100 (it must stay a string)
        first, first_tags, faces = rows.setdefault(file, (line, tags, []))
        if first != line and not (box and faces[0][0] and first_tags.get("split") == tags.get("split")):
            raise InputError(f"{where}: {Path(file).name} is on line {first} already")
        faces.append((box, label))
    if not rows:
        raise InputError(f"{path} has no rows")
    return [
        LabelledPhoto.boxed(Path(file), faces, tags=tags, is_partial=True)
        if faces[0][0]
        else LabelledPhoto(Path(file), expression=faces[0][1], tags=tags)
        for file, (_, tags, faces) in rows.items()
    ]


def rows_of(photo: LabelledPhoto) -> list[dict[str, str]]:
    faces = [
        (dict(zip(BOX, map(str, box), strict=True)), label)
        for box, label in zip(photo.boxes, photo.labels, strict=True)
    ]
    return [
        {"path": str(photo.path.absolute()), "expression": label, **photo.tags, **box}
        for box, label in faces or [({}, photo.label)]
    ]


def _file(folder: str, cell: str, where: str) -> str:
    """On strings, since paths would take most of the time of a long manifest."""
    file = os.path.join(folder, cell.replace("\\", "/").removeprefix("./"))  # noqa: PTH118
    if not (cell and os.path.exists(file)):  # noqa: PTH110
        raise InputError(f"{where}: there is no file {file}")
    return file


def _box(tags: dict[str, str], where: str) -> list[float]:
    cells = [tags.pop(name) for name in BOX if name in tags] or re.findall(r"[^\s,;\[\]()]+", tags.pop("box", ""))
    return corners(numbers(cells, 4, where), where) if any(cells) else []


def write_manifest(path: Path, rows: Iterable[Mapping[str, str]]) -> None:
    rows = list(rows)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list({name: 0 for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
