"""Scoring a model on labelled data, through the pipeline that users run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from mien.datasets.samples import UNLABELLED, LabelledPhoto, Samples, VotedFace
from mien.errors import InputError
from mien.faces import Faces
from mien.imaging.boxes import ious, sizes
from mien.inference.card import Score
from mien.inference.model import Model
from mien.inference.parallel import map_in_order
from mien.inference.pipeline import Pipeline
from mien.inference.runtime import usable_cores
from mien.media.photo import read_photo
from mien.metrics.classification import calibration_error, mean_recall
from mien.metrics.detection import UNMATCHED, average_precision, match_by_centre, match_by_overlap, median
from mien.metrics.intervals import Metric, share, with_interval

SCORE_FLOOR = 0.05  # average precision needs the doubtful boxes too
FOUND_SIZE = 20  # `found` counts faces of this many pixels and more

Item = TypeVar("Item")
Result = TypeVar("Result")
# Wraps an iterable, given its title and length, to show progress.
Tracker = Callable[[Iterable[Result], str, int], Iterable[Result]]


class Answered(NamedTuple):
    photo: LabelledPhoto
    faces: Faces


def untracked(results: Iterable[Result], title: str, total: int) -> Iterable[Result]:
    return results


def run_all(work: Callable[[Item], Result], items: Sequence[Item], title: str, track: Tracker[Result]) -> list[Result]:
    return list(track(map_in_order(work, items, usable_cores()), title, len(items)))


def evaluate(
    model: Model, samples: Samples, data: str, split: str, *, device: str = "cpu", track: Tracker = untracked
) -> list[Score]:
    """Score on one data set: lone faces as crops, and photos through as much of the pipeline as the model has."""
    if not (units := len(samples.faces or samples.photos)):
        raise InputError(f"{data} has nothing in its {split} split")
    crops = bool(samples.faces or (samples.photos[0].expression and not model.card.detector))
    pipeline, classes = Pipeline(model, device=device, crops=crops), model.card.classes
    if unknown := [name for name in samples.classes() if name not in classes]:
        raise InputError(f"{data} has classes that the model lacks: {', '.join(unknown)}; it has {', '.join(classes)}")
    if samples.faces or samples.photos[0].expression:
        metrics, units = _picture_metrics(pipeline, samples, track)
    else:
        answers = answer_photos(pipeline, samples.photos, track)
        assert model.card.detector
        metrics = threshold_metrics(answers, model.card.detector.min_score) | _ranking_metrics(answers, classes)
    scores = []
    for name, metric in metrics.items():
        if metric.samples:
            value, low, high = with_interval(metric, units)
            scores.append(
                Score(data=data, split=split, metric=name, samples=metric.samples, value=value, low=low, high=high)
            )
    return scores


def answer_photos(pipeline: Pipeline, photos: Sequence[LabelledPhoto], track: Tracker) -> list[Answered]:
    eager = replace(pipeline, min_score=SCORE_FLOOR)

    def answer(photo: LabelledPhoto) -> Answered:
        return Answered(photo, eager.analyze(photo.read()))

    return run_all(answer, photos, "Photos", track)


def _picture_metrics(pipeline: Pipeline, samples: Samples, track: Tracker) -> tuple[dict[str, Metric], int]:
    """For one label to each picture, which is of its largest face; no face is a wrong answer. Also gives the units."""

    def answer(item: VotedFace | LabelledPhoto) -> tuple[np.ndarray, bool]:
        faces = pipeline.analyze(read_photo(item.pixels) if isinstance(item, VotedFace) else item.read())
        if not len(faces):
            return np.zeros(len(faces.classes)), False
        largest = sizes(faces.boxes).argmax()
        return faces.probabilities[largest], not faces.uncertain[largest]

    items: Sequence[VotedFace | LabelledPhoto] = samples.faces or samples.photos
    probabilities, sure = map(np.array, zip(*run_all(answer, items, "Faces", track), strict=True))
    names = [face.label for face in samples.faces] or [photo.expression or "" for photo in samples.photos]
    labels, found = np.array([pipeline.card.classes.index(name) for name in names]), probabilities.sum(axis=1) > 0
    right, units = (probabilities.argmax(axis=1) == labels) & found, np.arange(len(items))
    if not samples.faces:  # a recording's frames are not independent
        units = np.unique([photo.group for photo in samples.photos], return_inverse=True)[1]
    metrics = {
        "accuracy": share(right, units),
        "mean recall": mean_recall(right, labels, units),
        "calibration error": calibration_error(right, probabilities.max(axis=1), units),
        "not uncertain": share(sure, units),
        "accuracy when not uncertain": share(right[sure], units[sure]),
        **{
            f"recall of {name}": share(right[labels == index], units[labels == index])
            for index, name in enumerate(pipeline.card.classes)
        },
    }
    return metrics | ({} if pipeline.crops else {"with a face": share(found, units)}), int(units.max()) + 1


def threshold_metrics(answers: Sequence[Answered], min_score: float) -> dict[str, Metric]:
    """Of the boxes that a user would get."""
    found, true, overlaps, right, labels = [], [], [], [], []  # (value, unit) pairs, and labels beside `right`
    for unit, (photo, faces) in enumerate(answers):
        faces = faces[faces.scores > min_score]
        matches = match_by_centre(faces.boxes, np.concatenate([photo.boxes, photo.crowds]))
        true += [(match != UNMATCHED, unit) for match in matches if match < len(photo.boxes)]
        box_of, expressions = {match: box for box, match in enumerate(matches)}, faces.expressions
        overlap = ious(faces.boxes, photo.boxes)
        for face, (size, label) in enumerate(zip(sizes(photo.boxes), photo.labels, strict=True)):
            box = box_of.get(face)
            if size >= FOUND_SIZE:
                found.append((box is not None, unit))
            if box is not None:
                overlaps.append((overlap[box, face], unit))
            if label != UNLABELLED:
                right.append((box is not None and expressions[box] == label, unit))
                labels.append(label)
    hits, units = _unzip(right)
    return {
        "found": share(*_unzip(found)),
        "precision": share(*_unzip(true)),
        "iou": median(*_unzip(overlaps)),
        "right": mean_recall(hits, np.unique(labels, return_inverse=True)[1], units),
    }


def _ranking_metrics(answers: Sequence[Answered], classes: Sequence[str]) -> dict[str, Metric]:
    by_class = {f"AP of {name}": _average_precision(answers, name) for name in classes}
    present = [metric for metric in by_class.values() if metric.samples]

    def mean(counts: np.ndarray) -> float:
        values = [value for metric in present if not np.isnan(value := metric.measure(counts))]
        return float(np.mean(values)) if values else np.nan

    labelled = sum(metric.samples for metric in present)
    return {"AP of any face": _average_precision(answers, None), "mAP": Metric(labelled, mean), **by_class}


def _average_precision(answers: Sequence[Answered], name: str | None) -> Metric:
    """For one class, whose boxes on unlabelled faces count neither way, or for faces as such."""
    outcomes, scores, units, truth_units = [], [], [], []
    for unit, (photo, faces) in enumerate(answers):
        truths, ignored, score = photo.boxes, photo.crowds, faces.scores
        if name is not None:
            labels = np.array(photo.labels, str)
            truths, ignored = truths[labels == name], np.concatenate([ignored, truths[labels == UNLABELLED]])
            faces = faces[np.array(faces.expressions, str) == name]
            score = faces.scores * faces.confidences
        outcomes.append(match_by_overlap(faces.boxes, score, truths, ignored))
        scores.append(score)
        units.append(np.full(len(faces), unit))
        truth_units.append(np.full(len(truths), unit))
    return average_precision(*(np.concatenate(parts) for parts in (outcomes, scores, units, truth_units)))


def _unzip(pairs: Sequence[tuple[float, int]]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([value for value, _ in pairs], float), np.array([unit for _, unit in pairs], int)
