"""All that an evaluation shows, as data for JSON and for the report."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from mien.datasets.samples import Sample
from mien.errors import UsageError
from mien.evaluation.measures import measure_metrics
from mien.evaluation.scoring import Evaluation
from mien.faces import LOW_CONFIDENCE
from mien.imaging.boxes import sizes
from mien.metrics.classification import confidence_bins, confusion, roc
from mien.metrics.intervals import share
from mien.modalities.base import FILE_OPTIONS
from mien.outputs.terminal import printable
from mien.summary.recording import reasons_in

SIZE_STEPS = (24, 48, 96, 192)  # pixels
MOST_GROUPS = 30  # of a column that nobody asked for
MISTAKES, ROC_POINTS = 24, 200


def diagnose(evaluation: Evaluation, by: Sequence[str] = (), skipped: Sequence[str] = ()) -> dict[str, Any]:
    """`by` names columns to score by, besides those with few values."""
    cases, classes = evaluation.cases, evaluation.model.card.classes
    confidences, present = cases.probabilities.max(axis=1), np.unique(cases.labels)
    bins = confidence_bins(confidences)
    return {
        "model": evaluation.model.label,
        "data": evaluation.data,
        "split": evaluation.split,
        "samples": len(evaluation.answers),
        "units": len({each.unit for each in evaluation.answers}),
        "left_out": evaluation.left_out,
        "skipped": list(map(printable, skipped)),
        "scores": evaluation.scores(),
        "measures": evaluation.scored(measure_metrics(evaluation.answers, evaluation.min_score)),
        "classes": classes,
        "confusion": {
            "columns": (*classes, "undetected"),
            "counts": confusion(cases.labels, cases.answers, len(classes) + 1)[:-1].tolist(),
        },
        "roc": {
            classes[at]: _roc(cases.labels == at, cases.probabilities[:, at]) for at in present if len(present) > 1
        },
        "reliability": [
            {
                "confidence": confidences[own].mean().item(),
                "accuracy": cases.right[own].mean().item(),
                "faces": own.sum().item(),
            }
            for own in (cases.found & (bins == each) for each in np.unique(bins[cases.found]))
        ],
        "by": {
            column: evaluation.scored(
                {name: share(cases.right[values == name], cases.units[values == name]) for name in names}
            )
            for column, (values, names) in _groups(evaluation, by).items()
        },
        "mistakes": mistakes_among(evaluation, ~cases.right, MISTAKES),
    }


def mistakes_among(evaluation: Evaluation, chosen: np.ndarray, most: int) -> list[dict[str, Any]]:
    """Of the chosen cases, those that the model was surest of."""
    surest = np.argsort(-evaluation.cases.probabilities.max(axis=1), kind="stable")
    return [_mistake(evaluation, case) for case in surest[chosen[surest]][:most]]


def check_columns(samples: Sequence[Sample], asked: Sequence[str]) -> None:
    columns = dict.fromkeys(name for photo in samples for name in photo.tags)
    if missing := [name for name in asked if name.casefold() not in columns]:
        raise UsageError(f"the data has no column {missing[0]!r}; it has {', '.join(columns) or 'none to score by'}")


def _roc(truly: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    false, true, area = roc(truly, scores)
    kept = np.unique(np.linspace(0, len(false) - 1, ROC_POINTS).astype(int))
    return {
        "auc": round(area, 4),
        "false_rate": false[kept].round(4).tolist(),
        "true_rate": true[kept].round(4).tolist(),
    }


def _groups(evaluation: Evaluation, asked: Sequence[str]) -> dict[str, tuple[np.ndarray, list[str]]]:
    """For each column, each case's value, and the values in order."""
    tags = [evaluation.answers[number].sample.tags for number in evaluation.cases.samples]
    columns, asked = dict.fromkeys(name for own in tags for name in own), [name.casefold() for name in asked]
    between = [f"{low} to {high - 1} px" for low, high in pairwise(SIZE_STEPS)]
    bands = [f"under {SIZE_STEPS[0]} px", *between, f"{SIZE_STEPS[-1]} px and more", "not found"]
    face_sizes = sizes(evaluation.cases.boxes)
    in_band = np.array(bands)[np.where(np.isnan(face_sizes), -1, np.digitize(face_sizes, SIZE_STEPS))]
    groups = {"face size": (in_band, [band for band in bands if band in in_band])} if len(in_band) else {}
    if (evaluation.cases.doubts != "").any():
        doubts = np.where(evaluation.cases.found, list(map(_kind_of_doubt, evaluation.cases.doubts)), "not found")
        groups["doubt"] = doubts, sorted(set(doubts.tolist()), key=lambda name: (name.startswith("not "), name))
    for column in columns:
        values = np.array([own.get(column, "") for own in tags])
        if column in asked or (column not in FILE_OPTIONS and 1 < len(set(values)) <= MOST_GROUPS):
            groups[column] = values, sorted(set(values.tolist()))
    return groups


def _kind_of_doubt(doubt: str) -> str:
    if doubt in ("", LOW_CONFIDENCE):
        return "uncertain" if doubt else "none"
    return f"not usable: {reasons_in(doubt)[0]}"


def _mistake(evaluation: Evaluation, case: int) -> dict[str, Any]:
    cases, names = evaluation.cases, (*evaluation.model.card.classes, "undetected")
    sample, box = evaluation.answers[cases.samples[case]].sample, cases.boxes[case]
    return {
        "sample": int(cases.samples[case]),
        "source": "" if sample.in_memory else printable(sample.name),
        "box": box.astype(float).round(1).tolist() if np.isfinite(box).all() else None,
        "label": names[cases.labels[case]],
        "answer": names[cases.answers[case]],
        "confidence": round(float(cases.probabilities[case].max()), 4),
    }
