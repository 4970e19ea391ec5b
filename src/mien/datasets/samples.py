"""What every data set is read into."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from mien.errors import InputError
from mien.faces import EXPRESSIONS
from mien.media.frame import Modality
from mien.media.photo import read_photo
from mien.media.thermal import read_thermal

Split = Literal["train", "val", "test"]

UNLABELLED = "face"
_GROUPS = ("subject", "recording", "session")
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


def _no_boxes() -> np.ndarray:
    return np.empty((0, 4), np.float32)


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path
    size: tuple[int, int] | None = None  # width and height that the boxes refer to, if stated
    boxes: np.ndarray = field(default_factory=_no_boxes)  # (N, 4) x1, y1, x2, y2
    labels: tuple[str, ...] = ()  # a class or UNLABELLED for each box
    landmarks: np.ndarray = field(default_factory=lambda: np.empty((0, 5, 2), np.float32))  # NaN where unknown
    crowds: np.ndarray = field(default_factory=_no_boxes)  # regions that are neither face nor background
    decoys: np.ndarray = field(default_factory=_no_boxes)  # background that looks like a face
    expression: str | None = None  # of its largest face, where the data gives no boxes
    tags: Mapping[str, str] = field(default_factory=dict)  # a manifest's other columns
    modality: Modality = "visible"

    @property
    def group(self) -> str:
        """What must stay on one side of a split."""
        return next((f"{name} {self.tags[name].casefold()}" for name in _GROUPS if self.tags.get(name)), self.path.name)

    def read(self) -> np.ndarray:
        image = read_thermal(self.path)[0] if self.modality == "thermal" else read_photo(self.path)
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
        names = {label for photo in self.photos for label in (*photo.labels, photo.expression) if label} - {UNLABELLED}
        # Beside thermal data, voted faces only help with its classes.
        if self.faces and not any(photo.modality == "thermal" for photo in self.photos):
            names |= set(EXPRESSIONS)
        return (*(name for name in EXPRESSIONS if name in names), *sorted(names - set(EXPRESSIONS)))
