"""Training crops for the verifier: faces under boxes as loose as a detector's, and what it mistakes for faces."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from mien.datasets.measured import MARGIN
from mien.datasets.samples import Sample
from mien.imaging import degrade
from mien.imaging.boxes import centres, move_boxes, sizes
from mien.imaging.face import MIRRORED_LANDMARKS, cut_around
from mien.imaging.resample import PAD_GREY, view_matrix
from mien.training.tasks.detector.decoded import Decoded
from mien.training.tasks.detector.labels import SMALLEST_FACE
from mien.training.tasks.detector.pasting import Crops, paste, placing, scrap_of
from mien.training.tasks.detector.samples import CLEAR_SIZE, dimmed, photometric_jitter, photos_and_crops
from mien.training.tasks.verifier.recipes import VerifierRecipe

FACE_SHARE, DECOY_SHARE = 0.45, 0.45  # the other boxes miss a face, or frame a whole group
PASTED_SIZES = (14, 90)  # pixels, of the faces that pasted crops stand for
LANDMARK_SIZE = 32  # pixels; on a smaller face landmarks are mostly guesses, and count less
# A box is on a face if it is so many sizes off at most, and at most twice or half as large.
MOST_OFFSET, MOST_RATIO = 0.5, 2


class Candidate(NamedTuple):
    """Places are as `VerifierNet` gives them, and NaN where unknown."""

    crop: Tensor
    is_face: float
    box: Tensor
    landmarks: Tensor
    landmark_weight: float


class Candidates:
    def __init__(self, samples: Sequence[Sample], recipe: VerifierRecipe) -> None:
        photos, crops = photos_and_crops(samples, "verifier", pastes=bool(recipe.pasted))
        self.photos, self.recipe, self.decoded = photos, recipe, Decoded(photos)
        self.crops = Crops(crops, (), recipe.voted_share)
        self.faces = [
            (index, box) for index, photo in enumerate(photos) for box in photo.boxes if sizes(box) >= SMALLEST_FACE
        ]
        # A large face can be shown at any resolution, and a photo without faces shows what else there is.
        self.face_shares = np.cumsum([min(float(sizes(box)), 32) for _, box in self.faces])
        self.decoys = [
            (index, box) for index, photo in enumerate(photos) for box in [*photo.decoys] * (1 if photo.labels else 10)
        ]

    def __len__(self) -> int:
        return len(self.faces) + len(self.decoys)

    def __getitem__(self, index: int) -> Candidate:
        """A fixed crop, for validation."""
        return self.draw(np.random.default_rng(index), (index + 0.5) / len(self))

    def draw(self, random: np.random.Generator, place: float) -> Candidate:
        kind = random.random()
        is_decoy = kind < DECOY_SHARE and bool(self.decoys)
        index, box = (
            self.decoys[int(place * len(self.decoys))]
            if is_decoy
            else self.faces[self.face_shares.searchsorted(place * self.face_shares[-1])]
        )
        slack = 1 if is_decoy or kind > 1 - FACE_SHARE else 7
        size = max(2.0, float(sizes(box)) * math.exp(random.normal(0, 0.13 * slack)))
        centre = centres(box) + random.normal(0, 0.09 * slack, 2) * size
        if self.crops and slack == 1 and not is_decoy and random.random() < self.recipe.pasted:
            return self._pasted(index, random)
        return self._cut(index, centre, size, random, is_decoy=is_decoy)

    def _pasted(self, index: int, random: np.random.Generator) -> Candidate:
        """One of the crops, over any part of a photo. Its box is only typical, and is not learnt."""
        side, image = self.recipe.side, self.decoded[index]
        size, unit = math.exp(random.uniform(*np.log(PASTED_SIZES))), side / self.recipe.margin
        crop = self.crops.draw(random, self.recipe.hardship * (size >= CLEAR_SIZE))
        centre, own_size = side / 2 + random.normal(0, 0.09, 2) * unit, unit * math.exp(random.normal(0, 0.13))
        matrix = placing(crop, centre, own_size, self._lean(random, 1))
        place = np.array(image.shape[1::-1]) * random.uniform(0.15, 0.85, 2)
        pixels = cut_around(image, place, side * random.uniform(0.5, 2), 0, side)
        paste(pixels, crop, matrix, random)
        pixels = degrade.coarsen(pixels, size / unit) if size < unit else pixels
        landmarks = (crop.labels.landmarks[0] @ matrix[:, :2].T + matrix[:, 2] - side / 2) / unit
        return self._candidate(pixels, size, 1.0, np.full(4, np.nan), landmarks, random)

    def _lean(self, random: np.random.Generator, weight: float) -> float:
        """A box comes turned upright by the detector's landmarks, but those can be quite wrong."""
        if random.random() < weight * self.recipe.hardship / 2:
            return random.uniform(-180, 180)
        return random.normal(0, 32 if random.random() < 0.3 else 6)

    def _cut(
        self, index: int, centre: np.ndarray, size: float, random: np.random.Generator, *, is_decoy: bool
    ) -> Candidate:
        photo, side, margin = self.photos[index], self.recipe.side, self.recipe.margin
        degrees = self._lean(random, 0.3 * (size >= CLEAR_SIZE))
        crop = cut_around(self.decoded[index], centre, margin * size, degrees, side)
        if is_decoy and self.crops and random.random() < self.recipe.pasted / 2:
            scrap = scrap_of(crop, np.full(2, side / 2), side / margin * MARGIN)
            crop = cv2.flip(crop, -1)
            paste(crop, scrap, placing(scrap, np.full(2, side / 2), side / margin, 0), random)
        to_units = view_matrix(centre, 1 / size, degrees, 0, 0)
        boxes = move_boxes(np.concatenate([photo.boxes, photo.crowds]), to_units)
        offsets = np.abs(centres(boxes)).max(axis=1) / np.sqrt(sizes(boxes).clip(1e-6))
        misses = np.maximum(offsets / MOST_OFFSET, np.abs(np.log(sizes(boxes).clip(1e-6))) / math.log(MOST_RATIO))
        is_face, box, landmarks = 0.0, np.full(4, np.nan), np.full((5, 2), np.nan)
        if len(misses) and misses[face := misses.argmin()] < 1:
            is_face = 1.0 if face < len(photo.boxes) else math.nan
            if face < len(photo.boxes):
                box, landmarks = boxes[face], photo.landmarks[face] @ to_units[:, :2].T + to_units[:, 2]
        return self._candidate(crop, size, is_face, box, landmarks, random)

    def _candidate(
        self,
        crop: np.ndarray,
        size: float,
        is_face: float,
        box: np.ndarray,
        landmarks: np.ndarray,
        random: np.random.Generator,
    ) -> Candidate:
        crop = _varied(crop, self.recipe.side / self.recipe.margin, size, random)
        if random.random() < self.recipe.hardship / 2:
            crop = dimmed(crop, random)
        if random.random() < 0.5:
            crop, box = crop[:, ::-1].copy(), box[[2, 1, 0, 3]] * [-1, 1, -1, 1]
            landmarks = landmarks[MIRRORED_LANDMARKS] * [-1, 1]
        edges, points = (torch.from_numpy(each).float() for each in (box, landmarks))
        return Candidate(torch.from_numpy(crop), is_face, edges, points, min(1.0, size / LANDMARK_SIZE))


def _varied(crop: np.ndarray, face: float, size: float, random: np.random.Generator) -> np.ndarray:
    """`face` and `size` are the box's in the crop and in the photo. A small one is hard enough as it is."""
    crop = photometric_jitter(crop, random)
    if size < CLEAR_SIZE:
        return crop
    if random.random() < 0.2:  # a portrait that was cut close shows no neck or hair
        cuts = np.maximum(0, len(crop) / 2 - face * random.uniform(0.45, 0.85, 4)).astype(int).tolist()
        inner = crop[cuts[0] : len(crop) - cuts[1], cuts[2] : len(crop) - cuts[3]]
        border = cv2.BORDER_CONSTANT if random.random() < 0.6 else cv2.BORDER_REPLICATE
        inner = degrade.without_colour(inner) if random.random() < 0.3 else inner
        crop = cv2.copyMakeBorder(inner, *cuts, border, value=(PAD_GREY,) * 3)  # type: ignore[call-overload]
    crop = degrade.cover(crop, face, random) if random.random() < 0.2 else crop
    return degrade.at_random(crop, face, random) if random.random() < 0.25 else crop
