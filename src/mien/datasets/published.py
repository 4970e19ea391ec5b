"""Data sets with a layout of their own: RAF-DB, AffectNet, ExpW and WIDER FACE.

Their users did not write the label files, so a faulty entry is skipped.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mien.datasets.pictures import Pictures, files_under
from mien.datasets.problems import Problems
from mien.datasets.samples import UNLABELLED, Sample, joined
from mien.datasets.sheet import corners, numbers, read_lines, read_sheet
from mien.errors import InputError
from mien.faces import EXPRESSIONS
from mien.wording import counted

RAF_LABELS, EXPW_LABELS = "list_patition_label.txt", "label.lst"  # so spelled
_RAF_CLASSES = ("surprise", "fear", "disgust", "happy", "sad", "angry", "neutral")
_AFFECTNET_CLASSES = ("neutral", "happy", "sad", "surprise", "fear", "disgust", "angry", "contempt", "", "", "")


def read_raf_db(root: Path, problems: Problems) -> list[Sample] | None:
    """The original photos if they are there, and else the aligned crops."""
    if not (files := _near(root, RAF_LABELS)):
        return None
    home = files[0].parent.parent if files[0].parent.name == "EmoLabel" else root  # not the compound set beside it
    pictures, box_files, photos = Pictures(home), {file.name: file for file in files_under(home, {".txt"})}, []
    for where, line in read_lines(files[0]):
        with problems.skipped:
            name, *cells = line.split()
            label, stem = _class_at(cells, _RAF_CLASSES, where, first=1), Path(name).stem
            tags = {"split": "test" if name.lower().startswith("test") else "train"}
            if not pictures.find(name):
                picture = pictures.one(f"{stem}_aligned.jpg", where)
                photos.append(Sample(picture, expression=label, tags=tags, is_crop=True))
            elif box_file := box_files.get(f"{stem}_boundingbox.txt"):
                box = numbers([cell for _, text in read_lines(box_file) for cell in text.split()], 4, str(box_file))
                faces = [(corners(box, str(box_file)), label)]
                photos.append(Sample.boxed(pictures.one(name, where), faces, tags=tags, is_partial=True))
            else:
                photos.append(Sample(pictures.one(name, where), expression=label, tags=tags))
    return photos


def read_affectnet(root: Path, problems: Problems) -> list[Sample] | None:
    """Without the faces that it calls none, uncertain or no face."""
    photos, pictures = [], None
    for split, sheet in (("train", "training.csv"), ("val", "validation.csv")):
        if (root / f"{split}_set" / "annotations").is_dir():
            photos += _affectnet_crops(root / f"{split}_set", split, problems)
            continue
        columns = ["subdirectory_filepath", "expression", "face_x", "face_y", "face_width", "face_height"]
        for file in _near(root, sheet)[:1]:
            if file.parent == root and _is_manifest(file):
                continue
            pictures = pictures or Pictures(root)
            for line, (name, number, *cells) in read_sheet(file, columns, problems.skipped):
                with problems.skipped:
                    if label := _class_at([number], _AFFECTNET_CLASSES, where := f"{file}, line {line}"):
                        x, y, width, height = numbers(cells, 4, f"{where}: the box of {name}")
                        faces, tags = [(corners([x, y, x + width, y + height], where), label)], {"split": split}
                        photos.append(Sample.boxed(pictures.one(name, where), faces, tags=tags, is_partial=True))
    return photos if photos or pictures or problems.skipped else None


def read_expw(root: Path, problems: Problems) -> list[Sample] | None:
    if not (files := _near(root, EXPW_LABELS)):
        return None
    pictures, faces = Pictures(root), defaultdict(list)
    for where, line in read_lines(files[0]):
        with problems.skipped:
            name, *cells = line.rsplit(maxsplit=7)
            _, top, left, right, bottom, _, _ = numbers(cells, 7, where)
            face = corners([left, top, right, bottom], where), _class_at(cells[-1:], EXPRESSIONS, where)
            faces[pictures.one(name, where)].append(face)
    return [Sample.boxed(picture, own, is_partial=True) for picture, own in faces.items()]


def read_wider(root: Path, problems: Problems) -> list[Sample] | None:
    parts = []
    for split in ("train", "val"):
        folder = root / f"WIDER_{split}"
        for file in _near(root, f"wider_face_{split}_bbx_gt.txt")[: folder.is_dir()]:
            parts.append(_wider_part(file, Pictures(folder), split, problems))
    return joined(parts) if parts else None


def _wider_part(file: Path, pictures: Pictures, split: str, problems: Problems) -> list[Sample]:
    lines, found = list(read_lines(file))[::-1], []
    while lines:
        where, name = lines.pop()
        (count,) = numbers(lines.pop()[1].split() if lines else [], 1, f"{where}: the count of faces below it")
        if not 0 <= count <= len(lines):
            raise InputError(f"{where}: the file ends before its {counted(int(count), 'face')}")
        has_blank_row = not count and bool(lines) and len(lines[-1][1].split()) == 10
        own = [lines.pop() for _ in range(int(count) + has_blank_row)]
        with problems.skipped:
            listed = [numbers(text.split(), 10, at) for at, text in own]
            found.append((pictures.one(name, where), np.array(listed[: int(count)], np.float32).reshape(-1, 10)))
    # Descriptions differ on whether `invalid` comes before occlusion and pose or after. Only occlusion reaches 2.
    invalid = 7 if any((rows[:, 8] > 1).any() for _, rows in found) else 9
    photos = []
    for picture, rows in found:
        boxes = np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:4]])
        sized = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        faces = [(box, UNLABELLED) for box in boxes[sized & (rows[:, invalid] == 0)]]
        crowds = boxes[sized & (rows[:, invalid] != 0)]
        photos.append(Sample.boxed(picture, faces, crowds=crowds, tags={"split": split}))
    return photos


def _affectnet_crops(folder: Path, split: str, problems: Problems) -> list[Sample]:
    photos = []
    for picture in files_under(folder / "images"):
        file = folder / "annotations" / f"{picture.stem}_exp.npy"
        with problems.skipped:
            try:
                number = str(np.load(file, allow_pickle=False).item())
            except (OSError, ValueError, EOFError) as error:
                raise InputError(f"{file} is missing, or does not hold one number") from error
            if label := _class_at([number], _AFFECTNET_CLASSES, str(file)):
                photos.append(Sample(picture, expression=label, tags={"split": split}, is_crop=True))
    return photos


def _is_manifest(file: Path) -> bool:
    """A user's own may have the name of AffectNet's."""
    with file.open("rb") as content:
        return b"subdirectory" not in content.read(2**16).lower()


def _class_at(cells: Sequence[str], classes: Sequence[str], where: str, first: int = 0) -> str:
    (number,) = numbers(cells, 1, where)
    if number not in range(first, first + len(classes)):
        raise InputError(f"{where}: the class is {number:g}, not one of {first} to {first + len(classes) - 1}")
    return classes[int(number) - first]


def _near(root: Path, name: str) -> list[Path]:
    """Files of this name, in the folder or up to two below."""
    return [file for depth in range(3) for file in sorted(root.glob("*/" * depth + name))]
