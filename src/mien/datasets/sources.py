"""From the paths that a user gives to samples for training, validation and testing."""

import hashlib
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from mien.datasets.coco import read_coco
from mien.datasets.ferplus import PIXELS_FILE, VOTES_FILE, read_ferplus
from mien.datasets.manifest import MANIFEST_FILE, read_manifest
from mien.datasets.samples import LabelledPhoto, Samples, Split
from mien.datasets.splits import Parts, split_by_groups
from mien.errors import InputError
from mien.media.frame import Modality


def read_training_data(paths: Iterable[Path], modality: Modality = "visible") -> tuple[Samples, Samples]:
    """Training and validation samples. Test splits are never among them."""
    train, val = Samples(), Samples()
    for path in paths:
        if folder := _ferplus_folder(path):
            faces = read_ferplus(folder)
            train.faces += faces["train"]
            val.faces += faces["val"] if modality == "visible" else []
        else:
            parts = _split_photos(path)
            train.photos += _seen_as(parts["train"], modality)
            val.photos += _seen_as(parts["val"], modality)
    if both := {photo.path.resolve() for photo in train.photos} & {photo.path.resolve() for photo in val.photos}:
        raise InputError(f"{min(both)} would both train and validate; a val.json beside train.json needs no --data")
    return train, val


def read_split(path: Path, split: Split, modality: Modality = "visible") -> Samples:
    """One split of a data set. As a test set, a file that names no splits counts whole."""
    if folder := _ferplus_folder(path):
        return Samples(faces=read_ferplus(folder)[split])
    if split == "test" and not names_splits(path):
        return Samples(
            photos=_seen_as(read_manifest(file) if (file := manifest_file(path)) else read_coco(path), modality)
        )
    return Samples(photos=_seen_as(_split_photos(path)[split], modality))


def names_splits(path: Path) -> bool:
    return bool(_ferplus_folder(path) or ((file := manifest_file(path)) and "split" in read_manifest(file)[0].tags))


def manifest_file(path: Path) -> Path | None:
    file = path / MANIFEST_FILE if path.is_dir() else path
    return file if file.suffix.lower() in (".csv", ".tsv", ".txt") and file.is_file() else None


def data_name(path: Path) -> str:
    """What to call a data set on a card: its own name, without the path that leads to it."""
    path = path.resolve()
    is_split = path.stem in ("train", "val", "test", "labels")
    return f"{path.parent.name}/{path.stem}" if is_split else path.stem


def fingerprint(samples: Samples) -> str:
    """Changes with any label, and with a photo's name or length; not with where the data lies."""
    digest = hashlib.sha256()
    for photo in samples.photos:
        digest.update(ascii((photo.path.name, photo.path.stat().st_size, photo.labels)).encode())
        digest.update((photo.expression or "").encode())
        digest.update(photo.boxes.tobytes() + photo.landmarks.tobytes() + photo.crowds.tobytes())
    for face in samples.faces:
        digest.update(face.pixels.tobytes() + face.votes.tobytes())
    return digest.hexdigest()[:16]


def _ferplus_folder(path: Path) -> Path | None:
    """The folder if `path` means FER+, and None if it means a COCO file or a manifest."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    folder = path.parent if path.name in (PIXELS_FILE, VOTES_FILE) else path
    if all((folder / name).is_file() for name in (PIXELS_FILE, VOTES_FILE)):
        return folder
    if (path.suffix.lower() == ".json" and path.is_file()) or (folder == path and manifest_file(path)):
        return None
    raise InputError(
        f"{path} is neither a COCO .json file, a .csv manifest, nor a folder with {MANIFEST_FILE} "
        f"or with {PIXELS_FILE} and {VOTES_FILE}"
    )


def _seen_as(photos: Iterable[LabelledPhoto], modality: Modality) -> list[LabelledPhoto]:
    return [replace(photo, modality=modality) for photo in photos]


def _split_photos(path: Path) -> Parts:
    if file := manifest_file(path):
        return split_by_groups(read_manifest(file))
    train, val = _split_coco(path)
    return {"train": train, "val": val}


def _split_coco(path: Path) -> tuple[list[LabelledPhoto], list[LabelledPhoto]]:
    """`val.json` validates the `train.json` beside it; otherwise a tenth is held out, chosen by name."""
    photos = read_coco(path)
    if path.name == "train.json" and path.with_name("val.json").is_file():
        return photos, read_coco(path.with_name("val.json"))
    ranked = sorted(photos, key=lambda photo: zlib.crc32(photo.path.name.encode(errors="replace")))
    held_out = -(-len(ranked) // 10)
    return ranked[held_out:], ranked[:held_out]
