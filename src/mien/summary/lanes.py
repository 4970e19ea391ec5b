"""What a report shows of one person in a video: a lane for each expression, and for each kind of doubt."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from mien.summary.recording import Recording, reasons_in
from mien.summary.timeline import Timeline

SLOTS = 1000  # across a lane, however long the video
_TRACE = 1e-6  # of a slot; less is an error of rounding

type Runs = list[tuple[int, int]]  # the first slot and the number of slots


class Lane(NamedTuple):
    name: str
    share: float
    touched: Runs  # however briefly, so that nothing vanishes from a long video
    filled: Runs  # for most of the time in view there


def lanes_of(person: Timeline, recording: Recording, start: float, length: float) -> dict[str, Any]:
    edges = start + length * np.arange(SLOTS + 1) / SLOTS
    # A video of one frame has no length.
    ends = np.where(person.ends > person.starts, person.ends, start + length)
    moments, durations = np.column_stack([person.starts, ends]).ravel(), ends - person.starts

    def time_in_slots(chosen: np.ndarray | bool) -> np.ndarray:
        return np.diff(np.interp(edges, moments, np.append(0, (durations * chosen).cumsum().repeat(2))[:-1]))

    seen, unusable, trace = time_in_slots(True), ~person.usable, _TRACE * length / SLOTS

    def lanes(masks: dict[str, np.ndarray], whole: float) -> list[Lane]:
        times = {name: time_in_slots(mask) for name, mask in masks.items() if mask.any()}
        return [
            Lane(name, person.share(masks[name]) / whole, _runs(time > trace), _runs(time > trace + seen / 2))
            for name, time in times.items()
        ]

    reasons = defaultdict[str, float](float)
    for doubt, duration in zip(recording.doubts[person.faces[unusable]], durations[unusable], strict=True):
        for reason in reasons_in(doubt):
            reasons[reason] += duration
    expressions = {name: person.labels == index for index, name in enumerate(recording.classes)}
    usable_share = person.share(person.usable)
    uncertain = lanes({"uncertain": person.uncertain & person.usable}, usable_share)
    return {
        "in_view": _runs(seen > trace),
        "expressions": lanes(expressions, usable_share),
        "doubts": uncertain + lanes({"not usable": unusable}, 1),
        "reasons": sorted(reasons.items(), key=lambda each: -each[1]),
    }


def _runs(chosen: np.ndarray) -> Runs:
    bounds = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [(first, last - first) for first, last in bounds]
