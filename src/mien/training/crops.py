"""Training crops for the reader."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch

from mien.datasets.samples import Samples
from mien.errors import InputError
from mien.faces import EXPRESSIONS
from mien.imaging import degrade
from mien.imaging.face import cut_face, cut_whole, head_angles
from mien.imaging.thermal import filtered
from mien.media.photo import read_photo
from mien.training.recipes import ReaderRecipe

Item = tuple[torch.Tensor, torch.Tensor, float]


class Crops:
    """Each item is a crop, the share of each class in its label, and the chance that this label is arbitrary."""

    def __init__(self, samples: Samples, classes: Sequence[str], recipe: ReaderRecipe) -> None:
        self.recipe, self.items = recipe, _voted(samples, classes, recipe.side)
        self.voted = len(self.items)
        noise = recipe.label_noise if samples.faces else 0.0
        for photo in samples.photos:
            labelled = [index for index, label in enumerate(photo.labels) if label in classes]
            if not labelled:
                continue
            image, rolls = photo.read(), np.nan_to_num(head_angles(photo.landmarks)[1])
            for index in labelled:
                crop = cut_face(image, photo.boxes[index], rolls[index], recipe.side, recipe.margin)
                self.items.append(
                    (crop, np.eye(len(classes), dtype=np.float32)[classes.index(photo.labels[index])], noise)
                )
        if not self.items:
            raise InputError("the reader needs faces with an expression, in both the training and the validation data")
        labels = np.array([target.argmax() for _, target, _ in self.items])
        if recipe.modality == "thermal" and 0 < self.voted < len(labels):
            visible, thermal = (_shares(part, recipe.balance) for part in np.split(labels, [self.voted]))
            shares = np.concatenate([visible * recipe.visible_share, thermal * (1 - recipe.visible_share)])
        else:
            shares = _shares(labels, recipe.balance)
        self.cumulative_shares = shares.cumsum() / shares.sum()

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Item:
        return self._finished(*self.items[index])

    def draw(self, random: np.random.Generator, place: float) -> Item:
        """The item at `place`, from 0 to 1, changed at random."""
        index = min(int(self.cumulative_shares.searchsorted(place)), len(self) - 1)
        crop, target, noise = self.items[index]
        if self.recipe.modality == "thermal":
            crop = degrade.rewarm(degrade.as_if_thermal(crop, random) if index < self.voted else crop, random)
        return self._finished(_vary(crop, random), target, noise)

    def _finished(self, crop: np.ndarray, target: np.ndarray, noise: float) -> Item:
        return torch.from_numpy(filtered(crop, self.recipe.filters)), torch.from_numpy(target), noise


def _voted(samples: Samples, classes: Sequence[str], side: int) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """The voted faces whose likeliest class is among `classes`."""
    to_classes, items = np.array([[name == each for each in classes] for name in EXPRESSIONS], np.float32), []
    for face in samples.faces:
        if face.label in classes:
            votes = face.votes.astype(np.float32) @ to_classes
            items.append((cut_whole(read_photo(face.pixels), side), votes / votes.sum(), 0.0))
    return items


def _shares(labels: np.ndarray, balance: float) -> np.ndarray:
    weights = np.bincount(labels)[labels] ** -float(balance)
    return weights / weights.sum()


def _vary(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    side = len(crop)
    middle = (side - 1) / 2
    turn = cv2.getRotationMatrix2D((0, 0), random.normal(0, 8), math.exp(random.normal(0.02, 0.09)))[:, :2]
    linear = turn * [random.choice([-1, 1]) * math.exp(random.normal(0, 0.04)), 1]
    matrix = np.column_stack([linear, middle - linear.sum(axis=1) * middle + random.normal(0, 0.04 * side, 2)])
    # Cubic, because linear would blur every training crop and no served one.
    crop = cv2.warpAffine(crop, matrix, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    damage = random.random()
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
