"""A model that finds faces and names their expressions in one pass, as the DB-MDA paper's does."""

from pathlib import Path

import numpy as np

import mien
from benchmarks.measures import central_faces
from benchmarks.scale import sheet_of
from benchmarks.speed import median_ms
from mien.datasets.layouts import read_dataset
from mien.datasets.measured import LABELS_FILE
from mien.media.photo import read_photo
from mien.training.export.calibration import portraits_of

CROWD = 50


def accuracy(model: str, data: Path, split: str = "test") -> dict[str, float]:
    """In percent, of the face in each picture's middle. One that is not found counts as wrong."""
    analyzer = mien.Analyzer(model)

    def answers(pictures: list) -> np.ndarray:
        faces = central_faces(analyzer, pictures)
        return np.where(np.isfinite(faces.scores), np.array(analyzer.classes)[faces.probabilities.argmax(axis=1)], "")

    voted = read_dataset(data / "fer2013").parts()[split]
    portraits = [each.image for each in portraits_of(voted, analyzer.classes)]
    london, archive = sorted((data / "london").glob("*/*.jpg")), np.load(data / "faces" / LABELS_FILE)
    is_celeba = np.char.startswith(archive["path"], f"celeba/{split}/")
    smiling = answers([data / "faces" / path for path in archive["path"][is_celeba]])
    rights = {
        "one pass, FER+ in pictures": answers(portraits) == [face.label for face in voted],
        "one pass, London": answers(london) == [photo.parent.name for photo in london],
        "one pass, CelebA smiles": (smiling != "") & ((smiling == "happy") == (archive["human"][is_celeba] == "smile")),
    }
    return {name: 100 * float(right.mean()) for name, right in rights.items()}


def crowd(model: str, other: str, data: Path, work: Path) -> dict[str, float]:
    """On one thread, in a decoded picture of 1280x720."""
    photo = read_photo(sheet_of(data / "london", CROWD, (1280, 720), work, across=10))
    ours, theirs = (mien.Analyzer(each, threads=1) for each in (model, other))
    found, _ = len(ours(photo)), theirs(photo)
    milliseconds = median_ms(lambda: ours(photo))
    return {
        "one pass, faces found of fifty": found,
        "one pass, fifty faces, ms": milliseconds,
        "one pass, fifty faces, times the default": milliseconds / median_ms(lambda: theirs(photo)),
    }
