"""What a report shows of one person in a video: a lane for each expression, and the episodes."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from mien.summary.recording import Recording, reasons_in
from mien.summary.timeline import Timeline

SLOTS = 1000  # across a lane, however long the video
MOST_EPISODES = 1000  # of a person, that are written out
_TRACE_S = 1e-6  # less is an error of rounding

type Runs = list[tuple[int, int]]  # the first slot and the number of slots


class Lane(NamedTuple):
    name: str
    share: float  # of the time in view
    touched: Runs  # however briefly, so that nothing vanishes from a long video
    filled: Runs  # for most of the time in view there


def lanes_of(person: Timeline, recording: Recording, start: float, length: float) -> dict[str, Any]:
    edges = start + length * np.arange(SLOTS + 1) / SLOTS
    # A video of one frame has no length.
    ends = np.where(person.ends > person.starts, person.ends, start + length)
    moments, durations = np.column_stack([person.starts, ends]).ravel(), ends - person.starts

    def time_in_slots(chosen: np.ndarray | bool) -> np.ndarray:
        return np.diff(np.interp(edges, moments, np.append(0, (durations * chosen).cumsum().repeat(2))[:-1]))

    seen, unusable = time_in_slots(True), ~recording.usable[person.faces]

    def lanes(masks: dict[str, np.ndarray]) -> list[Lane]:
        times = {name: time_in_slots(mask) for name, mask in masks.items() if mask.any()}
        return [
            Lane(name, person.share(masks[name]), _runs(time > _TRACE_S * length / SLOTS), _runs(time > seen / 2))
            for name, time in times.items()
        ]

    reasons = defaultdict[str, float](float)
    for doubt, duration in zip(recording.doubts[person.faces[unusable]], durations[unusable], strict=True):
        for reason in reasons_in(doubt):
            reasons[reason] += duration
    return {
        "in_view": _runs(seen > 0),
        "expressions": lanes({name: person.labels == index for index, name in enumerate(recording.classes)}),
        "doubts": lanes({"uncertain": person.uncertain & ~unusable, "not usable": unusable}),
        "reasons": sorted(reasons.items(), key=lambda each: -each[1]),
    }


def episodes_of(person: Timeline, recording: Recording) -> list[dict[str, Any]]:
    firsts = person.starts.searchsorted([episode.start_s for episode in person.episodes])
    unusable = ~recording.usable[person.faces]
    uncertain_shares, unusable_shares = (
        person.means_from(firsts, mask) for mask in (person.uncertain & ~unusable, unusable)
    )
    return [
        episode._asdict() | {"name": recording.classes[episode.label], "uncertain": unsure, "unusable": unfit}
        for episode, unsure, unfit in zip(
            person.episodes[:MOST_EPISODES], uncertain_shares, unusable_shares, strict=False
        )
    ]


def _runs(chosen: np.ndarray) -> Runs:
    bounds = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [(first, last - first) for first, last in bounds]
