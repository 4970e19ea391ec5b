"""Few-shot adaptation: a new linear head on what a reader already computes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace as replace_field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from mien.concurrency import Progress
from mien.datasets.layouts import Dataset
from mien.datasets.samples import Sample, check_classes, classes_of, in_memory
from mien.datasets.sources import fingerprint
from mien.datasets.splits import folds
from mien.errors import InputError, ModelError
from mien.evaluation.labelling import find_boxes, labelled_faces
from mien.inference.card import FORMAT, Blend, Head, Score
from mien.inference.model import Model
from mien.inference.pipeline import Pipeline, logits_of
from mien.metrics.classification import confidence_threshold, softmax
from mien.metrics.intervals import share, with_interval
from mien.modalities.inputs import map_samples

MOST_FACES = 2000
FOLDS = 5
# In logits: how far the features, and a class's bias, may be expected to move an answer from the old one.
REACH, BIAS_REACH = 3.0, 5.0
STEPS = 300


class Shots(NamedTuple):
    outputs: np.ndarray  # (N, D) of the reader
    labels: list[str]
    groups: list[str]


def adapt(model: Model, dataset: Dataset, data: str, name: str) -> Model:
    """With the data's classes. Its scores and confidence come from cross-validation that parts no subject or copy."""
    if not (reader := model.card.reader):
        raise ModelError(f"the model {model.card.name} has no reader to adapt")
    if len(chosen := _fewer_frames(samples := dataset.without_test)) > MOST_FACES:
        raise InputError(f"{data} has {len(samples):,} pictures; past {MOST_FACES:,}, use mien train finetune")
    if len(chosen) < len(samples):
        dataset.screening.say(f"Taking {len(chosen):,} of the {len(samples):,} pictures; finetune would take all.")
    linked, readable = dataset.screening.linked_groups(chosen), dataset.screening.readable(chosen)
    check_classes(named := classes_of(readable))
    shots = _shots(model, readable, linked, dataset.screening.track)
    classes = tuple(each for each in named if each in shots.labels)
    if missing := [each for each in named if each not in classes and not in_memory(samples)]:
        raise InputError(f"no face of the class {missing[0]} was found; if each picture is one face, pass --crops")
    if len(classes) < 2:
        raise InputError(f"adapting needs faces of two classes or more, and {data} has {len(classes)}")
    labels, prior = np.array([classes.index(each) for each in shots.labels]), _prior(model, classes, shots.outputs)
    fold_of = folds(shots.groups, FOLDS)
    in_fold, held_out = np.array([fold_of[group] for group in shots.groups]), np.zeros((len(labels), len(classes)))
    for fold in np.unique(in_fold) if len(fold_of) > 1 else ():
        weights = fit_head(shots.outputs[in_fold != fold], labels[in_fold != fold], prior)
        held_out[in_fold == fold] = _with_ones(shots.outputs[in_fold == fold]) @ weights.T
    blend, scores = _calibrated(held_out, labels, shots.groups, data) if len(fold_of) > 1 else (Blend(reader=1), ())
    head = Head(
        classes=classes,
        data=(data,),
        samples=len(labels),
        fingerprint=fingerprint(samples),
        weights=tuple(map(tuple, fit_head(shots.outputs, labels, prior).round(6).tolist())),
    )
    adapted = model.with_card(
        format=FORMAT,
        name=name,
        classes=classes,
        reader=replace(reader, head=head),
        calibration=replace(model.card.calibration, photos=blend, crops=blend),
        scores=scores,
        note=None,
    )
    return replace_field(adapted, is_default=False)


