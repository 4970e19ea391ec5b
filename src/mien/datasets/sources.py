"""From the paths that a user gives to samples for training, validation and testing."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from mien.datasets.layouts import read_dataset
from mien.datasets.samples import Sample, joined, on_disk
from mien.datasets.screening import Screening
from mien.datasets.splits import VAL_SHARE, Splits
from mien.errors import InputError
from mien.modalities import DEFAULT, ModalityName


def read_parts(
    paths: Iterable[Path], modality: ModalityName, val_share: float, *, crops: bool, screening: Screening | None = None
) -> dict[Path, Splits]:
    """Data that is all marked `train`, as a GAN's pictures are, gives no validation part if other data does."""
    sets = {path: read_dataset(path, modality, crops=crops, screening=screening) for path in paths}
    others = [path for path, data in sets.items() if data.named_splits != {"train"}]
    return {
        path: data.parts(val_share) if path in others or not others else {"train": data.samples, "val": [], "test": []}
        for path, data in sets.items()
    }


def read_training_data(
    paths: Iterable[Path],
    modality: ModalityName = DEFAULT,
    val_share: float = VAL_SHARE,
    *,
    crops: bool = False,
    screening: Screening | None = None,
) -> tuple[list[Sample], list[Sample]]:
    """Training and validation samples. Test splits are never among them."""
    sets = read_parts(paths, modality, val_share, crops=crops, screening=screening).values()
    train, val = joined(parts["train"] for parts in sets), joined(parts["val"] for parts in sets)
    val = [each for each in val if each.modality == modality] or val  # another modality's only help to train
    resolved = cache(Path.resolve)

    def places(photos: list[Sample]) -> set[tuple[Path, str, bytes, float]]:
        return {
            (resolved(each.path.parent), each.path.name, each.boxes.tobytes() * each.is_partial, each.time_s or 0)
            for each in photos
        }

    val_names = {photo.path.name for photo in on_disk(val)}
    if both := places([photo for photo in train if photo.path.name in val_names]) & places(val):
        raise InputError(
            f"{Path(*min(both)[:2])} would both train and validate; a val.json beside train.json needs no --data"
        )
    return train, val


def data_name(path: Path) -> str:
    """What to call a data set on a card: its own name, without the path that leads to it."""
    path = path.resolve()
    is_split = path.stem in ("train", "val", "test", "labels")
    if is_split:
        return f"{path.parent.name}/{path.stem}"
    # The shipped models learn from faces.npz, which must not be taken for a user's folder of faces.
    return path.name if path.suffix == ".npz" else path.stem


def fingerprint(samples: Sequence[Sample]) -> str:
    """Changes with any label, and with a file's name or length; not with where the data lies."""
    digest = hashlib.sha256()
    for each in joined([samples]):
        if each.pixels is None:
            length = each.path.stat().st_size if each.path.is_file() else 0  # a folder, or a link to nothing
            digest.update(ascii((each.path.name, length, each.labels)).encode())
            digest.update(b"" if each.time_s is None else str(each.time_s).encode())
        else:
            digest.update(each.pixels.tobytes())
        digest.update((each.expression or "").encode() if each.votes is None else each.votes.tobytes())
        digest.update(each.boxes.tobytes() + each.landmarks.tobytes() + each.crowds.tobytes())
        digest.update(b"".join(labels.tobytes() for labels in each.measures or ()))
    return digest.hexdigest()[:16]
