"""What every data set is read into."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from mien.errors import InputError
from mien.media.photo import read_photo

Split = Literal["train", "val", "test"]

EXPRESSIONS = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")
UNLABELLED = "face"
_SPELLINGS = {
    "anger": "angry",
    "disgusted": "disgust",
    "afraid": "fear",
    "fearful": "fear",
    "happiness": "happy",
    "sadness": "sad",
    "surprised": "surprise",
}


def class_name(label: str) -> str:
    """One spelling for each class: ` Happiness` is `happy`."""
    name = re.sub(r"\s+", " ", unicodedata.normalize("NFC", label).strip().casefold())
    return _SPELLINGS.get(name, name)


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path
    size: tuple[int, int] | None  # width and height that the boxes refer to, if stated
    boxes: np.ndarray  # (N, 4) x1, y1, x2, y2
    labels: tuple[str, ...]  # a class or UNLABELLED for each box
    landmarks: np.ndarray  # (N, 5, 2), NaN where unknown
    crowds: np.ndarray  # (M, 4) regions that are neither face nor background
    decoys: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))  # background that looks like a face

    def read(self) -> np.ndarray:
        image = read_photo(self.path)
        if self.size not in (None, image.shape[1::-1]):
            raise InputError(f"{self.path}: its labels are for {self.size} pixels, but it is {image.shape[1::-1]}")
        return image


@dataclass(frozen=True)
class VotedFace:
    pixels: np.ndarray  # (H, W) grey, one face
    votes: np.ndarray  # (7,) shares of all votes cast, in the order of EXPRESSIONS

    @property
    def label(self) -> str:
        return EXPRESSIONS[self.votes.argmax()]


@dataclass
class Samples:
    photos: list[LabelledPhoto] = field(default_factory=list)
    faces: list[VotedFace] = field(default_factory=list)

    def classes(self) -> tuple[str, ...]:
        """The classes that occur: the usual seven in their order, then others by name."""
        names = {label for photo in self.photos for label in photo.labels} - {UNLABELLED}
        names |= set(EXPRESSIONS if self.faces else ())
        return (*(name for name in EXPRESSIONS if name in names), *sorted(names - set(EXPRESSIONS)))
