"""Confidence intervals by the bootstrap."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

RESAMPLES = 1000


class Metric(NamedTuple):
    samples: int
    # From how often each unit (a photo, or a lone face) is counted, to a share; NaN if nothing is left to measure.
    measure: Callable[[np.ndarray], float]


def with_interval(metric: Metric, units: int) -> tuple[float, float, float]:
    """The value and its 95% interval, in percent. Whole units are drawn: a photo's faces are not independent."""
    random = np.random.default_rng(0)
    draws = [metric.measure(np.bincount(random.integers(units, size=units), minlength=units)) for _ in range(RESAMPLES)]
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return round(100 * metric.measure(np.ones(units)), 1), round(100 * float(low), 1), round(100 * float(high), 1)


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float((values * weights).sum() / weights.sum()) if weights.any() else np.nan


def share(hits: np.ndarray, units: np.ndarray) -> Metric:
    """The mean of `hits`, each of which belongs to one of the units."""
    return Metric(len(hits), lambda counts: weighted_mean(hits, counts[units]))
