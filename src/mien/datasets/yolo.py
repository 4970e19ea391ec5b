"""YOLO: a text file beside each picture, or under `labels/` where the picture is under `images/`."""

from pathlib import Path

import numpy as np

from mien.datasets.manifest import SPLITS
from mien.datasets.pictures import files_under
from mien.datasets.samples import LabelledPhoto, class_name
from mien.datasets.sheet import corners, numbers, read_lines
from mien.errors import InputError
from mien.media.photo import size_of

_NAMES_FILES = ("*.yaml", "*.yml", "classes.txt", "*.names", "labels/classes.txt")


def read_yolo(root: Path, names_file: Path | None = None) -> list[LabelledPhoto] | None:
    """A picture without a text file is all background. Folders named train, val and test give the split."""
    candidates = [names_file] if names_file else (file for each in _NAMES_FILES for file in sorted(root.glob(each)))
    if not (names := next(filter(None, map(_class_names, candidates)), None)):
        return None
    pairs = [(picture, _label_file(root, picture)) for picture in files_under(root)]
    if not any(file for _, file in pairs):
        return None
    photos = []
    for picture, file in pairs:
        lines = list(read_lines(file)) if file else []
        scale = np.tile(size_of(picture), 2) if lines else 1
        faces = [_face(where, line, names, scale) for where, line in lines]
        split = [SPLITS[part.lower()] for part in picture.relative_to(root).parts[:-1] if part.lower() in SPLITS]
        photos.append(LabelledPhoto.boxed(picture, faces, tags={"split": split[0]} if split else {}))
    return photos


def _face(where: str, line: str, names: dict[float, str], scale: np.ndarray | int) -> tuple[list[float], str]:
    label, x, y, width, height = numbers(line.split()[:5], 5, where)
    if label not in names:
        raise InputError(f"{where}: class {label:g} is not among the {len(names)} that are named")
    # Key points may follow the box. A polygon has the same look, but an odd count.
    if max(x, y, width, height) > 1.01 or min(x, y) < 0 or len(line.split()) not in (5, 6, 15, 20):
        raise InputError(f"{where}: expected a class, then centre x, centre y, width and height from 0 to 1")
    box = corners([x - width / 2, y - height / 2, x + width / 2, y + height / 2], where)
    return np.multiply(box, scale).tolist(), names[label]


def _label_file(root: Path, picture: Path) -> Path | None:
    apart = root.joinpath(*("labels" if part == "images" else part for part in picture.relative_to(root).parts))
    return next((file for each in (apart, picture) if (file := each.with_suffix(".txt")).is_file()), None)


def _class_names(file: Path) -> dict[float, str]:
    if file.suffix not in (".yaml", ".yml"):
        return dict(enumerate(class_name(line) for _, line in read_lines(file)))
    import yaml

    try:
        # This loader keeps everything as text, so that a class named `no` or `off` stays one.
        content = yaml.load(file.read_text(encoding="utf-8-sig"), yaml.BaseLoader)
    except (yaml.YAMLError, UnicodeError, RecursionError) as error:
        raise InputError(f"{file} is not YAML in UTF-8: {' '.join(str(error).split())}") from error
    names = content.get("names", []) if isinstance(content, dict) else []
    names = {str(number): name for number, name in enumerate(names)} if isinstance(names, list) else names
    if not isinstance(names, dict) or not all(isinstance(name, str) and name.strip() for name in names.values()):
        raise InputError(f"{file}: names must be a list of words, or numbers with a word each")
    return {numbers([number], 1, f"{file}: names")[0]: class_name(name) for number, name in names.items()}
