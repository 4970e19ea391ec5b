"""From the paths that a user gives to samples for training, validation and testing."""

import hashlib
import zlib
from collections.abc import Iterable
from pathlib import Path

from mien.datasets.coco import read_coco
from mien.datasets.ferplus import PIXELS_FILE, VOTES_FILE, read_ferplus
from mien.datasets.samples import LabelledPhoto, Samples, Split
from mien.errors import InputError


def read_training_data(paths: Iterable[Path]) -> tuple[Samples, Samples]:
    """Training and validation samples. Test splits are never among them."""
    train, val = Samples(), Samples()
    for path in paths:
        if folder := _ferplus_folder(path):
            faces = read_ferplus(folder)
            train.faces += faces["train"]
            val.faces += faces["val"]
        else:
            train_photos, val_photos = _split_coco(path)
            train.photos += train_photos
            val.photos += val_photos
    if both := {photo.path.resolve() for photo in train.photos} & {photo.path.resolve() for photo in val.photos}:
        raise InputError(f"{min(both)} would both train and validate; a val.json beside train.json needs no --data")
    return train, val


def read_split(path: Path, split: Split) -> Samples:
    """One split of a data set. As a test set, a COCO file counts whole."""
    if folder := _ferplus_folder(path):
        return Samples(faces=read_ferplus(folder)[split])
    return Samples(photos=read_coco(path) if split == "test" else _split_coco(path)[split == "val"])


def data_name(path: Path) -> str:
    """What to call a data set on a card: its own name, without the path that leads to it."""
    path = path.resolve()
    is_split = path.stem in ("train", "val", "test")
    return f"{path.parent.name}/{path.stem}" if is_split else path.stem


def fingerprint(samples: Samples) -> str:
    """Changes with any label, and with a photo's name or length; not with where the data lies."""
    digest = hashlib.sha256()
    for photo in samples.photos:
        digest.update(ascii((photo.path.name, photo.path.stat().st_size, photo.labels)).encode())
        digest.update(photo.boxes.tobytes() + photo.landmarks.tobytes() + photo.crowds.tobytes())
    for face in samples.faces:
        digest.update(face.pixels.tobytes() + face.votes.tobytes())
    return digest.hexdigest()[:16]


def _ferplus_folder(path: Path) -> Path | None:
    """The folder if `path` means FER+, and None if it means a COCO file."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.suffix.lower() == ".json" and path.is_file():
        return None
    folder = path.parent if path.name in (PIXELS_FILE, VOTES_FILE) else path
    if not all((folder / name).is_file() for name in (PIXELS_FILE, VOTES_FILE)):
        raise InputError(f"{path} is neither a COCO .json file nor a folder with {PIXELS_FILE} and {VOTES_FILE}")
    return folder


def _split_coco(path: Path) -> tuple[list[LabelledPhoto], list[LabelledPhoto]]:
    """`val.json` validates the `train.json` beside it; otherwise a tenth is held out, chosen by name."""
    photos = read_coco(path)
    if path.name == "train.json" and path.with_name("val.json").is_file():
        return photos, read_coco(path.with_name("val.json"))
    ranked = sorted(photos, key=lambda photo: zlib.crc32(photo.path.name.encode(errors="replace")))
    held_out = -(-len(ranked) // 10)
    return ranked[held_out:], ranked[:held_out]
