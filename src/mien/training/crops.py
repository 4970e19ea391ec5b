"""Training crops for the reader."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from mien.datasets.samples import LabelledPhoto, Samples, VotedFace
from mien.errors import InputError
from mien.faces import EXPRESSIONS
from mien.imaging import degrade
from mien.imaging.face import cut_face, cut_whole, head_angles
from mien.imaging.thermal import filtered, is_black_hot
from mien.inference.parallel import Progress, map_all
from mien.media.photo import read_photo
from mien.training.recipes import ReaderRecipe
from mien.training.shelf import shelve

Item = tuple[torch.Tensor, torch.Tensor, float]


class Crops:
    """Each item is a crop, the share of each class in its label, and the chance that this label is arbitrary."""

    def __init__(
        self, samples: Samples, classes: Sequence[str], recipe: ReaderRecipe, room: Path | None, track: Progress
    ) -> None:
        self.recipe, self.noise = recipe, recipe.label_noise if samples.faces else 0.0
        faces, labels = [face for face in samples.faces if face.label in classes], list[int]()
        self.voted = shelve((cut_whole(read_photo(face.pixels), recipe.side) for face in faces), room)

        def crops() -> Iterator[np.ndarray]:
            photos = [photo for photo in samples.photos if {photo.expression, *photo.labels} & set(classes)]
            for pairs in map_all(lambda photo: self.cut(photo, classes), photos, "Crops", track):
                labels.extend(classes.index(label) for _, label in pairs)
                yield from (crop for crop, _ in pairs)

        self.others = shelve(crops(), room)
        require_samples(len(self))
        to_classes = np.array([[name == each for each in classes] for name in EXPRESSIONS], np.float32)
        votes = np.array([face.votes for face in faces], np.float32).reshape(-1, len(EXPRESSIONS)) @ to_classes
        ones = np.eye(len(classes), dtype=np.float32)[labels]
        self.targets = np.concatenate([votes / votes.sum(axis=1, keepdims=True), ones])
        if recipe.modality != "visible" and faces and labels:
            visible, own = (_shares(part, recipe.balance) for part in np.split(self.targets.argmax(1), [len(faces)]))
            shares = np.concatenate([visible * recipe.visible_share, own * (1 - recipe.visible_share)])
        else:
            shares = _shares(self.targets.argmax(axis=1), recipe.balance)
        self.cumulative_shares = shares.cumsum() / shares.sum()

    def __len__(self) -> int:
        return len(self.voted) + len(self.others)

    def __getitem__(self, index: int) -> Item:
        return self._finished(self.crop(index), index)

    def draw(self, random: np.random.Generator, place: float) -> Item:
        """The item at `place`, from 0 to 1, changed at random."""
        crop = self.crop(index := self.index_at(place))
        if self.recipe.modality == "thermal":
            crop = degrade.rewarm(degrade.as_if_thermal(crop, random) if index < len(self.voted) else crop, random)
        return self._finished(_damaged(moved(crop, random), random), index)

    def cut(self, photo: LabelledPhoto, classes: Sequence[str]) -> list[tuple[np.ndarray, str]]:
        image, side, margin = photo.read(), self.recipe.side, self.recipe.margin
        if photo.is_crop and photo.modality == "thermal" and is_black_hot(image[..., 0]):
            image = ~image
        return [
            (cut_face(image, box, roll, side, margin), label) for box, roll, label in labelled_places(photo, classes)
        ]

    def index_at(self, place: float) -> int:
        return min(int(self.cumulative_shares.searchsorted(place)), len(self) - 1)

    def crop(self, index: int) -> np.ndarray:
        return self.voted[index] if index < len(self.voted) else self.others[index - len(self.voted)]

    def _finished(self, crop: np.ndarray, index: int) -> Item:
        noise = self.noise if index >= len(self.voted) else 0.0
        return torch.tensor(filtered(crop, self.recipe.filters)), torch.from_numpy(self.targets[index]), noise


def labelled_places(
    sample: LabelledPhoto | VotedFace, classes: Sequence[str]
) -> list[tuple[np.ndarray | None, float, str]]:
    """The box, roll and label of each face of one of the classes. No box means the whole picture."""
    if isinstance(sample, VotedFace) or sample.is_crop:
        return [(None, 0, sample.label)] if sample.label in classes else []
    places = zip(sample.boxes, np.nan_to_num(head_angles(sample.landmarks)[1]), sample.labels, strict=True)
    return [place for place in places if place[2] in classes]


def require_samples(count: int) -> None:
    if not count:
        raise InputError(
            "this recipe needs faces with an expression, both to train and to validate on; "
            "that takes at least two subjects or recordings, or a `split` column"
        )


def moved(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Turned, scaled, shifted and perhaps mirrored. A stack of crops moves as one."""
    side = crop.shape[-1]
    middle = (side - 1) / 2
    turn = cv2.getRotationMatrix2D((0, 0), random.normal(0, 8), math.exp(random.normal(0.02, 0.09)))[:, :2]
    linear = turn * [random.choice([-1, 1]) * math.exp(random.normal(0, 0.04)), 1]
    matrix = np.column_stack([linear, middle - linear.sum(axis=1) * middle + random.normal(0, 0.04 * side, 2)])
    # Cubic, because linear would blur every training crop and no served one.
    planes = [
        cv2.warpAffine(plane, matrix, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        for plane in crop.reshape(-1, side, side)
    ]
    return np.reshape(planes, crop.shape)


def _shares(labels: np.ndarray, balance: float) -> np.ndarray:
    weights = np.bincount(labels)[labels] ** -float(balance)
    return weights / weights.sum()


def _damaged(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    side, damage = len(crop), random.random()
    if damage < 0.12:
        crop = degrade.coarsen(crop, random.uniform(0.3, 0.8))
    elif damage < 0.18:
        crop = degrade.blur(crop, random.uniform(0.01, 0.03) * side)
    elif damage < 0.24:
        crop = degrade.add_noise(crop, random.uniform(2, 10), random)
    if random.random() < 0.25:
        left, top = random.integers(0, int(side * 0.85), 2)
        width, height = random.integers(side // 8, int(side * 0.4), 2)
        crop[top : top + height, left : left + width] = random.integers(256)
    return degrade.relight(crop, math.exp(random.normal(0, 0.25)), math.exp(random.normal(-0.05, 0.15)), 0)
