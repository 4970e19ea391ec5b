"""All that a study keeps of one person in one video. Its size does not grow with the frames."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mien.summary.recording import Recording
from mien.summary.study.events import Event
from mien.summary.study.plan import Plan
from mien.summary.study.signals import SLACK_S, Signals, lost_time, ratio, signals_of
from mien.summary.timeline import Timeline

SLOTS = 480  # across a figure of a whole video
_BINS_AT_ONCE = 20_000


class Curve(NamedTuple):
    """One condition's events in B bins: each bin's means are summed over the events that have usable frames in it."""

    sums: np.ndarray  # (B, M)
    counts: np.ndarray
    change_sums: np.ndarray  # less each event's own baseline, of the events that have one
    change_counts: np.ndarray


@dataclass
class Sitting:
    """With E events and M measures."""

    source: str
    track: int | None
    name: str  # equal for two sittings of one person
    events: Sequence[tuple[int, Event]]  # each with its number in the video
    measures: list[str]
    spans: np.ndarray  # (E, 2) over which they are measured
    sums: np.ndarray  # (E, M) of value times usable time
    times: np.ndarray
    peaks: np.ndarray
    latencies: np.ndarray
    baselines: np.ndarray
    curves: dict[str, Curve]
    lost: dict[str, np.ndarray]  # (E,) seconds, by the reason
    extent: tuple[float, float]  # of the video
    overview: np.ndarray  # (S, M) means in even slots of that
    baseline_source: str = ""  # where it is another recording

    @property
    def lengths(self) -> np.ndarray:
        return self.spans[:, 1] - self.spans[:, 0]

    def use_baseline(self, values: dict[str, float]) -> None:
        """One for all events, in place of each event's own."""
        baseline = np.array([values.get(name, math.nan) for name in self.measures])
        self.baselines = np.broadcast_to(baseline, self.sums.shape)
        known = ~np.isnan(baseline)
        self.curves = {
            name: Curve(sums, counts, np.where(known, sums - counts * baseline, 0), counts * known)
            for name, (sums, counts, _, _) in self.curves.items()
        }


def span_of(event: Event, plan: Plan) -> tuple[float, float]:
    """It is empty for an event without a length."""
    if plan.window:
        return event.onset_s + plan.window[0], event.onset_s + plan.window[1]
    return event.onset_s, event.offset_s if event.offset_s > event.onset_s else event.onset_s


def sitting_of(
    recording: Recording,
    person: Timeline | None,
    name: str,
    events: Sequence[tuple[int, Event]],
    plan: Plan,
    edges: np.ndarray,
) -> Sitting:
    """`edges` are those of the curves' bins, in seconds from the onset."""
    signals = signals_of(recording, person, plan.measures)
    spans, onsets = np.array([span_of(each, plan) for _, each in events]), np.array([e.onset_s for _, e in events])
    peaks, peak_times = map(np.array, zip(*itertools.starmap(signals.peaks, spans.tolist()), strict=True))
    if isinstance(plan.baseline, str) or plan.neutral:
        baselines = np.full(peaks.shape, np.nan)
    else:
        baselines = signals.means(onsets + plan.baseline[0], onsets + plan.baseline[1])
    conditions, curves = np.array([each.condition for _, each in events], object), {}
    for condition in dict.fromkeys(conditions):
        if condition != plan.baseline and (own := (conditions == condition) & (spans[:, 1] > spans[:, 0])).any():
            curves[condition] = _curve(signals, onsets[own], spans[own, 1], baselines[own], edges)
    extent = (recording.frame_times[0], recording.frame_ends()[-1]) if recording.is_video else (0, 0)
    slots = np.linspace(extent[0], extent[1], min(SLOTS, len(recording.frame_times)) + 1)
    sums, times = signals.totals(*spans.T)
    return Sitting(
        source=recording.source,
        track=person.tracks[0] if person else None,
        name=name,
        events=events,
        measures=signals.names,
        spans=spans,
        sums=sums,
        times=times,
        peaks=peaks,
        latencies=peak_times - onsets[:, None],
        baselines=baselines,
        curves=curves,
        lost=lost_time(recording, person, *spans.T),
        extent=(float(extent[0]), float(extent[1])),
        overview=signals.means(slots[:-1], slots[1:]).astype(np.float32),
    )


def _curve(signals: Signals, onsets: np.ndarray, ends: np.ndarray, baselines: np.ndarray, edges: np.ndarray) -> Curve:
    """An event counts up to its end, since the next one may follow. It fills a bin only if it passes the middle."""
    middles = (edges[:-1] + edges[1:]) / 2
    reaches = np.maximum(middles.searchsorted(ends - onsets + SLACK_S), edges.searchsorted(0, "right"))
    edges, reaches = edges[: reaches.max() + 1], reaches[:, None]
    curve = Curve(*np.zeros((4, len(edges) - 1, len(signals.names))))
    step = max(1, _BINS_AT_ONCE // len(edges))
    for some in (slice(first, first + step) for first in range(0, len(onsets), step)):
        times = np.minimum(onsets[some, None] + edges, ends[some, None])
        means = ratio(*signals.totals(times[:, :-1], times[:, 1:]))
        means[np.arange(len(edges) - 1) >= reaches[some]] = np.nan
        for values, (sums, counts) in ((means, curve[:2]), (means - baselines[some, None], curve[2:])):
            sums += np.nansum(values, axis=0)
            counts += (~np.isnan(values)).sum(axis=0)
    return curve
