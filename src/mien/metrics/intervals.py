"""Confidence intervals, most of them by the bootstrap."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

RESAMPLES = 1000


class Metric(NamedTuple):
    samples: int
    # From how often each unit (a subject, a photo or a lone face) is counted, to a share; NaN if none is left.
    measure: Callable[[np.ndarray], float]
    units: int = 0  # that its samples belong to, if it is a plain share
    is_share: bool = True  # or else it may lie outside 0 to 1


def with_intervals(metrics: Sequence[Metric], units: int) -> list[tuple[float, float, float]]:
    """Each value and its 95% interval, in percent. Whole units are drawn: a person's faces are not independent."""
    random, results = np.random.default_rng(0), []
    resamples = range(RESAMPLES if units < 20_000 else RESAMPLES // 5)
    counts = (np.bincount(random.integers(units, size=units), minlength=units) for _ in resamples)
    draws = np.array([[metric.measure(drawn) for metric in metrics] for drawn in counts]).reshape(len(resamples), -1)
    for metric, values in zip(metrics, draws.T, strict=True):
        value, (low, high) = metric.measure(np.ones(units)), map(float, np.nanpercentile(values, [2.5, 97.5]))
        if high - low < 1e-9 and metric.is_share:  # one unit, or none wrong: resampling shows no spread
            low, high = _wilson(value, metric.units or min(units, metric.samples))
        elif metric.units:  # a few units can agree by chance, but never tell more than their samples would
            floor = _wilson(value, metric.samples)
            low, high = min(low, floor[0]), max(high, floor[1])
        low, high = min(low, value), max(high, value)  # resampling only ever raises a calibration error
        results.append((round(100 * value, 1), round(100 * low, 1), round(100 * high, 1)))
    return results


def with_interval(metric: Metric, units: int) -> tuple[float, float, float]:
    return with_intervals([metric], units)[0]


@cache
def student_t(degrees: int) -> float:
    """How many standard errors a mean's 95% interval reaches to either side."""
    # With t = sqrt(degrees) * tan(angle), the angle's density is a power of its cosine.
    angles = np.linspace(0, math.pi / 2, 20_001)
    areas = np.append(0, (np.cos((angles[1:] + angles[:-1]) / 2) ** (degrees - 1)).cumsum())
    return math.sqrt(degrees) * math.tan(np.interp(0.95 * areas[-1], areas, angles))


def _wilson(value: float, count: int) -> tuple[float, float]:
    pull = 1.96**2 / count
    middle, reach = value + pull / 2, math.sqrt(pull * value * (1 - value) + pull**2 / 4)
    return max(0.0, (middle - reach) / (1 + pull)), (middle + reach) / (1 + pull)


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float((values * weights).sum() / weights.sum()) if weights.any() else np.nan


def share(hits: np.ndarray, units: np.ndarray) -> Metric:
    """The mean of `hits`, each of which belongs to one of the units."""
    return Metric(len(hits), lambda counts: weighted_mean(hits, counts[units]), len(np.unique(units)))
