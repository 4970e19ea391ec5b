"""Scores of a detector."""

from collections.abc import Sequence

import numpy as np

from mien.imaging.boxes import areas, centres, intersections, ious
from mien.metrics.intervals import Metric

UNMATCHED = -1
AP_IOU = 0.5


def match_by_centre(boxes: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """For each box the index of its face, nearest first. Each must hold the other's centre, however they are drawn."""

    def holds(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
        points = centres(inner)
        return np.all((outer[:, None, :2] <= points) & (points <= outer[:, None, 2:]), axis=2)

    pairs = np.argwhere(holds(boxes, truths) & holds(truths, boxes).T)
    ours, theirs = pairs.T  # indexed within the next line, these would take mypy twelve minutes
    distances = np.linalg.norm(centres(boxes[ours]) - centres(truths[theirs]), axis=1)
    matches = np.full(len(boxes), UNMATCHED)
    for box, truth in pairs[distances.argsort(kind="stable")]:
        if matches[box] == UNMATCHED and truth not in matches:
            matches[box] = truth
    return matches


def match_by_overlap(boxes: np.ndarray, scores: np.ndarray, truths: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    """COCO's rule. For each box: 1 if it finds a face, 0 if it is false, NaN if it lies on an ignored region."""
    on_ignored = (intersections(boxes, ignored) >= AP_IOU * areas(boxes)[:, None]).any(axis=1)
    outcomes, overlaps = np.where(on_ignored, np.nan, 0), ious(boxes, truths)
    for box in np.argsort(-scores, kind="stable"):
        if overlaps[box].max(initial=0) >= AP_IOU:
            outcomes[box] = 1
            overlaps[:, overlaps[box].argmax()] = 0
    return outcomes


def average_precision(outcomes: np.ndarray, scores: np.ndarray, units: np.ndarray, truth_units: np.ndarray) -> Metric:
    """The area under the envelope of precision over recall, at all points."""
    order = np.argsort(-scores, kind="stable")
    order = order[~np.isnan(outcomes[order])]
    hits, hit_units = outcomes[order], units[order]

    def measure(counts: np.ndarray) -> float:
        weights, faces = counts[hit_units], counts[truth_units].sum()
        precision = (weights * hits).cumsum() / np.maximum(weights.cumsum(), 1)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        return float((envelope * weights * hits).sum() / faces) if faces else np.nan

    return Metric(len(truth_units), measure)


def mean_of(metrics: Sequence[Metric]) -> Metric:
    """Over those that have samples."""
    present = [metric for metric in metrics if metric.samples]

    def measure(counts: np.ndarray) -> float:
        values = [value for metric in present if not np.isnan(value := metric.measure(counts))]
        return float(np.mean(values)) if values else np.nan

    return Metric(sum(metric.samples for metric in present), measure)


def median(values: np.ndarray, units: np.ndarray) -> Metric:
    def measure(counts: np.ndarray) -> float:
        drawn = values.repeat(counts[units].astype(int))
        return float(np.median(drawn)) if len(drawn) else np.nan

    return Metric(len(values), measure)
