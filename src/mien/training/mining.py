"""What a trained model adds to training data: expressions for bare boxes, and things that it takes for faces."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mien.datasets.samples import UNLABELLED, LabelledPhoto
from mien.evaluation.labelling import DOUBTFUL_SCORE
from mien.imaging.boxes import areas, intersections, ious, sizes
from mien.inference.detector import Detector
from mien.inference.model import Model
from mien.inference.parallel import Progress, map_all
from mien.inference.pipeline import Pipeline

SMALLEST_DECOY = 24  # pixels; a smaller one is often a face that nobody labelled
MOST_OVERLAP = 0.1  # of a decoy's area, with a face or an ignored region
SAME_FACE_IOU = 0.5
SURE = 0.7
FAINT_SCORE, APART_IOU = 0.02, 0.2


def mine_decoys(photos: Sequence[LabelledPhoto], teacher: Model, track: Progress) -> list[LabelledPhoto]:
    """The photos with every box that the teacher's detector gives beside a face, however doubtful or small."""
    assert teacher.card.detector
    detector = Detector(teacher.graph("detector", 1, "cpu"), teacher.card.detector)

    def review(photo: LabelledPhoto) -> LabelledPhoto:
        boxes = detector.find(photo.read(), FAINT_SCORE).boxes
        apart = (ious(boxes, np.concatenate([photo.boxes, photo.crowds])) < APART_IOU).all(axis=1)
        return replace(photo, decoys=boxes[apart])

    return list(map_all(review, photos, "Mining", track))


def mine(photos: Sequence[LabelledPhoto], teacher: Model, track: Progress) -> list[LabelledPhoto]:
    """The photos with decoys, and with the teacher's answer on each unlabelled face where it is sure."""
    pipeline = Pipeline(teacher, min_score=DOUBTFUL_SCORE)

    def review(photo: LabelledPhoto) -> LabelledPhoto:
        faces = pipeline.analyze(photo.read())
        labels = list(photo.labels)
        for face, answer in zip(*np.nonzero(ious(photo.boxes, faces.boxes) > SAME_FACE_IOU), strict=True):
            if labels[face] == UNLABELLED and faces.confidences[answer] > SURE:
                labels[face] = faces.expressions[answer]
        known = np.concatenate([photo.boxes, photo.crowds])
        apart = (intersections(faces.boxes, known) < MOST_OVERLAP * areas(faces.boxes)[:, None]).all(axis=1)
        return replace(photo, labels=tuple(labels), decoys=faces.boxes[apart & (sizes(faces.boxes) >= SMALLEST_DECOY)])

    return list(map_all(review, photos, "Mining", track))
