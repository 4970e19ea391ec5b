"""Whole frames, for the thermal paper's classifier and its GAN."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from mien.datasets.samples import Sample, on_disk
from mien.imaging.face import cut_whole
from mien.imaging.filters import Filters, filtered
from mien.training.engine.disk_arrays import stack_on_disk
from mien.training.tasks.reader.samples import Item, require_samples

ENLARGED_SIDE = 200  # a thermal frame of this side has no detail that the quicker, linear warp would blur


class Frames:
    """Items as those of `Crops`. A drawn one is flipped at random, and with `jitter` turned, shifted and scaled."""

    def __init__(
        self,
        samples: Sequence[Sample],
        classes: Sequence[str],
        side: int,
        folder: Path | None,
        *,
        filters: Filters | None,
        jitter: float,
    ) -> None:
        photos = [photo for photo in on_disk(samples) if photo.expression]
        require_samples(len(photos))
        self.frames = stack_on_disk((filtered(cut_whole(photo.read(), side), filters) for photo in photos), folder)
        self.labels = np.array([classes.index(photo.expression) for photo in photos])
        self.targets, self.jitter = torch.eye(len(classes)), jitter

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: int) -> Item:
        return torch.tensor(self.frames[index]), self.targets[self.labels[index]], 0.0

    def draw(self, random: np.random.Generator, place: float) -> Item:
        index = int(place * len(self))
        frame, side = (
            cv2.flip(self.frames[index], 1) if random.random() < 0.5 else self.frames[index],
            self.frames.shape[1],
        )
        if self.jitter:
            turn, zoom, *shift = random.uniform(-1, 1, 4) * self.jitter
            matrix = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, 100 * turn, 1 + zoom)
            matrix[:, 2] += np.multiply(shift, side)
            smoothing = cv2.INTER_CUBIC if side < ENLARGED_SIDE else cv2.INTER_LINEAR
            frame = cv2.warpAffine(frame, matrix, (side, side), flags=smoothing, borderMode=cv2.BORDER_REPLICATE)
        return torch.tensor(frame), self.targets[self.labels[index]], 0.0
