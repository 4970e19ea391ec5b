"""Recognising a data set by what its path holds."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from mien.datasets import published
from mien.datasets.coco import read_coco, subset_files
from mien.datasets.coded import read_tiers
from mien.datasets.ferplus import PIXELS_FILE, PIXELS_FILES, VOTES_FILE, read_ferplus
from mien.datasets.folders import folders_in, read_class_folders
from mien.datasets.manifest import MANIFEST_FILE, read_manifest, split_named
from mien.datasets.measured import LABELS_FILE, read_measured
from mien.datasets.pictures import files_under
from mien.datasets.problems import Problems
from mien.datasets.samples import Sample, joined, on_disk
from mien.datasets.screening import Screening
from mien.datasets.sfew import read_sfew
from mien.datasets.splits import VAL_SHARE, Splits, named_parts, split_by_groups
from mien.datasets.voc import read_voc
from mien.datasets.yolo import read_yolo
from mien.errors import InputError
from mien.modalities import AUTO, DEFAULT, modality_named
from mien.modalities.base import Modality
from mien.modalities.inputs import likely_modality

_FOLDER_READERS = {
    "YOLO": read_yolo,
    "Pascal VOC": read_voc,
    "RAF-DB": published.read_raf_db,
    "ExpW": published.read_expw,
    "WIDER FACE": published.read_wider,
    "AffectNet": published.read_affectnet,
    "SFEW": read_sfew,
}
_LABEL_FILES = (*PIXELS_FILES, MANIFEST_FILE, "manifest.csv", "_annotations.coco.json", "annotations.json", LABELS_FILE)
_LABEL_FOLDERS = ("EmoLabel", "label", "wider_face_split")
_KNOWN = (
    "class folders, a CSV manifest, ELAN files, COCO, YOLO, Pascal VOC, measured faces, "
    "FER2013, FER+, RAF-DB, AffectNet, SFEW, ExpW or WIDER FACE"
)


@dataclass(frozen=True)
class Dataset:
    layout: str
    samples: list[Sample]  # with the tag `split`, where the data names one
    beside: list[Sample] = field(default_factory=list)  # of the val.json that validates a train.json
    fixed_splits: Splits = field(default_factory=dict)  # of data that mien never divides
    screening: Screening = field(default_factory=Screening)

    @property
    def named_splits(self) -> set[str]:
        return {*self.fixed_splits, *(each.tags["split"] for each in self.samples if "split" in each.tags)}

    @property
    def without_test(self) -> list[Sample]:
        if self.fixed_splits:
            return self.fixed_splits["train"] + self.fixed_splits["val"]
        return [each for each in self.samples if each.tags.get("split") != "test"]

    @property
    def modality(self) -> str:
        return self.samples[0].modality if self.samples else DEFAULT

    @property
    def named_parts(self) -> Splits:
        """Before mien holds out any."""
        return self.fixed_splits or named_parts(self._everything)

    def parts(self, val_share: float = VAL_SHARE) -> Splits:
        return self.fixed_splits or split_by_groups(self._everything, val_share, lambda: self.linked_groups)

    @cached_property
    def linked_groups(self) -> dict[str, str]:
        return self.screening.linked_groups(self.without_test)

    @property
    def _everything(self) -> list[Sample]:
        return [*self.samples, *_as_split(self.beside, "val")]


def read_dataset(
    path: Path, modality: str = DEFAULT, *, crops: bool = False, screening: Screening | None = None
) -> Dataset:
    """With AUTO, the first picture tells the modality. With `crops`, each picture without a box is one face already.

    An entry that cannot be used is skipped and told to the `screening`. Without one, it is an error.
    """
    data, problems = read_with_problems(path, modality, crops=crops)
    if problems.skipped and not screening:
        raise InputError(problems.skipped[0])
    data = replace(data, screening=screening or data.screening)
    data.screening.accept(problems, len(data.samples) + len(data.beside))
    return data


def read_with_problems(path: Path, modality: str = DEFAULT, *, crops: bool = False) -> tuple[Dataset, Problems]:
    """All that can be read, and what is wrong with the rest."""
    chosen, problems = modality_named(DEFAULT if modality == AUTO else modality), Problems()
    place, _, tier = str(path).rpartition("#")
    if path.exists():
        data = (_read_folder if path.is_dir() else _read_file)(path, chosen, problems)
    elif place and Path(place).exists():
        data = _read_elan(Path(place), tier, problems)
    else:
        raise InputError(f"{path}: no such file or folder")
    if not data:
        raise InputError(f"{path} is not laid out as {_KNOWN}")
    if not (data.samples or problems.any):
        raise InputError(f"{path} is laid out as {data.layout}, but its labels name no picture")
    first = [each for each in on_disk(data.samples[:1]) if each.time_s is None]
    if modality == AUTO and first and (likely := likely_modality(first[0].path, first[0].options)) is not chosen:
        return read_with_problems(path, likely.name, crops=crops)
    if data.fixed_splits or (chosen.is_default and not crops):
        return data, problems

    def marked(photos: list[Sample]) -> list[Sample]:
        return [
            each  # measured faces are photos, which another modality only borrows
            if each.measures
            else replace(each, modality=chosen.name, is_crop=each.is_crop or (crops and not each.labels))
            for each in photos
        ]

    return replace(data, samples=marked(data.samples), beside=marked(data.beside)), problems


def _read_file(file: Path, modality: Modality, problems: Problems) -> Dataset | None:
    suffix = file.suffix.lower()
    if file.name in (*PIXELS_FILES, VOTES_FILE):
        pixels = file.with_name(PIXELS_FILE) if file.name == VOTES_FILE else file
        layout, splits = "FER+" if file.with_name(VOTES_FILE).is_file() else "FER2013", read_ferplus(pixels, problems)
        return Dataset(layout, joined(splits.values()), fixed_splits=splits)
    if file.name in (published.RAF_LABELS, published.EXPW_LABELS) or file.name.startswith("wider_face_"):
        root = file.parent.parent if file.parent.name in _LABEL_FOLDERS else file.parent
        return _read_folder(root, modality, problems)
    if suffix == ".eaf":
        return _read_elan(file, None, problems)
    if suffix == ".npz":
        return Dataset("measured faces", read_measured(file, problems))
    if suffix == ".json":
        is_validated = file.name == "train.json" and (val := file.with_name("val.json")).is_file()
        return Dataset("COCO", read_coco(file, problems), beside=read_coco(val, problems) if is_validated else [])
    if suffix in (".yaml", ".yml"):
        return None if (photos := read_yolo(file.parent, problems, file)) is None else Dataset("YOLO", photos)
    return Dataset("manifest", read_manifest(file, problems)) if suffix in (".csv", ".tsv", ".txt") else None


def _read_folder(root: Path, modality: Modality, problems: Problems) -> Dataset | None:
    if file := next((root / name for name in _LABEL_FILES if (root / name).is_file()), None):
        return _read_file(file, modality, problems)
    for layout, read in _FOLDER_READERS.items():
        # A reader goes by what it found wrong itself, so it must not see the problems of another split's folder.
        if (photos := read(root, own := Problems())) is not None:
            problems.add(own)
            return Dataset(layout, photos)
    entries = sorted(root.iterdir())
    files = [each for each in entries if each.suffix in (".json", ".csv") and split_named(each.stem)]
    if not files and (subsets := subset_files(root)):
        photos = [
            photo for file in subsets for photo in _as_split(read_coco(file, problems), split_named(subsets[file]))
        ]
        return Dataset("COCO", photos)
    if parts := files or [each for each in entries if each.is_dir() and split_named(each.name)]:
        if not files and not any(split_named(each.name) == "train" for each in parts):
            others = (each for each in folders_in(root) if each not in parts)
            if other := next((each for each in others if any(files_under(each))), None):
                raise InputError(f"{other} lies beside {parts[0].name}/ and is in no split; move it into train/")
        return _read_parts(parts, modality, problems)
    if any(root.glob("*.eaf")) or any(root.glob("*/*.eaf")):
        return _read_elan(root, None, problems)
    photos = read_class_folders(root, modality, problems)
    if photos and len({photo.label for photo in photos}) < 2:
        raise InputError(f"{root} has pictures in one folder only; give the folder that holds a folder for each class")
    return Dataset("class folders", photos) if photos else None


def _read_elan(path: Path, tier: str | None, problems: Problems) -> Dataset | None:
    """A file, or all under a folder, in which folders may be named for their splits."""
    splits, home = dict[str | None, list[Path]](), path if path.is_dir() else path.parent
    for file in files_under(path, {".eaf"}) if path.is_dir() else [path]:
        splits.setdefault(None if file == path else split_named(file.relative_to(path).parts[0]), []).append(file)
    frames = [
        each for split, files in splits.items() for each in _as_split(read_tiers(files, home, tier, problems), split)
    ]
    return Dataset("ELAN", frames) if splits else None


def _read_parts(parts: list[Path], modality: Modality, problems: Problems) -> Dataset | None:
    """Files or folders that are named for their splits."""
    found = []
    for part in parts:
        with problems.mistakes:
            if part.suffix == ".json":  # without the val.json beside it, which is a part of its own here
                found.append((Dataset("COCO", read_coco(part, problems)), split_named(part.stem)))
            elif data := (_read_folder if part.is_dir() else _read_file)(part, modality, problems):
                found.append((data, split_named(part.stem)))
    photos = [photo for data, split in found for photo in _as_split(on_disk(data.samples), split)]
    return Dataset(found[0][0].layout if found else "splits", photos) if found or problems.mistakes else None


def _as_split(photos: list[Sample], split: str | None) -> list[Sample]:
    return [replace(photo, tags={**photo.tags, "split": split}) for photo in photos] if split else photos
