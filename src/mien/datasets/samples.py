"""What every data set is read into."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from mien.errors import InputError
from mien.faces import EXPRESSIONS
from mien.imaging.measures import BLENDSHAPES
from mien.modalities import DEFAULT, ModalityName, modality_named
from mien.modalities.base import FILE_OPTIONS, DecodeOptions, Scene, picture_of, preview_of

type Split = Literal["train", "val", "test"]

UNLABELLED, RESERVED = "face", "uncertain"
_NO_BOXES, _NO_LANDMARKS = np.empty((0, 4), np.float32), np.empty((0, 5, 2), np.float32)
GROUPS = ("subject", "recording", "session")
SPELLINGS = {
    "anger": "angry",
    "disgusted": "disgust",
    "afraid": "fear",
    "fearful": "fear",
    "happiness": "happy",
    "sadness": "sad",
    "surprised": "surprise",
}


@lru_cache(1024)
def class_name(label: str) -> str:
    """One spelling for each class: ` Happiness` is `happy`."""
    name = re.sub(r"\s+", " ", unicodedata.normalize("NFC", label).strip().casefold())
    return SPELLINGS.get(name, name)


def check_classes(classes: Sequence[str]) -> None:
    if RESERVED in classes:
        raise InputError("tables use the word uncertain for answers in doubt; give that class another name")


class Measures(NamedTuple):
    """What is labelled on one face besides its class. NaN is not known."""

    points: np.ndarray  # (68, 2) in the picture's pixels
    pose: np.ndarray  # (3,) yaw, pitch and roll
    gaze: np.ndarray  # (2,)
    actions: np.ndarray  # in the order of BLENDSHAPES
    covered: np.ndarray  # (2,) eyes and mouth, each 0 or 1
    smile: np.ndarray  # () 0 or 1
    expression: np.ndarray  # (7,) a model's probabilities, in the order of EXPRESSIONS


UNMEASURED = Measures(*(np.full(shape, np.nan) for shape in ((68, 2), 3, 2, len(BLENDSHAPES), 2, (), 7)))


def _no_boxes() -> np.ndarray:
    return _NO_BOXES


@dataclass(frozen=True)
class Sample:
    """A picture, on disk or in memory, with the labels of its faces."""

    path: Path = Path()  # unused with `pixels`
    size: tuple[int, int] | None = None  # width and height that the boxes refer to, if stated
    boxes: np.ndarray = field(default_factory=_no_boxes)  # (N, 4) x1, y1, x2, y2
    labels: tuple[str, ...] = ()  # a class or UNLABELLED for each box
    landmarks: np.ndarray = field(default_factory=lambda: _NO_LANDMARKS)  # NaN where unknown
    crowds: np.ndarray = field(default_factory=_no_boxes)  # regions that are neither face nor background
    decoys: np.ndarray = field(default_factory=_no_boxes)  # background that looks like a face
    expression: str | None = None  # of its largest face, where the data gives no boxes
    tags: Mapping[str, str] = field(default_factory=dict)  # a manifest's other columns
    modality: ModalityName = DEFAULT
    is_crop: bool = False  # the whole picture is the face that `expression` is of
    is_partial: bool = False  # it may show other faces than those in `boxes`
    is_negative: bool = False  # a black-hot thermal picture
    pixels: np.ndarray | None = None  # the picture, where it has no file of its own
    votes: np.ndarray | None = None  # (7,) shares of all votes cast, in the order of EXPRESSIONS
    measures: Measures | None = None  # of its one face
    time_s: float | None = None  # if `path` is a video, of the frame that is its picture

    @staticmethod
    def boxed(path: Path, faces: Sequence[tuple[Sequence[float], str]], **others: Any) -> Sample:
        """From each face's box and label."""
        boxes, labels = np.array([box for box, _ in faces], np.float32).reshape(-1, 4), [label for _, label in faces]
        landmarks = np.full((len(faces), 5, 2), np.nan, np.float32)
        return Sample(path, boxes=boxes, labels=tuple(labels), landmarks=landmarks, **others)

    @staticmethod
    def voted(pixels: np.ndarray, votes: np.ndarray) -> Sample:
        """One face, as FER+ gives it."""
        return Sample(pixels=pixels, votes=votes, expression=EXPRESSIONS[votes.argmax()], is_crop=True)

    @property
    def in_memory(self) -> bool:
        return self.pixels is not None

    @property
    def name(self) -> str:
        """Of one on disk."""
        return str(self.path) if self.time_s is None else f"{self.path} at {self.time_s:g} s"

    @property
    def label(self) -> str:
        """That of its first labelled face."""
        return self.expression or next((label for label in self.labels if label != UNLABELLED), UNLABELLED)

    @property
    def has_group(self) -> bool:
        return any(map(self.tags.get, GROUPS))

    @property
    def group(self) -> str:
        """What must stay on one side of a split."""
        return next((f"{name} {self.tags[name].casefold()}" for name in GROUPS if self.tags.get(name)), self.path.name)

    @property
    def options(self) -> DecodeOptions:
        given: dict[str, Any] = {name: self.tags.get(name) or None for name in ("grid", *FILE_OPTIONS)}
        return DecodeOptions(**given)

    def read(self) -> np.ndarray:
        return picture_of(self.scene())

    def preview(self) -> np.ndarray:
        return preview_of(self.scene())

    def scene(self) -> Scene:
        modality = modality_named(self.modality)
        given: Path | np.ndarray = self.path if self.pixels is None else self.pixels
        if self.time_s is not None:
            from mien.media.stills import still_at  # PyAV takes a while to import

            given = still_at(self.path, self.time_s)
        scene = modality.decode(given, self.options)
        if not modality.is_flat:
            return scene
        image = picture_of(scene)
        if self.size not in (None, image.shape[1::-1]):
            raise InputError(f"{self.path}: its labels are for {self.size} pixels, but it is {image.shape[1::-1]}")
        return ~image if self.is_negative else image


def on_disk(samples: Iterable[Sample]) -> list[Sample]:
    return [each for each in samples if not each.in_memory]


def in_memory(samples: Iterable[Sample]) -> list[Sample]:
    return [each for each in samples if each.in_memory]


def joined(parts: Iterable[Sequence[Sample]]) -> list[Sample]:
    """Those on disk come first, which is the order that stored fingerprints are of."""
    return sorted((each for part in parts for each in part), key=lambda each: each.in_memory)


def thinned(samples: Sequence[Sample], most: int) -> list[Sample]:
    """Evenly, to at most so many on disk and as many in memory."""
    return joined(part[:: -(-len(part) // most) or 1] for part in (on_disk(samples), in_memory(samples)))


def classes_of(samples: Sequence[Sample]) -> tuple[str, ...]:
    """The classes that occur: the usual seven in their order, then others by name."""
    # Beside another modality's data, photos only help with its classes.
    samples = [each for each in samples if each.modality != DEFAULT] or samples
    unvoted = [each for each in samples if each.votes is None]
    names = {label for each in unvoted for label in (*each.labels, each.expression) if label} - {UNLABELLED}
    if len(unvoted) < len(samples):
        names |= set(EXPRESSIONS)
    return (*(name for name in EXPRESSIONS if name in names), *sorted(names - set(EXPRESSIONS)))
