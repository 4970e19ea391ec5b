"""A person's measures over time, and their means over any stretch of it."""

from collections.abc import Sequence

import numpy as np

from mien.summary.blinks import blinks_of
from mien.summary.recording import Recording, reasons_in
from mien.summary.timeline import Timeline

BLINKS = "blinks"
NEUTRAL = "neutral"
SLACK_S = 1.5e-3  # containers round times to a millisecond, so a frame that reaches in by less than this is outside
NO_FACE, NOT_ANALYSED, OUTSIDE = "no face", "frames missing", "outside the video"


class Signals:
    """M measures in N frames, each of which holds from its start to its end. NaN does not count."""

    def __init__(self, names: Sequence[str], starts: np.ndarray, ends: np.ndarray, values: np.ndarray) -> None:
        """`values` is (M, N)."""
        self.names, self.starts, self.ends, self.values = list(names), starts, ends, values
        self._lengths, self._known = ends - starts, ~np.isnan(values)
        self._values = np.where(self._known, values, 0)
        self._sums, self._times = self._values * self._lengths, self._known * self._lengths
        for each in (self._sums, self._times):
            each.cumsum(axis=1, out=each)

    def totals(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each stretch, (..., M): the sums of value times time, and the time that they cover."""
        (sums, times), (earlier_sums, earlier_times) = self._until(ends), self._until(starts)
        counts = times - earlier_times > np.minimum(SLACK_S, (ends - starts) / 2).clip(1e-6)[..., None]
        return np.where(counts, sums - earlier_sums, 0), np.where(counts, times - earlier_times, 0)

    def means(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return ratio(*self.totals(starts, ends))

    def peaks(self, start: float, end: float) -> tuple[np.ndarray, np.ndarray]:
        """Each measure's highest value, and when it is first reached."""
        slack = min(SLACK_S, (end - start) / 2)
        first, after = self.ends.searchsorted(start + slack), self.starts.searchsorted(end - slack)
        if not (end > start and after > first):
            return np.full(len(self.names), np.nan), np.full(len(self.names), np.nan)
        frames = first + np.where(self._known[:, first:after], self.values[:, first:after], -np.inf).argmax(axis=1)
        peaks = np.where([name == BLINKS for name in self.names], np.nan, self.values[np.arange(len(frames)), frames])
        times: np.ndarray = self.starts[frames].clip(min=start)
        return peaks, np.where(np.isnan(peaks), np.nan, times)

    def _until(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not len(self.starts):
            return (np.zeros((*times.shape, len(self.names))),) * 2
        frames = (self.starts.searchsorted(times, "right") - 1).clip(0)
        rest = (self.ends[frames] - times).clip(0, self._lengths[frames])[..., None]
        return (
            self._sums.T[frames] - rest * self._values.T[frames],
            self._times.T[frames] - rest * self._known.T[frames],
        )


def ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return sums / np.where(counts > 0, counts, np.nan)


def measures_of(recording: Recording, faces: np.ndarray) -> dict[str, np.ndarray]:
    """The intensities, and the columns that the recording has values in. A face that is not usable has NaN."""
    # A table that several models share has empty cells, here 0, for the classes and measures of the others.
    classes = [at for at in range(len(recording.classes)) if recording.probabilities[:, at].any()]
    chances = {recording.classes[at]: recording.probabilities[faces, at].astype(float) for at in classes}
    neutral, tiny = chances.pop(NEUTRAL, None), np.finfo(np.float32).smallest_subnormal
    intensities = {
        name: np.log(own.clip(tiny) / np.clip(_others(chances, name) if neutral is None else neutral, tiny, None))
        for name, own in chances.items()
    }
    measured = {name: values[faces] for name, values in recording.measures.items() if not np.isnan(values).all()}
    return {name: np.where(recording.usable[faces], each, np.nan) for name, each in (intensities | measured).items()}


def _others(chances: dict[str, np.ndarray], name: str) -> np.ndarray:
    """A model without neutral has each class set against all the others."""
    return sum((each for other, each in chances.items() if other != name), np.zeros(1))


def signals_of(recording: Recording, person: Timeline | None, wanted: Sequence[str]) -> Signals:
    """Of the measures that are wanted, or of all."""
    if not person:
        return Signals([], np.empty(0), np.empty(0), np.empty((0, 0)))
    measures = measures_of(recording, person.faces)
    if blinks := blinks_of(recording, person):
        # Each blink adds 60 to the sum of value times time, so that a mean is a rate per minute.
        measures[BLINKS] = np.where(blinks.watched, 0.0, np.nan)
        measures[BLINKS][blinks.firsts] = 60 / (person.ends - person.starts)[blinks.firsts]
    names = [name for name in measures if name in wanted or not wanted]
    values = np.array([measures[name] for name in names], float).reshape(len(names), len(person.faces))
    return Signals(names, person.starts, person.ends, values)


def lost_time(
    recording: Recording, person: Timeline | None, starts: np.ndarray, ends: np.ndarray
) -> dict[str, np.ndarray]:
    """How long each stretch lacks a usable face, by the reason."""

    def covered(firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
        return Signals([""], firsts, lasts, np.ones((1, len(firsts)))).totals(starts, ends)[1][:, 0]

    frame_ends = recording.frame_ends()[: len(recording.frame_times)]
    inside, analysed = covered(recording.frame_times[:1], frame_ends[-1:]), covered(recording.frame_times, frame_ends)
    seen = covered(person.starts, person.ends) if person else 0
    outside = "file not read" if recording.failure else OUTSIDE
    lost = {outside: ends - starts - inside, NOT_ANALYSED: inside - analysed, NO_FACE: analysed - seen}
    for reason, times in recording.explained_gaps.items():  # as where --main-face left somebody else out
        lost[reason] = covered(times, frame_ends[recording.frame_times.searchsorted(times)])
        lost[NO_FACE] = lost[NO_FACE] - lost[reason]
    if person:
        frames = np.flatnonzero(~person.usable)
        doubts = recording.doubts[person.faces[frames]]
        reasons = {doubt: " and ".join(reasons_in(doubt)) for doubt in dict.fromkeys(doubts)}
        for doubt, reason in reasons.items():
            own = frames[doubts == doubt]
            lost[reason] = lost.get(reason, 0) + covered(person.starts[own], person.ends[own])
    return lost
