"""What a trained model adds to training data: boxes, expressions for bare boxes, and things that it takes for faces."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mien.datasets.samples import UNLABELLED, LabelledPhoto
from mien.evaluation import Tracker, run_all
from mien.imaging.boxes import areas, intersections, ious, sizes
from mien.inference.model import Model
from mien.inference.pipeline import Pipeline

DECOY_SCORE = 0.12
SMALLEST_DECOY = 24  # pixels; a smaller one is often a face that nobody labelled
MOST_OVERLAP = 0.1  # of a decoy's area, with a face or an ignored region
SAME_FACE_IOU = 0.5
SURE = 0.7


def find_boxes(photos: Sequence[LabelledPhoto], teacher: Model, track: Tracker) -> list[LabelledPhoto]:
    """Model-labelled boxes for photos that have only an expression, which goes to the largest face.

    A doubtful box is neither face nor background. A photo is left out if its largest box is doubtful.
    """
    pipeline = Pipeline(teacher, min_score=DECOY_SCORE)
    sure_score = Pipeline(teacher).score_threshold

    def review(photo: LabelledPhoto) -> LabelledPhoto | None:
        if photo.expression is None:
            return photo
        found = pipeline.find(photo.read())
        found = found.select(np.argsort(-sizes(found.boxes) * found.scores))
        if not (sure := found.scores > sure_score)[:1].any():
            return None
        boxes, labels = found.boxes[sure], (photo.expression, *[UNLABELLED] * (sure.sum() - 1))
        return replace(photo, boxes=boxes, labels=labels, landmarks=found.landmarks[sure], crowds=found.boxes[~sure])

    if all(photo.expression is None for photo in photos):
        return list(photos)
    return list(filter(None, run_all(review, photos, "Boxes", track)))


def mine(photos: Sequence[LabelledPhoto], teacher: Model, track: Tracker) -> list[LabelledPhoto]:
    """The photos with decoys, and with the teacher's answer on each unlabelled face where it is sure."""
    pipeline = Pipeline(teacher, min_score=DECOY_SCORE)

    def review(photo: LabelledPhoto) -> LabelledPhoto:
        faces = pipeline.analyze(photo.read())
        labels = list(photo.labels)
        for face, answer in zip(*np.nonzero(ious(photo.boxes, faces.boxes) > SAME_FACE_IOU), strict=True):
            if labels[face] == UNLABELLED and faces.confidences[answer] > SURE:
                labels[face] = faces.expressions[answer]
        known = np.concatenate([photo.boxes, photo.crowds])
        apart = (intersections(faces.boxes, known) < MOST_OVERLAP * areas(faces.boxes)[:, None]).all(axis=1)
        return replace(photo, labels=tuple(labels), decoys=faces.boxes[apart & (sizes(faces.boxes) >= SMALLEST_DECOY)])

    return run_all(review, photos, "Mining", track)
