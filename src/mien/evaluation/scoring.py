"""Scoring a model on labelled data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mien.concurrency import Progress, untracked
from mien.datasets.samples import UNLABELLED, Sample, classes_of, in_memory, on_disk
from mien.errors import InputError
from mien.evaluation.answers import Answered, Cases, answer_all, cases_of
from mien.evaluation.labelling import is_crop
from mien.imaging.boxes import ious, sizes
from mien.inference.card import Score
from mien.inference.model import Model
from mien.inference.pipeline import Pipeline
from mien.metrics.classification import calibration_error, f1, kappa, mean_recall
from mien.metrics.detection import UNMATCHED, average_precision, match_by_centre, match_by_overlap, mean_of, median
from mien.metrics.intervals import Metric, share, with_intervals

FOUND_SIZE = 20  # `found` counts faces of this many pixels and more


@dataclass(frozen=True)
class Evaluation:
    model: Model
    data: str
    split: str
    answers: list[Answered]
    cases: Cases
    left_out: tuple[str, ...]  # classes that the model lacks
    note: str = ""  # what a reader of the scores should know

    @property
    def min_score(self) -> float:
        return _min_score(self.model)

    def scores(self, *, by_class: bool = True) -> list[Score]:
        """Without `by_class`, the few that a card holds."""
        card, cases, boxed = self.model.card, self.cases, [each for each in self.answers if each.boxed]
        metrics: dict[str, Metric] = {}
        if boxed and card.detector:
            metrics |= threshold_metrics(boxed, card.detector.min_score)
            metrics["right"] = mean_recall(cases.right, cases.labels, cases.units)
            precisions = {f"AP of {name}": _box_precision(boxed, name) for name in card.classes}
            metrics |= {"AP of any face": _box_precision(boxed, None), "mAP": mean_of(list(precisions.values()))}
            if any(each.boxed and each.boxed.is_partial for each in boxed):
                del metrics["precision"], metrics["AP of any face"]  # the data does not say what is no face
        else:
            precisions = {f"AP of {name}": _class_precision(cases, index) for index, name in enumerate(card.classes)}
        if by_class or not metrics:
            metrics |= _answer_metrics(cases, card.classes)
            if not (boxed or all(is_crop(each.sample, self.model) for each in self.answers)):
                metrics["with a face"] = share(cases.found, cases.units)
        if by_class:
            metrics["kappa"] = kappa(cases.labels, cases.answers, cases.units)
            metrics.setdefault("mAP", mean_of(list(precisions.values())))
            for index, name in enumerate(card.classes):
                said, truly = cases.answers == index, cases.labels == index
                metrics[f"precision of {name}"] = share(truly[said], cases.units[said])
                metrics[f"F1 of {name}"] = f1(said, truly, cases.units)
        return self.scored(metrics | (precisions if by_class or "mAP" in metrics else {}))

    def scored(self, metrics: Mapping[str, Metric]) -> list[Score]:
        present = {name: metric for name, metric in metrics.items() if metric.samples}
        if not present:
            return []
        intervals = with_intervals(list(present.values()), 1 + max(each.unit for each in self.answers))
        return [
            Score(
                data=self.data, split=self.split, metric=name, samples=metric.samples, value=value, low=low, high=high
            )
            for (name, metric), (value, low, high) in zip(present.items(), np.array(intervals).tolist(), strict=True)
        ]


def evaluate(
    model: Model, samples: Sequence[Sample], data: str, split: str, *, device: str = "cpu", track: Progress = untracked
) -> Evaluation:
    """Crops go to the reader, and photos through as much of the pipeline as the model has."""
    classes = model.card.classes
    unknown = tuple(name for name in classes_of(samples) if name not in classes)
    if unknown and len(unknown) == len(classes_of(samples)):
        raise InputError(f"{data} has classes that the model lacks: {', '.join(unknown)}; it has {', '.join(classes)}")
    # The order decides what the bootstrap draws.
    chosen = [each for each in in_memory(samples) + on_disk(samples) if each.expression in (None, UNLABELLED, *classes)]
    if not any(each.label != UNLABELLED or each.expression is None for each in chosen):
        raise InputError(f"{data} has nothing to score in its {split} split")
    answers = answer_all(Pipeline(model, device=device), chosen, track)
    cases = cases_of(answers, classes, _min_score(model))
    name = f"{data} (synthetic)" if in_memory(samples) and model.modality.renders_faces else data
    return Evaluation(model, name, split, answers, cases, unknown)


def threshold_metrics(answers: Sequence[Answered], min_score: float) -> dict[str, Metric]:
    """Of the boxes that a user would get."""
    found, true, overlaps = [], [], []  # (value, unit) pairs
    for answered in answers:
        photo, unit, boxes = answered.boxed, answered.unit, answered.faces.boxes[answered.faces.scores > min_score]
        if not photo:
            continue
        matches = match_by_centre(boxes, np.concatenate([photo.boxes, photo.crowds]))
        true += [(match != UNMATCHED, unit) for match in matches if match < len(photo.boxes)]
        box_of, overlap = {match: box for box, match in enumerate(matches)}, ious(boxes, photo.boxes)
        found += [(face in box_of, unit) for face in np.flatnonzero(sizes(photo.boxes) >= FOUND_SIZE)]
        if not photo.measures:  # whose box is only a square around the face
            overlaps += [(overlap[box_of[face], face], unit) for face in range(len(photo.boxes)) if face in box_of]
    return {"found": share(*_unzip(found)), "precision": share(*_unzip(true)), "iou": median(*_unzip(overlaps))}


def _min_score(model: Model) -> float:
    return model.card.detector.min_score if model.card.detector else 0


def _answer_metrics(cases: Cases, classes: Sequence[str]) -> dict[str, Metric]:
    """A face that was not found is a wrong answer."""
    right, labels, units, found = cases.right, cases.labels, cases.units, cases.found
    return {
        "accuracy": share(right, units),
        "mean recall": mean_recall(right, labels, units),
        "calibration error": calibration_error(right[found], cases.probabilities.max(axis=1)[found], units[found]),
        "not uncertain": share(cases.sure, units),
        "accuracy when not uncertain": share(right[cases.sure], units[cases.sure]),
        **{f"recall of {name}": share(right[labels == at], units[labels == at]) for at, name in enumerate(classes)},
    }


def _class_precision(cases: Cases, index: int) -> Metric:
    truly, found = cases.labels == index, cases.found
    return average_precision(
        truly[found].astype(float), cases.probabilities[found, index], cases.units[found], cases.units[truly]
    )


def _box_precision(answers: Sequence[Answered], name: str | None) -> Metric:
    """For one class, whose boxes on unlabelled faces count neither way, or for faces of any class."""
    outcomes, scores, units, truth_units = [], [], [], []
    for answered in answers:
        photo, faces = answered.boxed, answered.faces
        assert photo
        truths, ignored, score = photo.boxes, photo.crowds, faces.scores
        if name is not None:
            labels = np.array(photo.labels, str)
            unknown = (labels == UNLABELLED) | ~np.isin(labels, faces.classes)
            truths, ignored = truths[labels == name], np.concatenate([ignored, truths[unknown]])
            faces = faces[faces.expressions == name]
            score = faces.scores * faces.confidences
        outcomes.append(match_by_overlap(faces.boxes, score, truths, ignored))
        scores.append(score)
        units.append(np.full(len(faces), answered.unit))
        truth_units.append(np.full(len(truths), answered.unit))
    return average_precision(*(np.concatenate(parts) for parts in (outcomes, scores, units, truth_units)))


def _unzip(pairs: Sequence[tuple[float, int]]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([value for value, _ in pairs], float), np.array([unit for _, unit in pairs], int)
