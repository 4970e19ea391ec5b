"""Crops of single faces, pasted into training pictures. They show far more people than the boxed photos do."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mien.datasets.measured import MARGIN
from mien.datasets.samples import UNLABELLED, Sample
from mien.faces import EXPRESSIONS
from mien.imaging import degrade
from mien.imaging.face import FER_MARGIN, cut_around
from mien.imaging.resample import view_matrix, warp
from mien.training.tasks.detector.decoded import Decoded
from mien.training.tasks.detector.labels import Labels
from mien.training.tasks.face_reader.occluders import occlude

HALF_BOX = np.array([1 / math.sqrt(1.28), math.sqrt(1.28)]) / 2  # of a typical face, in face sizes
DARK_LEVEL, DARK_WEIGHT = 90, 3.0  # a face that is darker than this grey is drawn so many times as often
BALANCE = 0.4  # from 0, for classes as they come, to 1, for each as often as any other
LABEL_SHARE = 0.3  # of a target that has both a model's answer and one person's label
_NO_LANDMARKS, _NO_BOXES = np.full((1, 5, 2), np.nan), np.empty((0, 4))
# The distance from the middle of a square whose edges are at 1.
_RADII = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, 32, dtype=np.float32)] * 2))


class Crop(NamedTuple):
    """A square picture with an upright face in its middle."""

    image: np.ndarray
    size: float  # of the face
    labels: Labels


def is_pasted(sample: Sample) -> bool:
    return sample.votes is not None or sample.measures is not None


def without_faces_of(held_out: Iterable[Sample], samples: Iterable[Sample]) -> list[Sample]:
    """A crop named PHOTO-3 was cut from the photo named PHOTO, and must not train if that validates."""
    names = {photo.path.stem for photo in held_out if not is_pasted(photo)}
    return [each for each in samples if not (each.measures and each.path.stem.rpartition("-")[0] in names)]


class Crops:
    """Measured faces and FER+'s voted ones."""

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], voted_share: float) -> None:
        self.samples, self.decoded = samples, Decoded(samples)
        answers = np.reshape([_answer(each) for each in samples], (-1, len(EXPRESSIONS)))
        self.answers = answers @ (np.array(EXPRESSIONS)[:, None] == np.array(classes or [""]))
        is_voted = np.array([each.votes is not None for each in samples], bool)
        weights = np.array([DARK_WEIGHT if self._is_dark(index) else 1.0 for index in range(len(samples))])
        for kind, share in ((is_voted, voted_share), (~is_voted, 1 - voted_share)):
            likeliest = self.answers[kind].argmax(axis=1)
            weights[kind] /= np.bincount(likeliest)[likeliest] ** BALANCE
            weights[kind] *= max(share, 1e-9) / (weights[kind].sum() or 1)
        self.cumulative_weights = weights.cumsum()

    def __len__(self) -> int:
        return len(self.samples)

    def draw(self, random: np.random.Generator, covered: float) -> Crop:
        """A share of them, `covered`, has a mask, a hand or the like over the face."""
        index = int(self.cumulative_weights.searchsorted(random.random() * self.cumulative_weights[-1]))
        sample, image, answer = self.samples[index], self.decoded[index], self.answers[index, None]
        size = len(image) / (MARGIN if sample.measures else FER_MARGIN)
        if random.random() < covered:
            points, answer = sample.measures.points if sample.measures else np.array(np.nan), 0 * answer
            is_placed = np.isfinite(points).all()
            image = occlude(image, points, size, random)[0] if is_placed else degrade.cover(image, size, random)
        box = len(image) / 2 + size * np.concatenate([-HALF_BOX, HALF_BOX])
        landmarks = sample.landmarks if sample.measures else _NO_LANDMARKS
        return Crop(image, size, Labels(box[None], answer, landmarks, _NO_BOXES))

    def _is_dark(self, index: int) -> bool:
        """Dark skin or dim light, which photos of events and of actors are short of."""
        image = self.decoded[index]
        rim = len(image) * 3 // 8
        return bool(self.samples[index].measures) and sum(cv2.mean(image[rim:-rim, rim:-rim])) < 3 * DARK_LEVEL


def _answer(sample: Sample) -> np.ndarray:
    """The shares of the seven expressions, from whatever people and models have said of the face."""
    shares = np.nan_to_num(sample.measures.expression) if sample.measures else np.array(sample.votes)
    if sample.measures:
        label = "happy" if sample.measures.smile == 1 else sample.label
        if label != UNLABELLED:
            shares = (1 - LABEL_SHARE) * shares + LABEL_SHARE * (np.array(EXPRESSIONS) == label)
        if sample.measures.smile == 0:
            shares[EXPRESSIONS.index("happy")] *= LABEL_SHARE
    return shares / (shares.sum() or 1)


def scrap_of(photo: np.ndarray, centre: np.ndarray, span: float) -> Crop:
    """A piece of a photo that is to count as no face. Pasted as faces are, it keeps the seam from giving them away."""
    return Crop(cut_around(photo, centre, span, 0, 64, extend_edges=True), 64 / MARGIN, Labels.of(Sample(), ()))


def placing(crop: Crop, centre: np.ndarray, size: float, degrees: float) -> np.ndarray:
    """The matrix that puts the crop's face at `centre`, at this size."""
    matrix = view_matrix(np.full(2, len(crop.image) / 2), size / crop.size, degrees, 0, 0)
    matrix[:, 2] += centre
    return matrix


def paste(pixels: np.ndarray, crop: Crop, matrix: np.ndarray, random: np.random.Generator) -> None:
    """In place, within a soft-edged circle around the head."""
    centre = matrix @ (len(crop.image) / 2, len(crop.image) / 2, 1)
    reach = crop.size * math.hypot(*matrix[0, :2]) * random.uniform(0.72, 0.95)
    corner, side = np.rint(centre - reach).astype(int), max(2, round(2 * reach))
    (left, top), (right, bottom) = low, high = corner.clip(0), np.minimum(corner + side, pixels.shape[1::-1])
    if (high <= low).any():
        return
    ramp = ((1 - _RADII) / random.uniform(0.08, 0.25)).clip(0, 1)
    opacity = cv2.resize(ramp, (side, side))[top - corner[1] :, left - corner[0] :][: bottom - top, : right - left]
    local = np.hstack([matrix[:, :2], matrix[:, 2:] - low[:, None]])
    face = warp(crop.image, local, right - left, bottom - top, extend_edges=True)
    pixels[top:bottom, left:right] = cv2.blendLinear(face, pixels[top:bottom, left:right], opacity, 1 - opacity)
