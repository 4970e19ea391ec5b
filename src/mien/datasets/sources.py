"""From the paths that a user gives to samples for training, validation and testing."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from mien.datasets.layouts import read_dataset
from mien.datasets.samples import LabelledPhoto, Samples, Split
from mien.datasets.splits import VAL_SHARE
from mien.errors import InputError
from mien.media.frame import Modality


def read_parts(
    paths: Iterable[Path], modality: Modality, val_share: float, *, crops: bool
) -> dict[Path, dict[Split, Samples]]:
    """Data that is all marked `train`, as a GAN's pictures are, gives no validation part if other data does."""
    sets = {path: read_dataset(path, modality, crops=crops) for path in paths}
    others = [path for path, data in sets.items() if data.named_splits != {"train"}]
    return {
        path: data.parts(val_share)
        if path in others or not others
        else {"train": Samples(data.photos), "val": Samples(), "test": Samples()}
        for path, data in sets.items()
    }


def read_training_data(
    paths: Iterable[Path], modality: Modality = "visible", val_share: float = VAL_SHARE, *, crops: bool = False
) -> tuple[Samples, Samples]:
    """Training and validation samples. Test splits are never among them."""
    sets = read_parts(paths, modality, val_share, crops=crops).values()
    train, val = Samples.joined([parts["train"] for parts in sets]), Samples.joined([parts["val"] for parts in sets])
    if val.photos and modality != "visible":
        val.faces = []  # they only help to train
    resolved = cache(Path.resolve)

    def places(photos: list[LabelledPhoto]) -> set[tuple[Path, str, bytes]]:
        return {(resolved(each.path.parent), each.path.name, each.boxes.tobytes() * each.is_partial) for each in photos}

    val_names = {photo.path.name for photo in val.photos}
    if both := places([photo for photo in train.photos if photo.path.name in val_names]) & places(val.photos):
        raise InputError(
            f"{Path(*min(both)[:2])} would both train and validate; a val.json beside train.json needs no --data"
        )
    return train, val


def data_name(path: Path) -> str:
    """What to call a data set on a card: its own name, without the path that leads to it."""
    path = path.resolve()
    is_split = path.stem in ("train", "val", "test", "labels")
    return f"{path.parent.name}/{path.stem}" if is_split else path.stem


def fingerprint(samples: Samples) -> str:
    """Changes with any label, and with a photo's name or length; not with where the data lies."""
    digest = hashlib.sha256()
    for photo in samples.photos:
        digest.update(
            ascii((photo.path.name, 0 if photo.path.is_dir() else photo.path.stat().st_size, photo.labels)).encode()
        )
        digest.update((photo.expression or "").encode())
        digest.update(photo.boxes.tobytes() + photo.landmarks.tobytes() + photo.crowds.tobytes())
    for face in samples.faces:
        digest.update(face.pixels.tobytes() + face.votes.tobytes())
    return digest.hexdigest()[:16]
