"""A picture to its faces: find them, take a second look at each, and fuse the two answers."""

from typing import NamedTuple

import numpy as np

from mien.faces import NO_TRACK, Faces
from mien.imaging.boxes import sizes
from mien.imaging.face import FER_MARGIN, cut_face, cut_whole, head_angles, sharpness
from mien.inference.card import Blend, Calibration
from mien.inference.detector import Detections, Detector
from mien.inference.model import Model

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

    def probabilities(self, blend: Blend) -> np.ndarray:
        logits = blend.detector * self.detector + blend.reader * self.reader
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


class Pipeline:
    def __init__(self, model: Model, threads: int = 1, device: str = "cpu") -> None:
        self.model, self.card, self.threads, self.device = model, model.card, threads, device

    def analyze(
        self, image: np.ndarray, *, crop: bool = False, min_score: float | None = None, min_face: float | None = None
    ) -> Faces:
        found, evidence = self.observe_crop(image) if crop else self.observe(image, min_score, min_face)
        calibration = self.card.calibration
        blend = calibration.crops if crop else calibration.photos
        probabilities = evidence.probabilities(blend)
        return Faces(
            classes=self.card.classes,
            boxes=found.boxes,
            scores=found.scores,
            probabilities=probabilities,
            landmarks=found.landmarks,
            yaw=evidence.yaw,
            roll=head_angles(found.landmarks)[1],
            doubts=_doubts(evidence, probabilities.max(axis=1) <= blend.min_confidence, calibration),
            tracks=np.full(len(found.boxes), NO_TRACK),
        )

    def observe(
        self, image: np.ndarray, min_score: float | None = None, min_face: float | None = None
    ) -> tuple[Detections, Evidence]:
        graph, *_ = self.model.start_loading(self.threads, self.device, crops=False)
        assert self.card.detector
        detector, reader = Detector(graph, self.card.detector), self.card.reader
        found = detector.find(image, detector.card.min_score if min_score is None else min_score, min_face)
        yaw, roll = head_angles(found.landmarks)
        side, margin = (reader.side, reader.margin) if reader else (_PLAIN_SIDE, FER_MARGIN)
        crops = [cut_face(image, *face, side, margin) for face in zip(found.boxes, np.nan_to_num(roll), strict=True)]
        knows_classes = detector.card.training.classes == self.card.classes
        return found, self._evidence(
            crops, found.boxes, yaw, -np.logaddexp(0, -found.logits) if knows_classes else None
        )

    def observe_crop(self, image: np.ndarray) -> tuple[Detections, Evidence]:
        self.model.start_loading(self.threads, self.device, crops=True)
        assert self.card.reader
        box = np.array([[0.0, 0.0, image.shape[1], image.shape[0]]])
        evidence = self._evidence([cut_whole(image, self.card.reader.side)], box, np.full(1, np.nan), None)
        return Detections(box, np.ones(1), np.full((1, 5, 2), np.nan), evidence.detector), evidence

    def _evidence(
        self, crops: list[np.ndarray], boxes: np.ndarray, yaw: np.ndarray, first_look: np.ndarray | None
    ) -> Evidence:
        silence = np.zeros((len(crops), len(self.card.classes)))
        second_look = silence.copy()
        for start in range(0, len(crops) if self.card.reader else 0, READER_BATCH):
            batch = slice(start, start + READER_BATCH)
            second_look[batch] = self.model.graph("reader", self.threads, self.device)(np.stack(crops[batch]))[0]
        detail = np.array([sharpness(crop) for crop in crops])
        return Evidence(silence if first_look is None else first_look, second_look, sizes(boxes), detail, yaw)


def _doubts(evidence: Evidence, unsure: np.ndarray, limits: Calibration) -> np.ndarray:
    reasons = {
        "small face": evidence.size < limits.min_size,
        # A small face has no fine detail either; one reason is enough.
        "blurred": (evidence.sharpness < limits.min_sharpness) & (evidence.size >= limits.min_size),
        "turned away": np.abs(evidence.yaw) > limits.max_yaw,
        "low confidence": unsure,
    }
    return np.array([", ".join(name for name in reasons if reasons[name][face]) for face in range(len(unsure))], str)
