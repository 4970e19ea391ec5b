"""What a model answers on labelled data, through the pipeline that users run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mien.concurrency import Progress
from mien.datasets.samples import Sample
from mien.evaluation.labelling import is_crop, labelled_faces, scene_of
from mien.faces import Faces
from mien.imaging.boxes import sizes
from mien.inference.pipeline import Pipeline
from mien.metrics.detection import UNMATCHED, match_by_centre
from mien.modalities.inputs import map_samples

SCORE_FLOOR = 0.05  # average precision needs the doubtful boxes too


class Answered(NamedTuple):
    sample: Sample
    faces: Faces
    unit: int  # what the bootstrap draws: its subject or recording, or else itself

    @property
    def boxed(self) -> Sample | None:
        """The sample, if the data says where its faces are."""
        return self.sample if not self.sample.expression else None


class Cases(NamedTuple):
    """One for each of N labelled faces."""

    labels: np.ndarray  # (N,) among the model's classes
    probabilities: np.ndarray  # (N, K); zeros if the face was not found
    doubts: np.ndarray  # (N,) as in Faces
    boxes: np.ndarray  # (N, 4); NaN if neither given nor found
    units: np.ndarray
    samples: np.ndarray  # (N,) which one it is in

    @property
    def found(self) -> np.ndarray:
        return self.probabilities.sum(axis=1) > 0

    @property
    def sure(self) -> np.ndarray:
        return self.found & (self.doubts == "")

    @property
    def answers(self) -> np.ndarray:
        """K for a face that was not found."""
        return np.where(self.found, self.probabilities.argmax(axis=1), self.probabilities.shape[1])

    @property
    def right(self) -> np.ndarray:
        return self.answers == self.labels


def answer_all(pipeline: Pipeline, samples: Sequence[Sample], track: Progress) -> list[Answered]:
    model = pipeline.model

    def answer(sample: Sample) -> Faces:
        if is_crop(sample, model):
            return replace(pipeline, crops=True).analyze(scene_of(sample, model))
        if not model.card.detector:  # it is shown where the faces are
            given = labelled_faces(pipeline, sample)
            return pipeline.read(given.scene, given.found)
        faces = replace(pipeline, min_score=None if sample.expression else SCORE_FLOOR).analyze(sample.scene())
        if sample.is_partial:  # a box elsewhere may be a true face
            return faces[match_by_centre(faces.boxes, sample.boxes) != UNMATCHED]
        return faces

    units: dict[object, int] = {}
    pairs = zip(samples, map_samples(answer, samples, "Reading", track), strict=True)
    return [
        Answered(sample, faces, units.setdefault(sample.group if sample.has_group else number, len(units)))
        for number, (sample, faces) in enumerate(pairs)
    ]


def cases_of(answers: Sequence[Answered], classes: Sequence[str], min_score: float) -> Cases:
    """A picture's one label is of its largest face. A box's is of the face that a user would get there."""
    rows = []
    for number, answered in enumerate(answers):
        faces, wanted = answered.faces, list[tuple[str, int | None, np.ndarray]]()
        if photo := answered.boxed:
            faces = faces[faces.scores > min_score]
            box_of = {match: box for box, match in enumerate(match_by_centre(faces.boxes, photo.boxes))}
            wanted += [(label, box_of.get(face), photo.boxes[face]) for face, label in enumerate(photo.labels)]
        elif len(faces):
            wanted.append((answered.sample.label, largest := int(sizes(faces.boxes).argmax()), faces.boxes[largest]))
        else:
            wanted.append((answered.sample.label, None, np.full(4, np.nan)))
        for label, face, box in wanted:
            if label in classes:
                seen = (np.zeros(len(classes)), "") if face is None else (faces.probabilities[face], faces.doubts[face])
                rows.append((classes.index(label), *seen, box, answered.unit, number))
    if not rows:
        none = np.empty(0, int)
        return Cases(none, np.empty((0, len(classes))), none.astype(str), np.empty((0, 4)), none, none)
    return Cases(*map(np.array, zip(*rows, strict=True)))
