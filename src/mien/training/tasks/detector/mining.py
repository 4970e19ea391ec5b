"""What a trained model adds to training data: expressions for bare boxes, and things that it takes for faces."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from mien.concurrency import Progress
from mien.datasets.samples import UNLABELLED, Sample
from mien.errors import UsageError
from mien.evaluation.labelling import DOUBTFUL_SCORE
from mien.imaging.boxes import areas, intersections, ious, sizes
from mien.inference.model import Model
from mien.inference.pipeline import Pipeline
from mien.modalities.inputs import map_samples
from mien.training.tasks.detector.labels import Taught
from mien.training.tasks.detector.pasting import LABEL_SHARE

SMALLEST_DECOY = 24  # pixels; a smaller one is often a face that nobody labelled
MOST_OVERLAP = 0.1  # of a decoy's area, with a face or an ignored region
SAME_FACE_IOU = 0.5
SMALLEST_READ = 22  # pixels; the expression of a smaller face is mostly a guess


def mine(photos: Sequence[Sample], model: Model, track: Progress) -> list[Sample]:
    """The photos with decoys, and with the model's probabilities on each face that it can read."""
    # A verifier would hide the very mistakes that the detector is to learn from.
    pipeline = Pipeline(model.with_card(verifier=None), min_score=DOUBTFUL_SCORE)

    def review(photo: Sample) -> Sample:
        faces = pipeline.analyze(photo.read())
        answers = np.array(photo.labels, str)[:, None] == np.array(faces.classes)
        answers, is_readable = answers.astype(float), faces.usable & (sizes(faces.boxes) >= SMALLEST_READ)
        for face, found in np.argwhere((ious(photo.boxes, faces.boxes) > SAME_FACE_IOU) & is_readable):
            if photo.labels[face] in (UNLABELLED, *faces.classes):
                shares = LABEL_SHARE * answers[face] + (1 - LABEL_SHARE) * faces.probabilities[found]
                answers[face] = shares / shares.sum()
        known = np.concatenate([photo.boxes, photo.crowds])
        apart = (intersections(faces.boxes, known) < MOST_OVERLAP * areas(faces.boxes)[:, None]).all(axis=1)
        given = {each.name: getattr(photo, each.name) for each in fields(Sample)}
        given["decoys"] = faces.boxes[apart & (sizes(faces.boxes) >= SMALLEST_DECOY)]
        return Taught(**given, answers=dict(zip(faces.classes, answers.T, strict=True)))

    return list(map_samples(review, photos, "Mining", track))


def model_to_mine(init: Model | None) -> Model:
    if not init:
        raise UsageError("this recipe learns from a model's mistakes; name that model with --init")
    return init
