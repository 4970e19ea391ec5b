"""A study's figures, as SVG that a paper can take: on white, with text that stays text."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mien.metrics.intervals import student_t
from mien.summary.pages import clock, page_of
from mien.summary.study.signals import BLINKS, ratio
from mien.summary.study.sittings import Sitting
from mien.summary.study.study import Study

# Okabe and Ito's, which stay apart for colour-blind readers. Beyond them, dashes tell lines apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_DASHES = ("none", "7 3", "2 3", "9 3 2 3")
_LEAST_RANGES = {"log-odds": 2, "0 to 1": 0.2, "degrees": 5, "-1 to 1": 0.2, "°C": 0.5, "per minute": 10}
_LETTER = 6.8  # a letter's usual width in the legend


class Band(NamedTuple):
    """One condition's mean over people in each bin, and half of its 95% interval; NaN where there are too few."""

    means: np.ndarray
    margins: np.ndarray
    people: int


class Scale(NamedTuple):
    low: float
    high: float
    start: float  # where `low` is drawn
    end: float

    def __call__(self, values: Any) -> Any:
        return self.start + (values - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self, most: int, steps: Sequence[float] = ()) -> list[float]:
        least = (self.high - self.low) / most
        round_steps = (each * 10 ** math.floor(math.log10(least)) for each in (1, 2, 5, 10))
        step = next(each for each in (*steps, *round_steps) if each >= least * (1 - 1e-9))
        counts = range(math.ceil(self.low / step - 1e-6), math.floor(self.high / step + 1e-6) + 1)
        # One tick alone gives no scale.
        return [round(count * step, 9) for count in counts] if len(counts) > 1 else self.ticks(most + 1, steps)


def unit_of_measure(measure: str) -> str:
    units = {"yaw": "degrees", "pitch": "degrees", "roll": "degrees", BLINKS: "per minute"}
    units |= {"gaze_x": "-1 to 1", "gaze_y": "-1 to 1"}
    if measure.endswith("_celsius"):
        return "°C"
    return units.get(measure) or ("0 to 1" if measure.removeprefix("au").isdigit() else "log-odds")


def bands_of(study: Study, measure: str, *, change: bool) -> dict[str, Band]:
    """A person counts once, however many frames, events and videos they have."""
    bands = {}
    for condition in study.conditions:
        people = dict[str, np.ndarray]()
        for sitting in study.sittings:
            if measure in sitting.measures and (curve := sitting.curves.get(condition)):
                totals = people.setdefault(sitting.name, np.zeros((2, len(study.edges) - 1)))
                own = np.array(curve[2:] if change else curve[:2])[..., sitting.measures.index(measure)]
                totals[:, : own.shape[1]] += own
        values = np.array([ratio(*totals) for totals in people.values() if totals[1].any()])
        if len(values):
            counts = (~np.isnan(values)).sum(axis=0)
            means = ratio(np.nansum(values, axis=0), counts)
            errors = np.sqrt(ratio(np.nansum((values - means) ** 2, axis=0), counts * (counts - 1)))
            bands[condition] = Band(means, errors * [student_t(max(1, each - 1)) for each in counts], len(values))
    return bands


