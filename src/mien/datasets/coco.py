"""COCO detection files."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

import msgspec
import numpy as np

from mien.datasets.problems import Problems, strict
from mien.datasets.samples import Sample, class_name
from mien.datasets.sheet import LARGEST_NUMBER
from mien.errors import InputError
from mien.imaging.boxes import areas

Id = int | str
_PREFIXES = ("instances_", "person_keypoints_")


class _Image(msgspec.Struct):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None


class _Annotation(msgspec.Struct):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    iscrowd: bool | float | None = False
    keypoints: list[float] | None = None


class _Category(msgspec.Struct):
    id: Id
    name: str


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def subset_files(root: Path) -> dict[Path, str]:
    """The files in `annotations/` as COCO and CVAT name them, each with the name of its subset."""
    found = (sorted(root.glob(f"annotations/{prefix}*.json")) for prefix in _PREFIXES)
    return {file: _subset(file) for file in next(filter(None, found), [])}


def read_coco(path: Path, problems: Problems | None = None) -> list[Sample]:
    """Read `NAME.json`. Its photos lie in the folder `NAME/` beside it, or else beside it or in `images/`."""
    problems = problems or strict()
    try:
        coco = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=_File, strict=False)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{path} is not a COCO file in UTF-8: {error}") from error
    names = {str(category.id): class_name(category.name) for category in coco.categories}
    image_ids = {str(image.id) for image in coco.images}
    if len(image_ids) < len(coco.images) or len(names) < len(coco.categories):
        raise InputError(f"{path}: two images or two categories share an id")
    annotations_of = defaultdict(list)
    for index, annotation in enumerate(coco.annotations):
        if fault := _fault(annotation, image_ids, names):
            problems.mistakes.append(f"{path}: annotations[{index}] {fault}")
        else:
            annotations_of[str(annotation.image_id)].append(annotation)
    files = [PureWindowsPath(image.file_name).as_posix() for image in coco.images]
    folder, photos = _folder_of(path, files[:: 1 + len(files) // 20]), []
    for file, image in zip(files, coco.images, strict=True):
        if (picture := folder / file).is_file():
            photos.append(_photo(picture, image, annotations_of[str(image.id)], names))
        else:
            problems.skipped.append(f"{picture}: {path.name} names this photo, but it is not there")
    return photos


def write_faceless(path: Path, names: Iterable[str]) -> None:
    """A COCO file for pictures without a face, which lie in a folder of its name."""
    images = [{"id": index, "file_name": name} for index, name in enumerate(names)]
    path.write_bytes(msgspec.json.encode({"images": images, "annotations": [], "categories": []}))


def _subset(file: Path) -> str:
    named = (file.stem.removeprefix(prefix) for prefix in _PREFIXES if file.stem.startswith(prefix))
    return next(named, file.stem.rpartition("_")[2])


def _folder_of(path: Path, files: list[str]) -> Path:
    """The first place that has the most of these. COCO's photos are in `SUBSET/`, and CVAT's in `images/SUBSET/`."""
    above = path.parent.parent if path.parent.name not in ("", "..") else path.parent / ".."
    places = [path.with_suffix(""), path.parent, path.parent / "images"]
    places += [above / _subset(path), above / "images" / _subset(path), above / "images"]
    return max(filter(Path.is_dir, places), key=lambda place: sum((place / file).is_file() for file in files))


def _fault(annotation: _Annotation, image_ids: set[str], names: dict[str, str]) -> str | None:
    if str(annotation.image_id) not in image_ids:
        return f"has the image_id {annotation.image_id!r}, which no image has"
    if not names.get(str(annotation.category_id)):
        return f"has the category_id {annotation.category_id!r}, which no named category has"
    if not all(abs(value) < LARGEST_NUMBER for value in annotation.keypoints or ()):
        return "has keypoints that are not plain numbers"
    if not all(abs(value) < LARGEST_NUMBER for value in annotation.bbox) or (
        min(annotation.bbox[2:]) < 0 and not annotation.iscrowd
    ):
        return f"has the bbox {list(annotation.bbox)}; expected x, y, width, height"
    return None


def _photo(path: Path, image: _Image, annotations: list[_Annotation], names: dict[str, str]) -> Sample:
    boxes = np.array([annotation.bbox for annotation in annotations], np.float32).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    is_crowd = np.array([annotation.iscrowd for annotation in annotations], bool)
    is_face = (areas(boxes) > 0) & ~is_crowd
    faces = list(itertools.compress(annotations, is_face))
    return Sample(
        path=path,
        size=(image.width, image.height) if image.width and image.height else None,
        boxes=boxes[is_face],
        labels=tuple(names[str(face.category_id)] for face in faces),
        landmarks=np.array([_landmarks(face) for face in faces], np.float32).reshape(-1, 5, 2),
        crowds=boxes[is_crowd],
    )


def _landmarks(face: _Annotation) -> np.ndarray:
    if face.keypoints is None or len(face.keypoints) != 15:
        return np.full((5, 2), np.nan)
    points = np.reshape(face.keypoints, (5, 3))
    return np.where(points[:, 2:] > 0, points[:, :2], np.nan)
