"""What each person showed, and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mien.errors import UsageError
from mien.summary import SMOOTH_S
from mien.summary.naming import Rule, group_tracks
from mien.summary.recording import Recording

NOT_READ = -1  # the label of a face that is not usable
BRIDGED_GAP_S = 0.2  # a face that is missed, or not usable, for no longer than this goes on with its episode
MOST_SHARED_S = 0.5  # for which two tracks may be seen at once and still be one person
# A track is a glimpse, and no person, if it is in view for less than this,
SHORTEST_S = 0.4
# or if the detector was never this sure of it, and it has few frames or little time.
SURE_SCORE, FEW_FRAMES, BRIEF_S = 0.8, 5, 1


class Episode(NamedTuple):
    label: int
    start_s: float
    end_s: float
    confidence: float
    uncertain: float  # share of its time


@dataclass(frozen=True)
class Timeline:
    """The M frames in which one person was seen."""

    tracks: list[int]
    name: str
    faces: np.ndarray  # (M,) places in the recording
    starts: np.ndarray
    ends: np.ndarray
    labels: np.ndarray  # after smoothing
    usable: np.ndarray
    uncertain: np.ndarray
    episodes: list[Episode]
    is_glimpse: bool  # such as a hair bun that looked like a face for a moment

    @property
    def title(self) -> str:
        return self.name or f"track {self.tracks[0]}"

    @property
    def seen_s(self) -> float:
        return float((self.ends - self.starts).sum())

    def share(self, chosen: np.ndarray) -> float:
        """Of the time seen."""
        return float(np.average(chosen, weights=_weights(self.starts, self.ends)))


def timelines_of(recording: Recording, smooth_s: float = SMOOTH_S, rules: Sequence[Rule] = ()) -> list[Timeline]:
    tracks = np.unique(recording.tracks).tolist() if recording.is_video else []
    groups = group_tracks(recording.source, tracks, rules)
    frame_ends = recording.frame_ends() if groups else np.empty(0)
    people = {track for rule in rules for track in rule.tracks}  # the user says so
    return [
        _timeline(recording, frame_ends, group, name, smooth_s, is_person=group[0] in people) for group, name in groups
    ]


def people_and_glimpses(timelines: Sequence[Timeline]) -> tuple[list[Timeline], list[Timeline]]:
    return [each for each in timelines if not each.is_glimpse], [each for each in timelines if each.is_glimpse]


def smooth(values: np.ndarray, times: np.ndarray, weights: np.ndarray, time_constant: float) -> np.ndarray:
    """Each row's mean with all others, by exp(-|time apart| / time_constant). Looking both ways adds no lag."""
    if not time_constant:
        return values
    weighted = np.column_stack([values * weights[:, None], weights])
    total = _decayed_sums(weighted, times / time_constant) - weighted
    total += _decayed_sums(weighted[::-1], -times[::-1] / time_constant)[::-1]
    return total[:, :-1] / total[:, -1:]


def _decayed_sums(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """By doubling: each turn takes in twice as many earlier rows, until those no longer count."""
    sums, reach = values.copy(), 1
    while reach < len(times):
        gaps: np.ndarray = times[reach:] - times[:-reach]
        if (decay := np.exp(-gaps)).max() <= 1e-9:
            break
        sums[reach:] += decay[:, None] * sums[:-reach]
        reach *= 2
    return sums


def _timeline(
    recording: Recording, frame_ends: np.ndarray, tracks: list[int], name: str, smooth_s: float, *, is_person: bool
) -> Timeline:
    faces = np.flatnonzero(np.isin(recording.tracks, tracks))
    faces = faces[np.lexsort((-recording.scores[faces], recording.times[faces]))]
    starts = recording.times[faces]
    ends = frame_ends[recording.frame_times.searchsorted(starts)]
    twice = np.diff(starts, prepend=-np.inf) == 0
    if len(tracks) > 1 and (ends - starts)[twice].sum() > MOST_SHARED_S:
        raise UsageError(
            f"tracks {', '.join(map(str, tracks))} of {recording.source} cannot be one person: "
            f"two of them are in view together at {starts[twice][0]:.2f} s"
        )
    faces, starts, ends = faces[~twice], starts[~twice], ends[~twice]
    labels, usable, episodes = np.full(len(faces), NOT_READ), recording.usable[faces], list[Episode]()
    if usable.any():
        labels[usable], episodes = _episodes(recording, faces[usable], starts[usable], ends[usable], smooth_s)
    is_glimpse = not is_person and _is_glimpse(recording, faces, float((ends - starts).sum()))
    return Timeline(tracks, name, faces, starts, ends, labels, usable, recording.uncertain[faces], episodes, is_glimpse)


def _episodes(
    recording: Recording, faces: np.ndarray, starts: np.ndarray, ends: np.ndarray, smooth_s: float
) -> tuple[np.ndarray, list[Episode]]:
    """Also returns each face's label."""
    weights = _weights(starts, ends)
    probabilities = smooth(recording.probabilities[faces], starts, weights, smooth_s)
    returns = np.append(True, starts[1:] - ends[:-1] > BRIDGED_GAP_S)
    labels = _without_blips(probabilities.argmax(axis=1), starts, ends, returns, smooth_s)
    firsts, lasts = _runs(labels, returns)
    confidences, doubts = (
        np.add.reduceat(values * weights, firsts) / np.add.reduceat(weights, firsts)
        for values in (recording.probabilities[faces, labels], recording.uncertain[faces])
    )
    parts = (labels[firsts], starts[firsts], ends[lasts], confidences, doubts)
    return labels, [Episode(*values) for values in zip(*(part.tolist() for part in parts), strict=True)]


def _is_glimpse(recording: Recording, faces: np.ndarray, seen_s: float) -> bool:
    if 2 * len(faces) > len(recording.frame_times):  # a short clip keeps its people
        return False
    is_faint = bool(recording.scores[faces].max() < SURE_SCORE)
    return seen_s < SHORTEST_S - 1e-3 or (is_faint and (len(faces) <= FEW_FRAMES or seen_s < BRIEF_S))


def _without_blips(
    labels: np.ndarray, starts: np.ndarray, ends: np.ndarray, returns: np.ndarray, shortest_s: float
) -> np.ndarray:
    """A run that is shorter than the smoothing can resolve joins the one before it."""
    for first, last in zip(*_runs(labels, returns), strict=True):
        if not returns[first] and ends[last] - starts[first] < shortest_s - 1e-3:
            labels[first : last + 1] = labels[first - 1]
    return labels


def _runs(labels: np.ndarray, returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    firsts = np.flatnonzero(returns | (np.diff(labels, prepend=-1) != 0))
    return firsts, np.append(firsts[1:], len(labels)) - 1


def _weights(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.maximum(ends - starts, 1e-6)  # a video of one frame has no length