class Figures:
    def __init__(self, study: Study) -> None:
        self.study, self._draw = study, page_of("summary/study/figures.svg").module
        self._styles = {
            name: {"colour": _COLOURS[at % len(_COLOURS)], "dashes": _DASHES[at // len(_COLOURS) % len(_DASHES)]}
            for at, name in enumerate(study.conditions)
        }

    def conditions(self, measure: str) -> str:
        """Each condition's change over time, or its mean if nobody has a baseline."""
        changes = bands_of(self.study, measure, change=True)
        bands, edges = changes or bands_of(self.study, measure, change=False), self.study.edges
        legend, top = self._legend({name: f"{name} (n = {band.people})" for name, band in bands.items()}, 64, 510)
        reached = [band.means + side * np.nan_to_num(band.margins) for band in bands.values() for side in (-1, 1)]
        across = Scale(edges[0], edges[-1], 64, 504)
        up = _scale_for(np.ravel([*reached, np.zeros(len(edges) - 1)] if changes else reached), measure, top + 220, top)
        xs, lines = across((edges[:-1] + edges[1:]) / 2), []
        for name, (means, margins, _) in bands.items():
            outlines = [
                _points(
                    np.append(xs[run], xs[run][::-1]),
                    up(np.append((means + margins)[run], (means - margins)[run][::-1])),
                )
                for run in _runs(margins)
            ]
            lines.append({**self._styles[name], "line": _line(xs, up(means)), "band": "".join(outlines)})
        label = f"{'Change in ' * bool(changes)}{measure} ({unit_of_measure(measure)})"
        return self._draw.conditions(measure, label, legend, across, up, lines)  # type: ignore[attr-defined]

    def person(self, sitting: Sitting, measures: Sequence[str]) -> str:
        """A lane for each measure, over the whole video, with the events shaded."""
        start, end = sitting.extent
        across, shades = Scale(start, max(end, start + 1e-3), 150, 1030), dict[str, list[tuple[float, float]]]()
        for (_, event), span in zip(sitting.events, across(sitting.spans).clip(150, 1030).tolist(), strict=True):
            shades.setdefault(event.condition, []).append((span[0], max(span[1] - span[0], 0.5)))
        legend, top = self._legend({name: name for name in sorted(shades)}, 150, 1030)
        slots, lanes = np.linspace(150, 1030, 2 * len(sitting.overview) + 1)[1::2], []
        for number, measure in enumerate(measures):
            values = sitting.overview[:, sitting.measures.index(measure)].astype(float)
            up = _scale_for(values, measure, top + 64 * number + 54, top + 64 * number)
            lanes.append(
                {"name": measure, "unit": unit_of_measure(measure), "up": up, "line": _line(slots, up(values))}
            )
        is_long = end - start > 120
        ticks = across.ticks(10, (15, 30, 60, 120, 300, 600, 900, 1800, 3600) if is_long else ())
        return self._draw.person(  # type: ignore[attr-defined]
            sitting.name,
            legend,
            across,
            [(across(at), clock(at) if is_long else f"{at:g} s") for at in ticks],
            lanes,
            [(self._styles[name]["colour"], spans) for name, spans in shades.items()],
        )

    def _legend(self, labels: dict[str, str], left: float, right: float) -> tuple[list[dict[str, Any]], float]:
        """Its entries, in as many rows as they need, and where the plot may start below them."""
        entries, x, y = [], left, 18
        for name, label in labels.items():
            if x > left and x + 24 + _LETTER * len(label) > right:
                x, y = left, y + 17
            entries.append({"x": round(x), "y": y, "label": label, **self._styles[name]})
            x += 38 + _LETTER * len(label)
        return entries, y + 14


def _scale_for(values: np.ndarray, measure: str, start: float, end: float) -> Scale:
    """It has a least range, so that noise in a still face does not look like a response."""
    known = values[~np.isnan(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0, 0)
    spare = max(0.06 * (high - low), (_LEAST_RANGES[unit_of_measure(measure)] - (high - low)) / 2)
    return Scale(low - spare, high + spare, start, end)


def _runs(values: np.ndarray) -> list[slice]:
    """Those without NaN."""
    bounds = np.flatnonzero(np.diff(~np.isnan(values), prepend=False, append=False)).tolist()
    return list(map(slice, bounds[::2], bounds[1::2], strict=True))


def _line(xs: np.ndarray, ys: np.ndarray) -> str:
    """It has gaps where nothing was usable."""
    return "".join(_points(xs[run], ys[run]) for run in _runs(ys))


def _points(xs: np.ndarray, ys: np.ndarray) -> str:
    """In tenths of a pixel, each from the one before, which keeps a report of a hundred people small."""
    points = np.rint(10 * np.column_stack([xs, ys])).astype(int)
    steps = " ".join(map(str, np.diff(points, axis=0).ravel().tolist())).replace(" -", "-")
    return f"M{points[0, 0]} {points[0, 1]}l{steps or '0 0'}"
