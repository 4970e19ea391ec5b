"""What a training picture shows, and how that follows the picture when it is moved or cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mien.datasets.samples import Sample
from mien.imaging.boxes import areas, clip, move_boxes
from mien.imaging.face import MIRRORED_LANDMARKS

SMALLEST_FACE = 8  # smaller ones are ignored
LEAST_SEEN = 0.6  # of a face's area; one that shows less is ignored


@dataclass(frozen=True, kw_only=True)
class Taught(Sample):
    """A photo whose faces a model has read."""

    answers: dict[str, np.ndarray]  # for each class (N,) probabilities, which are all 0 for a face that was not read


class Labels(NamedTuple):
    boxes: np.ndarray  # (N, 4)
    answers: np.ndarray  # (N, K) shares of the classes, all 0 where the expression is not known
    landmarks: np.ndarray  # (N, 5, 2), NaN where unknown
    ignored: np.ndarray  # (M, 4) regions that are neither face nor background

    @staticmethod
    def of(photo: Sample, classes: Sequence[str]) -> Labels:
        """Without classes there is one column, as a network's class head has."""
        answers = np.zeros((len(photo.boxes), len(classes) or 1), np.float32)
        for column, name in enumerate(classes):
            is_named = [label == name for label in photo.labels]
            answers[:, column] = photo.answers.get(name, is_named) if isinstance(photo, Taught) else is_named
        return Labels(photo.boxes, answers, photo.landmarks, photo.crowds)

    @staticmethod
    def joined(parts: Sequence[Labels]) -> Labels:
        return Labels(*map(np.concatenate, zip(*parts, strict=True)))

    def seen_in(self, matrix: np.ndarray, width: int, height: int) -> Labels:
        """In the view that `view_matrix` describes."""
        count, moved = len(self.boxes), move_boxes(np.concatenate([self.boxes, self.ignored]), matrix)
        seen_areas = areas(seen := clip(moved, width, height))
        is_face = (seen_areas > LEAST_SEEN * areas(moved)) & (seen_areas >= SMALLEST_FACE**2)
        is_face[count:] = False
        landmarks = self.landmarks[kept := is_face[:count]] @ matrix[:, :2].T + matrix[:, 2]
        return Labels(seen[is_face], self.answers[kept], landmarks, seen[~is_face & (seen_areas > 0)])

    def ignoring(self, faces: np.ndarray) -> Labels:
        """`faces` is a mask."""
        ignored = np.concatenate([self.ignored, self.boxes[faces]])
        return Labels(self.boxes[~faces], self.answers[~faces], self.landmarks[~faces], ignored)

    def shifted(self, x: int, y: int) -> Labels:
        corner = np.array([x, y, x, y], np.float32)
        return Labels(self.boxes + corner, self.answers, self.landmarks + corner[:2], self.ignored + corner)

    def mirrored(self, width: int) -> Labels:
        boxes, ignored = (np.abs(each[:, [2, 1, 0, 3]] - [width, 0, width, 0]) for each in (self.boxes, self.ignored))
        return Labels(boxes, self.answers, self.landmarks[:, MIRRORED_LANDMARKS] * [-1, 1] + [width, 0], ignored)
