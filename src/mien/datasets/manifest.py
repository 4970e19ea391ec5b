"""A CSV file that gives a picture and its expression in each row."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path, PureWindowsPath

from mien.datasets.samples import LabelledPhoto, class_name
from mien.datasets.sheet import read_records
from mien.errors import InputError
from mien.files import replacing

MANIFEST_FILE = "labels.csv"
_SPLITS = {"train": "train", "training": "train", "val": "val", "validation": "val", "test": "test"}


def read_manifest(path: Path) -> list[LabelledPhoto]:
    """Paths start at the manifest's folder. Every other column becomes a tag."""
    photos, lines = [], dict[Path, int]()
    for line, record in read_records(path, ("path", "expression")):
        tags = {name: cell.strip() for name, cell in record.items() if name}
        file, label = path.parent / PureWindowsPath(tags.pop("path")).as_posix(), class_name(tags.pop("expression"))
        if not label:
            raise InputError(f"{path}, line {line}: the expression is empty")
        if not file.is_file():
            raise InputError(f"{path}, line {line}: there is no file {file}")
        if lines.setdefault(file, line) != line:
            raise InputError(f"{path}, line {line}: {file.name} is on line {lines[file]} already")
        if "split" in tags:
            if tags["split"].lower() not in _SPLITS:
                raise InputError(f"{path}, line {line}: split is {tags['split']!r}, not train, val or test")
            tags["split"] = _SPLITS[tags["split"].lower()]
        photos.append(LabelledPhoto(file, expression=label, tags=tags))
    if not photos:
        raise InputError(f"{path} has no rows")
    return photos


def write_manifest(path: Path, rows: Iterable[Mapping[str, str]]) -> None:
    rows = list(rows)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
