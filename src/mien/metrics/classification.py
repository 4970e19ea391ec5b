"""Scores of a classifier."""

import numpy as np

from mien.metrics.intervals import Metric, weighted_mean

CALIBRATION_BINS = 15


def mean_recall(right: np.ndarray, labels: np.ndarray, units: np.ndarray) -> Metric:
    """The mean, over the classes that occur, of the share that is read correctly."""

    def measure(counts: np.ndarray) -> float:
        totals, hits = np.bincount(labels, counts[units]), np.bincount(labels, counts[units] * right)
        return weighted_mean(hits / np.maximum(totals, 1), totals > 0)

    return Metric(len(right), measure)


def calibration_error(right: np.ndarray, confidences: np.ndarray, units: np.ndarray) -> Metric:
    """How far confidence lies from accuracy, on average over equal bins of confidence."""
    bins = np.minimum((confidences * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)

    def measure(counts: np.ndarray) -> float:
        weights = counts[units]
        return float(np.abs(np.bincount(bins, weights * (right - confidences))).sum() / max(weights.sum(), 1))

    return Metric(len(right), measure)
