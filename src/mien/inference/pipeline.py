"""A picture to its faces: find them, take a second look at each, and blend the two answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from mien.errors import ModelError
from mien.faces import LOW_CONFIDENCE, Faces
from mien.imaging.boxes import sizes
from mien.imaging.face import FER_MARGIN, cut_face, head_angles, rolls_of, sharpness, whole_box
from mien.imaging.measures import BLURRED
from mien.inference.card import Blend, Calibration, Card, ReaderCard
from mien.inference.detections import Detections
from mien.inference.detector import Detector
from mien.inference.measuring import Window, measure_faces
from mien.inference.model import Model
from mien.inference.runtime import Graph
from mien.inference.verifier import Verifier
from mien.metrics.classification import softmax
from mien.modalities.base import Scene, picture_of, preview_of

# Without a reader, crops serve only to measure sharpness.
_PLAIN_SIDE = 48
# Degrees. A face reader understates a profile's yaw, and in a crop no detector corrects it.
_CROP_YAW_MARGIN = 2


class SecondLook(NamedTuple):
    """At N faces, each cut from the full picture."""

    inputs: list[np.ndarray]  # what the reader took, if there is one
    outputs: np.ndarray  # (N, K + F) its trained logits, then any features that its graph gives
    sharpness: np.ndarray  # infinite where the reader judges blur itself
    measures: dict[str, np.ndarray]  # by field of Faces
    flaws: dict[str, np.ndarray]  # that the reader found, by name


class Evidence(NamedTuple):
    """What is measured on N faces before calibration has a say. A stage with no opinion gives zeros."""

    detector: np.ndarray  # (N, K) log-probabilities, up to a constant for each face
    reader: np.ndarray
    size: np.ndarray  # (N,)
    sharpness: np.ndarray
    yaw: np.ndarray

    def probabilities(self, blend: Blend) -> np.ndarray:
        return softmax(blend.detector * self.detector + blend.reader * self.reader)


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

    def analyze(self, scene: Scene) -> Faces:
        return self.read(scene, self.find(scene))

    def find(self, scene: Scene, min_score: float | None = None) -> Detections:
        image, modality = picture_of(scene), self.model.modality
        graphs = self.model.start_loading(self.threads, self.device, crops=self.crops)
        if self.crops:
            box = whole_box(image)[None]
            negative = modality.is_negative(image)
            return Detections(box, np.ones(1), np.full((1, 5, 2), np.nan), np.zeros((1, 1)), np.array([negative]))
        assert self.card.detector
        verifier = None
        if card := self.card.verifier:
            # Below the threshold, a box needs the verifier's word to count as a face.
            card = structs.replace(card, sure_score=max(card.sure_score, self.score_threshold))
            verifier = Verifier(graphs["verifier"], card)
        detector = Detector(graphs["detector"], self.card.detector, verifier)
        min_score = min_score or self.score_threshold
        found = detector.find(image, min_score, self.min_face)
        if (best := found.scores.max(initial=0)) < modality.negative_below:
            other = detector.find(~image, min_score, self.min_face)
            if other.scores.max(initial=0) > best:
                return other._replace(negative=~other.negative)
        return found

    def read(self, scene: Scene, found: Detections) -> Faces:
        return self.measured(scene, self.read_picture(scene, found))

    def read_picture(self, scene: Scene, found: Detections, windows: Sequence[Window] = ()) -> Faces:
        look, calibration = self.second_look(scene, found, windows), self.card.calibration
        evidence, blend = self._evidence(found, look), calibration.crops if self.crops else calibration.photos
        probabilities = evidence.probabilities(blend)
        if self.crops and self.card.measures_points:
            evidence = evidence._replace(yaw=np.abs(evidence.yaw) + _CROP_YAW_MARGIN)
        return Faces.of(
            classes=self.card.classes,
            action_names=self.card.action_names,
            boxes=found.boxes,
            scores=found.scores,
            probabilities=probabilities,
            doubts=_doubts(evidence, look.flaws, probabilities.max(axis=1) <= blend.min_confidence, calibration),
            **look.measures,
        )

    def measured(self, scene: Scene, faces: Faces) -> Faces:
        """With what the scene holds of them beyond its picture, and without what its modality cannot show."""
        modality = self.model.modality
        measured: dict[str, Any] = modality.measure(scene, faces)
        measured |= {name: np.full_like(getattr(faces, name), np.nan) for name in modality.cannot_show}
        return replace(faces, **measured) if measured else faces

    def observe(self, scene: Scene, found: Detections) -> Evidence:
        return self._evidence(found, self.second_look(scene, found))

    def second_look(self, scene: Scene, found: Detections, windows: Sequence[Window] = ()) -> SecondLook:
        modality, reader = self.model.modality, self.card.reader
        if modality.is_flat or not (reader and len(found.boxes)) or reader.takes_views:
            return self._look(scene, found, windows)
        # All views give the expression. The rest is of the one view that boxes and points refer to.
        looks = [
            self._look(modality.face_picture(scene, box), found.select(np.array([face])))
            for face, box in enumerate(found.boxes)
        ]
        inputs, outputs = [each.inputs[0] for each in looks], np.vstack([each.outputs for each in looks])
        return self._look(preview_of(scene), found)._replace(inputs=inputs, outputs=outputs)

    def _look(self, scene: Scene, found: Detections, windows: Sequence[Window] = ()) -> SecondLook:
        reader, image = self.card.reader, ~picture_of(scene) if found.negative.any() else picture_of(scene)
        if reader and self.card.measures_points and len(found.boxes):
            crops, named, measures, flaws = measure_faces(
                self._reader_graph, reader, image, found, whole=self.crops, first=windows
            )
            outputs = self._both_ways(named, lambda face: crops[face][:, ::-1])
            return SecondLook(crops, outputs, np.full(len(crops), np.inf), measures, flaws)
        side, margin = (reader.side, reader.margin) if reader else (_PLAIN_SIDE, FER_MARGIN)
        rolls = rolls_of(found.landmarks).tolist()
        places = [(None if self.crops else box, roll) for box, roll in zip(found.boxes, rolls, strict=True)]
        crops = [cut_face(image, box, roll, side, margin) for box, roll in places]
        measures = dict(zip(("yaw", "roll"), head_angles(found.landmarks), strict=True), landmarks=found.landmarks)
        look = SecondLook([], np.empty((0, 0)), np.array([sharpness(crop) for crop in crops]), measures, {})
        if not (reader and crops):
            return look
        reader_input = self.model.modality.reader_input
        inputs = [reader_input(scene, crop, place, reader) for crop, place in zip(crops, places, strict=True)]
        outputs = self._both_ways(self._reader_graph.in_batches(inputs), lambda face: inputs[face][..., ::-1])
        return look._replace(inputs=inputs, outputs=outputs)

    @property
    def _reader_graph(self) -> Graph:
        return self.model.graph("reader", self.threads, self.device)

    def _evidence(self, found: Detections, look: SecondLook) -> Evidence:
        detector, reader = self.card.detector, self.card.reader
        first, second = np.zeros((2, len(found.boxes), len(self.card.classes)))
        if not self.crops and detector and detector.classes == self.card.classes:
            first[:] = -np.logaddexp(0, -found.logits)
        if reader and look.inputs:
            second[:] = logits_of(reader, look.outputs)
        return Evidence(first, second, sizes(found.boxes), look.sharpness, look.measures["yaw"])

    def _both_ways(self, named: dict[str, np.ndarray], mirrored: Callable[[int], np.ndarray]) -> np.ndarray:
        """The reader's outputs, averaged with those on the mirrored input where it is unsure."""
        reader = self.card.reader
        assert reader
        outputs, class_count, head = _side_by_side(named), named["logits"].shape[1], reader.head
        if class_count != len(reader.training.classes) or (head and len(head.weights[0]) != outputs.shape[1] + 1):
            raise ModelError(f"the card of the model {self.card.name} does not fit its reader's graph")
        if len(unsure := np.flatnonzero(softmax(named["logits"]).max(axis=1) < reader.mirror_below)):
            others = _side_by_side(self._reader_graph.in_batches(map(mirrored, unsure.tolist())))
            outputs[unsure] = (outputs[unsure] + others) / 2
        return outputs


def _side_by_side(outputs: dict[str, np.ndarray]) -> np.ndarray:
    return np.hstack([outputs[name] for name in ("logits", "features") if name in outputs])


def logits_of(reader: ReaderCard, outputs: np.ndarray) -> np.ndarray:
    if not reader.head:
        return outputs[:, : len(reader.classes)]
    weights = np.array(reader.head.weights)
    return outputs @ weights[:, :-1].T + weights[:, -1]


def _doubts(evidence: Evidence, flaws: dict[str, np.ndarray], unsure: np.ndarray, limits: Calibration) -> np.ndarray:
    reasons = {
        "small face": evidence.size < limits.min_size,
        **flaws,
        # A small face has no fine detail either; one reason is enough.
        BLURRED: flaws.get(BLURRED, evidence.sharpness < limits.min_sharpness) & (evidence.size >= limits.min_size),
        "turned away": np.abs(evidence.yaw) > limits.max_yaw,
        LOW_CONFIDENCE: unsure,
    }
    return np.array([", ".join(name for name in reasons if reasons[name][face]) for face in range(len(unsure))], str)
