"""Scores of a classifier."""

import numpy as np

from mien.metrics.intervals import Metric, weighted_mean

CALIBRATION_BINS = 15
SURE_ACCURACY = 0.95  # of all answers above the threshold of doubt, unless a recipe says otherwise
FEWEST_FACES = 20  # to claim an accuracy


def mean_recall(right: np.ndarray, labels: np.ndarray, units: np.ndarray) -> Metric:
    """The mean, over the classes that occur, of the share that is read correctly."""

    def measure(counts: np.ndarray) -> float:
        totals, hits = np.bincount(labels, counts[units]), np.bincount(labels, counts[units] * right)
        return weighted_mean(hits / np.maximum(totals, 1), totals > 0)

    return Metric(len(right), measure)


def kappa(labels: np.ndarray, answers: np.ndarray, units: np.ndarray) -> Metric:
    """Cohen's: agreement beyond what chance would give. It says nothing of labels that are all of one class."""
    classes = 1 + max(labels.max(initial=0), answers.max(initial=0))

    def measure(counts: np.ndarray) -> float:
        shares = counts[units] / max(counts[units].sum(), 1)
        chance = np.bincount(labels, shares, classes) @ np.bincount(answers, shares, classes)
        return (
            float((shares @ (labels == answers) - chance) / (1 - chance))
            if shares.sum() > 0 and chance < 1 - 1e-9
            else np.nan
        )

    if len(np.unique(labels)) < 2:
        return Metric(0, measure)
    return Metric(len(labels), measure, is_share=measure(np.ones(1 + units.max())) >= 0)


def confidence_bins(confidences: np.ndarray) -> np.ndarray:
    return np.minimum((confidences * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)


def calibration_error(right: np.ndarray, confidences: np.ndarray, units: np.ndarray) -> Metric:
    """How far confidence lies from accuracy, on average over equal bins of confidence."""
    bins = confidence_bins(confidences)

    def measure(counts: np.ndarray) -> float:
        weights = counts[units]
        return float(np.abs(np.bincount(bins, weights * (right - confidences))).sum() / max(weights.sum(), 1))

    return Metric(len(right), measure)


def f1(said: np.ndarray, truly: np.ndarray, units: np.ndarray) -> Metric:
    """Of one class."""
    either = said | truly
    hits, halves, units = (said & truly)[either], (said[either] / 2 + truly[either] / 2), units[either]
    return Metric(int(truly.sum()), lambda counts: weighted_mean(hits / halves, counts[units] * halves))


def confidence_threshold(confidences: np.ndarray, right: np.ndarray, sure: float = SURE_ACCURACY) -> float:
    """The lowest confidence above which answers reach the accuracy `sure`; 1 if there is none. Never under a half."""
    order = np.argsort(-confidences, kind="stable")
    counts = np.arange(1, len(order) + 1)
    enough = np.flatnonzero((right[order].cumsum() >= sure * counts) & (counts >= FEWEST_FACES))
    return float(np.clip(round(float(confidences[order][enough[-1]]), 4), 0.5, 0.99)) if len(enough) else 1.0


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def confusion(labels: np.ndarray, answers: np.ndarray, classes: int) -> np.ndarray:
    """Counts, with a row for each label."""
    return np.bincount(labels * classes + answers, minlength=classes**2).reshape(classes, classes)


def precision_recall_f1(counts: np.ndarray) -> np.ndarray:
    """(K, 3) from a confusion matrix; 0 where there is nothing to divide by."""
    answered, labelled = counts.sum(axis=0), counts.sum(axis=1)
    return counts.diagonal()[:, None] / np.maximum(
        np.column_stack([answered, labelled, (answered + labelled) / 2]), 0.5
    )


def roc(is_positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The rates of false and of true positives at each threshold, and the area under them."""
    order = np.argsort(-scores)
    ends = np.diff(scores[order], append=-np.inf) < 0  # equal scores pass a threshold together
    false, true = (np.append(0, side[order].cumsum()[ends] / side.sum()) for side in (~is_positive, is_positive))
    return false, true, float(np.trapezoid(true, false))