def fit_head(outputs: np.ndarray, labels: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """(K, D + 1): the prior, plus logistic regression on what it leaves. Classes weigh the same."""
    centred = outputs - (middle := outputs.mean(axis=0))
    # In the span of the faces' outputs, which is far smaller than the outputs are wide.
    left, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    scale = np.sqrt(np.square(lengths).sum() / len(outputs)) + 1e-9
    inputs = np.column_stack([REACH * left * lengths / scale, np.full(len(outputs), BIAS_REACH)])
    counts, targets = np.bincount(labels, minlength=len(prior)), np.eye(len(prior))[labels]
    shares = (len(labels) / np.count_nonzero(counts) / counts[labels])[:, None]
    prior_logits, learnt = _with_ones(outputs) @ prior.T, np.zeros((inputs.shape[1], len(prior)))
    # Half of this bounds the loss's curvature, so these steps never overshoot (Böhning 1992).
    step = np.linalg.inv((inputs * shares).T @ inputs / 2 + np.eye(inputs.shape[1]))
    for _ in range(STEPS):
        learnt -= step @ (inputs.T @ (shares * (softmax(prior_logits + inputs @ learnt) - targets)) + learnt)
    weights = (REACH / scale * axes.T @ learnt[:-1]).T
    return prior + np.column_stack([weights, BIAS_REACH * learnt[-1] - weights @ middle])


def _fewer_frames(samples: list[Sample]) -> list[Sample]:
    """If there are too many, an even choice among each class's frames of video."""
    frames = Counter(each.label for each in samples if each.time_s is not None)
    if len(samples) <= MOST_FACES or not frames:
        return samples
    room, seen, kept = max(1, (MOST_FACES - len(samples) + frames.total()) // len(frames)), Counter[str](), []
    for each in samples:
        seen[each.label] += each.time_s is not None
        if each.time_s is None or seen[each.label] * room % frames[each.label] < room:
            kept.append(each)
    return kept


def _shots(model: Model, samples: Sequence[Sample], linked: Mapping[str, str], track: Progress) -> Shots:
    pipeline = Pipeline(model)
    chosen = find_boxes(samples, model, track, reframe=True) if model.card.detector else samples

    def read(sample: Sample) -> list[tuple[np.ndarray, str]]:
        own, scene, found, labels = labelled_faces(pipeline, sample)
        outputs: np.ndarray = own.second_look(scene, found).outputs
        return list(zip(outputs, labels, strict=True))

    groups = [
        str(number) if each.in_memory else linked.get(each.group, each.group) for number, each in enumerate(chosen)
    ]
    pairs = zip(map_samples(read, chosen, "Faces", track), groups, strict=True)
    shots = [(*shot, group) for own, group in pairs for shot in own]
    return Shots(np.array([shot[0] for shot in shots], float), [shot[1] for shot in shots], [shot[2] for shot in shots])


def _prior(model: Model, classes: Sequence[str], outputs: np.ndarray) -> np.ndarray:
    """The model's own head for the classes that it knows. A new class starts as their mean, or else as nothing."""
    reader, width = model.card.reader, outputs.shape[1]
    assert reader
    bias = logits_of(reader, np.zeros((1, width)))
    own = np.vstack([logits_of(reader, np.eye(width)) - bias, bias]).T * model.card.calibration.crops.reader
    known = {name: own[reader.classes.index(name)] for name in classes if name in reader.classes}
    neutral = np.mean(list(known.values()), axis=0) if known else np.zeros(width + 1)
    return np.array([known.get(name, neutral) for name in classes])


def _calibrated(
    logits: np.ndarray, labels: np.ndarray, groups: Sequence[str], data: str
) -> tuple[Blend, tuple[Score, ...]]:
    def loss(weight: float) -> float:
        # A weak prior, so that a few faces that are all right do not make the model certain.
        return np.log(weight) ** 2 - np.log(softmax(weight * logits)[np.arange(len(labels)), labels] + 1e-12).sum()

    weight = round(float(min(np.geomspace(0.05, 5, 60), key=loss)), 4)
    right, units = logits.argmax(axis=1) == labels, np.unique(groups, return_inverse=True)[1]
    value, low, high = with_interval(share(right, units), int(units.max()) + 1)
    score = Score(
        data=data, split="cross-validated", metric="accuracy", samples=len(labels), value=value, low=low, high=high
    )
    threshold = confidence_threshold(softmax(weight * logits).max(axis=1), right)
    return Blend(reader=weight, min_confidence=threshold), (score,)


def _with_ones(outputs: np.ndarray) -> np.ndarray:
    return np.column_stack([outputs, np.ones(len(outputs))])
