"""YOLO: a text file beside each picture, or under `labels/` where the picture is under `images/`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mien.datasets.manifest import split_named
from mien.datasets.pictures import files_under
from mien.datasets.problems import Problems
from mien.datasets.samples import Sample, class_name
from mien.datasets.sheet import corners, numbers, read_lines
from mien.errors import InputError
from mien.media.photo import size_of
from mien.wording import counted

_NAMES_FILES = ("*.yaml", "*.yml", "classes.txt", "*.names", "labels/classes.txt")


def read_yolo(root: Path, problems: Problems, names_file: Path | None = None) -> list[Sample] | None:
    """A picture without a text file is all background."""
    candidates = [names_file] if names_file else (file for each in _NAMES_FILES for file in sorted(root.glob(each)))
    file, settings = next(((file, own) for file in candidates if (own := _settings(file)).get("names")), (root, {}))
    if not settings:
        # Its folders would otherwise pass for classes.
        empty = [each for name in ("data.yaml", "classes.txt", "obj.names") if (each := root / name).is_file()]
        if empty and any(map(_label_file, files_under(root))):
            raise InputError(f"{empty[0]} names no classes")
        return None
    names, splits = _class_names(file, settings["names"]), _listed(root, file, settings, problems)
    splits = splits if splits or problems.any else _found(root)
    labels = {picture: _label_file(picture) for picture in splits}
    if not (any(labels.values()) or problems.any):
        return None
    photos = []
    for picture, split in splits.items():
        faces = []
        with problems.mistakes:
            for where, line in read_lines(text) if (text := labels[picture]) else ():
                with problems.mistakes:
                    faces.append(_face(where, line, names, "kpt_shape" in settings))
        with problems.skipped:
            scale = np.tile(size_of(picture), 2) if faces else 1
            faces = [(np.multiply(box, scale).tolist(), label) for box, label in faces]
            photos.append(Sample.boxed(picture, faces, tags={"split": split} if split else {}))
    return photos


def _listed(root: Path, file: Path, settings: dict[str, Any], problems: Problems) -> dict[Path, str | None]:
    """Each picture's split, from the folders and lists that the YAML names. Its paths are often of another place."""
    # CVAT has a key and a list for each subset, whatever that is called.
    subsets = {key: split_named(key) for key in settings if split_named(key) or settings[key] == f"{key}.txt"}
    splits: dict[Path, str | None] = {}
    for split in (None, "test", "val", "train"):  # where val repeats train, as is common, the pictures train
        given = [settings[key] or [] for key in subsets if subsets[key] == split]
        for entry in (str(entry) for own in given for entry in (own if isinstance(own, list) else [own])):
            places = [root / str(settings.get("path", "")) / entry, *_under(root, entry)]
            if place := next((each for each in places if each.exists()), None):
                splits |= dict.fromkeys(files_under(place) if place.is_dir() else _in_list(place, problems), split)
            elif split != "test":
                problems.mistakes.append(f"{file}: {split or 'a subset'} is {entry}, which is not there")
    return splits


def _under(folder: Path, entry: str) -> list[Path]:
    """The path, and then ever shorter ends of it."""
    parts = Path(entry.replace("\\", "/")).parts
    return [folder.joinpath(*parts[at:]) for at in range(len(parts))]


def _in_list(file: Path, problems: Problems) -> Iterator[Path]:
    """CVAT starts each path with `data/`, which its archive does not have."""
    if not (lines := list(read_lines(file))) and split_named(file.stem) == "train":
        problems.mistakes.append(f"{file} names no picture")
    for where, line in lines:
        # Other paths keep their last folder, as a bare name could be that of another split's picture.
        places = [*_under(file.parent, line)[:-1], file.parent / line.removeprefix("data/")]
        if picture := next(filter(Path.is_file, places), None):
            yield picture
        else:
            problems.skipped.append(f"{where}: there is no file {line}")


def _found(root: Path) -> dict[Path, str | None]:
    """Folders named train, val and test give the split, as do CVAT's `obj_valid_data` and `obj_test_data`."""

    def split_of(picture: Path) -> str | None:
        folders = (re.sub(r"^obj_(?!train)(.+)_data$", r"\1", name, flags=re.IGNORECASE) for name in picture.parts[:-1])
        return next(filter(None, map(split_named, folders)), None)

    pictures = files_under(root / "images" if (root / "images").is_dir() else root)
    return {each: split_of(each.relative_to(root)) for each in pictures}


def _face(where: str, line: str, names: dict[float, str], has_points: bool) -> tuple[list[float], str]:
    """Its box in shares of the picture, and its class."""
    label, x, y, width, height = numbers(line.split()[:5], 5, where)
    if label not in names:
        raise InputError(
            f"{where}: class {label:g} is not among the {counted(len(names), 'that is', 'that are')} named"
        )
    # A confidence or key points may follow the box. Anything else is a polygon.
    if max(x, y, width, height) > 1.01 or min(x, y) < 0 or (len(line.split()) > 6 and not has_points):
        raise InputError(f"{where}: expected a class, then centre x, centre y, width and height from 0 to 1")
    return corners([x - width / 2, y - height / 2, x + width / 2, y + height / 2], where), names[label]


def _label_file(picture: Path) -> Path | None:
    before, found, after = picture.absolute().as_posix().rpartition("/images/")
    places = [Path(f"{before}/labels/{after}")] * bool(found) + [picture]
    return next((file for each in places if (file := each.with_suffix(".txt")).is_file()), None)


def _settings(file: Path) -> dict[str, Any]:
    if file.suffix not in (".yaml", ".yml"):
        return {"names": [line for _, line in read_lines(file)]}
    import yaml

    try:
        # This loader keeps everything as text, so that a class named `no` or `off` stays one.
        content = yaml.load(file.read_text(encoding="utf-8-sig"), yaml.BaseLoader)
    except (yaml.YAMLError, UnicodeError, RecursionError) as error:
        raise InputError(f"{file} is not YAML in UTF-8: {' '.join(str(error).split())}") from error
    return content if isinstance(content, dict) else {}


def _class_names(file: Path, names: Any) -> dict[float, str]:
    names = {str(number): name for number, name in enumerate(names)} if isinstance(names, list) else names
    if not isinstance(names, dict) or not all(isinstance(name, str) and name.strip() for name in names.values()):
        raise InputError(f"{file}: names must be a list of words, or numbers with a word each")
    return {numbers([number], 1, f"{file}: names")[0]: class_name(name) for number, name in names.items()}
