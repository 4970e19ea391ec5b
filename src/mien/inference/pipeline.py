"""A picture to its faces: find them, take a second look at each, and fuse the two answers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mien.faces import Faces
from mien.imaging.boxes import sizes
from mien.imaging.face import FER_MARGIN, cut_face, cut_whole, head_angles, sharpness
from mien.imaging.thermal import filtered, is_black_hot
from mien.inference.card import Blend, Calibration, Card
from mien.inference.detector import Detections, Detector
from mien.inference.model import Model

SURELY_WHITE_HOT = 0.85  # a face's score
READER_BATCH = 32  # bounds memory in a crowd
# Without a reader, crops serve only to measure sharpness.
_PLAIN_SIDE = 48


class Evidence(NamedTuple):
    """What is measured on N faces before calibration has a say. A stage with no opinion gives zeros."""

    detector: np.ndarray  # (N, K) log-probabilities, up to a constant for each face
    reader: np.ndarray
    size: np.ndarray  # (N,)
    sharpness: np.ndarray
    yaw: np.ndarray
    roll: np.ndarray

    def probabilities(self, blend: Blend) -> np.ndarray:
        logits = blend.detector * self.detector + blend.reader * self.reader
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Pipeline:
    model: Model
    threads: int = 1
    device: str = "cpu"
    crops: bool = False  # each picture is one face already
    min_score: float | None = None  # by default the card's
    min_face: float | None = None

    @property
    def card(self) -> Card:
        return self.model.card

    @property
    def score_threshold(self) -> float:
        assert self.card.detector
        return self.card.detector.min_score if self.min_score is None else self.min_score

    def analyze(self, image: np.ndarray) -> Faces:
        return self.read(image, self.find(image))

    def find(self, image: np.ndarray, min_score: float | None = None) -> Detections:
        graph, *_ = self.model.start_loading(self.threads, self.device, crops=self.crops)
        thermal = self.card.modality == "thermal"
        if self.crops:
            box = np.array([[0.0, 0.0, image.shape[1], image.shape[0]]])
            negative = thermal and is_black_hot(image[..., 0])
            return Detections(box, np.ones(1), np.full((1, 5, 2), np.nan), np.zeros((1, 1)), np.array([negative]))
        assert self.card.detector
        detector, min_score = Detector(graph, self.card.detector), min_score or self.score_threshold
        found = detector.find(image, min_score, self.min_face)
        # A palette may run either way, and the thermal detector takes only warm things for faces.
        if thermal and (best := found.scores.max(initial=0)) < SURELY_WHITE_HOT:
            other = detector.find(~image, min_score, self.min_face)
            if other.scores.max(initial=0) > best:
                return other._replace(negative=~other.negative)
        return found

    def read(self, image: np.ndarray, found: Detections) -> Faces:
        evidence, calibration = self.observe(image, found), self.card.calibration
        blend = calibration.crops if self.crops else calibration.photos
        probabilities = evidence.probabilities(blend)
        return Faces.of(
            classes=self.card.classes,
            boxes=found.boxes,
            scores=found.scores,
            probabilities=probabilities,
            landmarks=found.landmarks,
            yaw=evidence.yaw,
            roll=evidence.roll,
            doubts=_doubts(evidence, probabilities.max(axis=1) <= blend.min_confidence, calibration),
        )

    def observe(self, image: np.ndarray, found: Detections) -> Evidence:
        detector, reader = self.card.detector, self.card.reader
        yaw, roll = head_angles(found.landmarks)
        side, margin = (reader.side, reader.margin) if reader else (_PLAIN_SIDE, FER_MARGIN)
        image = ~image if found.negative.any() else image
        crops = [
            cut_whole(image, side) if self.crops else cut_face(image, box, turn, side, margin)
            for box, turn in zip(found.boxes, np.nan_to_num(roll), strict=True)
        ]
        first_look, second_look = np.zeros((2, len(crops), len(self.card.classes)))
        if not self.crops and detector and detector.training.classes == self.card.classes:
            first_look[:] = -np.logaddexp(0, -found.logits)
        prepared = [filtered(crop, reader.filters or None) for crop in crops] if reader else crops
        for start in range(0, len(crops) if reader else 0, READER_BATCH):
            batch = slice(start, start + READER_BATCH)
            second_look[batch] = self.model.graph("reader", self.threads, self.device)(np.stack(prepared[batch]))[0]
        detail = np.array([sharpness(crop) for crop in crops])
        return Evidence(first_look, second_look, sizes(found.boxes), detail, yaw, roll)


def _doubts(evidence: Evidence, unsure: np.ndarray, limits: Calibration) -> np.ndarray:
    reasons = {
        "small face": evidence.size < limits.min_size,
        # A small face has no fine detail either; one reason is enough.
        "blurred": (evidence.sharpness < limits.min_sharpness) & (evidence.size >= limits.min_size),
        "turned away": np.abs(evidence.yaw) > limits.max_yaw,
        "low confidence": unsure,
    }
    return np.array([", ".join(name for name in reasons if reasons[name][face]) for face in range(len(unsure))], str)
