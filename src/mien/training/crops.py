"""Training crops for the reader."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch

from mien.datasets.samples import EXPRESSIONS, Samples
from mien.errors import InputError
from mien.imaging import degrade
from mien.imaging.face import cut_face, cut_whole, head_angles
from mien.media.photo import read_photo
from mien.training.recipes import ReaderRecipe

Item = tuple[torch.Tensor, torch.Tensor, float]


class Crops:
    """Each item is a crop, the share of each class in its label, and the chance that this label is arbitrary."""

    def __init__(self, samples: Samples, classes: Sequence[str], recipe: ReaderRecipe) -> None:
        items = []
        for face in samples.faces:
            target = np.zeros(len(classes), np.float32)
            target[[classes.index(name) for name in EXPRESSIONS]] = face.votes / face.votes.sum()
            items.append((cut_whole(read_photo(face.pixels), recipe.side), target, 0.0))
        for photo in samples.photos:
            labelled = [index for index, label in enumerate(photo.labels) if label in classes]
            if not labelled:
                continue
            image, rolls = photo.read(), np.nan_to_num(head_angles(photo.landmarks)[1])
            for index in labelled:
                crop = cut_face(image, photo.boxes[index], rolls[index], recipe.side, recipe.margin)
                target = np.eye(len(classes), dtype=np.float32)[classes.index(photo.labels[index])]
                items.append((crop, target, recipe.label_noise if samples.faces else 0.0))
        if not items:
            raise InputError("the reader needs faces with an expression, in both the training and the validation data")
        self.items = items
        labels = np.array([target.argmax() for _, target, _ in items])
        weights = np.bincount(labels)[labels] ** -recipe.balance
        self.cumulative_shares = weights.cumsum() / weights.sum()

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Item:
        crop, target, noise = self.items[index]
        return torch.from_numpy(crop), torch.from_numpy(target), noise

    def draw(self, random: np.random.Generator, place: float) -> Item:
        """The item at `place`, from 0 to 1, changed at random."""
        crop, target, noise = self.items[self.cumulative_shares.searchsorted(place)]
        return torch.from_numpy(_vary(crop, random)), torch.from_numpy(target), noise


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
