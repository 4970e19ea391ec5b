"""A study takes one recording at a time, and measures its people in its events."""

import math
import statistics
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mien.errors import UsageError
from mien.summary.blinks import CLOSED_EYES, LEAST_FPS
from mien.summary.recording import Recording
from mien.summary.study import BASELINE_S
from mien.summary.study.events import ASK_FOR_UNIT, Event, read_events
from mien.summary.study.matching import (
    default_names,
    events_by_source,
    neutral_recordings,
    pair_with_neutral,
    seeming_namesakes,
)
from mien.summary.study.notices import Notices
from mien.summary.study.plan import Plan
from mien.summary.study.signals import BLINKS, NEUTRAL, SLACK_S, measures_of, ratio, signals_of
from mien.summary.study.sittings import Sitting, sitting_of, span_of
from mien.summary.timeline import Timeline

MOST_BINS = 10_000
_BIN_CHOICES_S, _USUAL_BINS, _MOST_CHOSEN_BINS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 300, 3600), 100, 1000
_LAST_FRAME_S = 0.1  # by which an event may pass a video's end unremarked
_OUTSIDE = "Events that lie outside their video"

type Levels = dict[str, float]  # by measure


class Study:
    def __init__(self, events: Sequence[Any], sources: Collection[str], plan: Plan) -> None:
        self.plan, self.notices = plan, Notices()
        self.files = read_events(events, plan, self.notices)
        self._neutral = neutral_recordings(plan.neutral, sources)
        videos = [source for source in sources if source not in self._neutral]
        self.events = events_by_source(self.files, videos, plan, self.notices)
        self._names = default_names(self.events)
        every = [event for each in self.events.values() for event in each]
        for event in dict.fromkeys(each for own in self.events.values() for each in _repeats(own)):
            self.notices.add("Events that repeat an earlier one, and count again", event)
        self.conditions = sorted({event.condition for event in every})
        spellings = dict[str, list[str]]()
        for name in self.conditions:
            spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), []).append(name)
        for alike in (each for each in spellings.values() if len(each) > 1):
            self.notices.add("Conditions that are spelled almost alike, and were kept apart", " and ".join(alike))
        if isinstance(plan.baseline, str) and plan.baseline not in self.conditions:
            raise UsageError(f"--baseline takes FROM:TO, such as -2:0, or a condition: {', '.join(self.conditions)}")
        self.edges = _edges(every, plan)
        self.sittings: list[Sitting] = []
        self.measures: dict[str, None] = {}
        self.models: set[str] = set()
        self._at_rest: dict[str, list[tuple[str, Levels]]] = {}  # the people of each neutral recording, with names
        self._outside = self._inside = 0

    @property
    def inputs(self) -> list[Path]:
        return [file.path for file in self.files]

    def add(self, recording: Recording, people: Sequence[Timeline]) -> None:
        source, notices = recording.source, self.notices
        self.models |= recording.models
        if recording.failure:
            notices.add("Files that were not read to the end", f"{source} ({recording.failure})")
        if source in self._neutral:
            self._at_rest[source] = self._levels(recording, people)
            return
        if not (recording.is_video or recording.failure):
            notices.add("Photos, which have no time and were left out", source)
            return
        if not (events := self.events.get(source)):
            notices.add("Videos without events", source)
            return
        self._check_times(recording, events)
        if len(people) > 1 and not all(person.name for person in people):
            heading = "Videos with several tracks, each of which counts as a person; see --main-face and --merge"
            notices.add(heading, f"{source} ({len(people)})")
        participants = {event.participant for event in events if event.participant}
        for person in people or (None,):
            name = person.name if person else ""
            # Where a video has the events of several participants, a named person gets their own.
            own = [each for each in enumerate(events) if name not in participants or each[1].participant in (name, "")]
            if not name and person and len(people) > 1:
                name = f"{self._names[source]} {person.title}"
            elif not name:
                name = next(iter(participants)) if len(participants) == 1 else self._names[source]
            self.sittings.append(sitting := sitting_of(recording, person, name, own, self.plan, self.edges))
            self.measures |= dict.fromkeys(sitting.measures)
        measured = {name for sitting in self.sittings[-max(1, len(people)) :] for name in sitting.measures}
        if CLOSED_EYES in measured and BLINKS not in measured and not self.plan.measures:
            notices.add(f"Videos without blinks, which need {LEAST_FPS} frames a second and visible eyes", source)
        if people and NEUTRAL not in recording.classes:
            notices.add("Videos whose model has no neutral, so that an intensity is against all other classes", source)

    def finish(self) -> None:
        """Set the baselines that other recordings give, and refuse a result that can only be a misunderstanding."""
        assumed = [file for file in self.files if file.is_unit_assumed]
        if self._outside > self._inside and (assumed or not self._inside):
            raise UsageError(
                f"{'most' if self._inside else 'all'} events lie outside their videos, as "
                f"{self.notices[_OUTSIDE][0]}. {ASK_FOR_UNIT}. If they are on another clock, give --video-start"
            )
        if not self.measures and not self.plan.measures:
            raise UsageError("the videos that have events have no person in them; a study needs video with a face")
        if unknown := [name for name in self.plan.measures if name not in self.measures]:
            raise UsageError(f"the tables have no measure {unknown[0]}; name an expression, a column or blinks")
        for file in assumed:
            self.notices.add("Files whose times state no unit, and were read as seconds", str(file.path))
        for sources in seeming_namesakes((each.source, each.name) for each in self.sittings):
            heading = "Videos that count as different people; if they show one, give their tracks one name with --names"
            self.notices.add(heading, " and ".join(sources))
        if self.plan.neutral:
            self._baselines_from_recordings()
        elif isinstance(self.plan.baseline, str):
            self._baselines_from_condition()

    def _check_times(self, recording: Recording, events: Sequence[Event]) -> None:
        if not recording.is_video:
            return
        first, last = float(recording.frame_times[0]), float(recording.frame_ends()[-1])
        for event in events:
            start, end = span_of(event, self.plan)
            case = f"{event} at {event.onset_s:g} s in {recording.source}, which runs from {first:g} to {last:.6g} s"
            is_outside = start >= last - SLACK_S or (end <= first and start < first)
            self._outside += is_outside
            self._inside += not is_outside
            if is_outside:
                self.notices.add(_OUTSIDE, case)
            elif end > last + _LAST_FRAME_S or start < first - _LAST_FRAME_S:
                self.notices.add("Events that lie partly outside their video", case)
            elif start == end:
                self.notices.add("Events without a length, which have no figures unless you give --window", str(event))

    def _levels(self, recording: Recording, people: Sequence[Timeline]) -> list[tuple[str, Levels]]:
        if not recording.is_video:
            measures = measures_of(recording, np.arange(len(recording.times)))
            return [("", {name: each[at] for name, each in measures.items()}) for at in range(len(recording.times))]
        found = []
        for person in people:
            signals = signals_of(recording, person, ())
            means = signals.means(person.starts[0], person.ends[-1])
            found.append((person.name, dict(zip(signals.names, means.tolist(), strict=True))))
        return found

    def _baselines_from_recordings(self) -> None:
        sources = [sitting.source for sitting in self.sittings]
        pairs = pair_with_neutral(self.plan.neutral, self._neutral, sources)
        people = [(source, *each) for source, found in self._at_rest.items() for each in found]
        names = {sitting.name for sitting in self.sittings}  # theirs are nobody else's
        for sitting in self.sittings:
            paired = pairs.get(sitting.source, "")
            fits = [each for each in people if each[1] == sitting.name]
            fits = [each for each in fits if each[0] == paired] or fits
            if not fits and sources.count(sitting.source) == 1:
                fits = [each for each in people if each[0] == paired and each[1] not in names]
            if len(fits) == 1:
                sitting.baseline_source, _, levels = fits[0]
                sitting.use_baseline(levels)
            elif paired:
                heading = "Videos without a baseline, as it is not clear who is who; see --main-face and --name"
                self.notices.add(heading, f"{sitting.source} with {paired}")
            else:
                self.notices.add("Videos without a neutral recording, and so without a baseline", sitting.source)

    def _baselines_from_condition(self) -> None:
        """From the same video, or else from the person's others."""
        resting = [
            (each, [event.condition == self.plan.baseline for _, event in each.events]) for each in self.sittings
        ]
        resting = [(each, chosen) for each, chosen in resting if any(chosen)]
        for sitting in self.sittings:
            fits = [each for each in resting if each[0] is sitting]
            totals = {name: np.zeros(2) for name in self.measures}
            for other, chosen in fits or [each for each in resting if each[0].name == sitting.name]:
                for at, name in enumerate(other.measures):
                    totals[name] += other.sums[chosen, at].sum(), other.times[chosen, at].sum()
            sitting.use_baseline({name: float(ratio(*each)) for name, each in totals.items()})


def _repeats(events: Sequence[Event]) -> list[str]:
    """Of one video, as after rows were pasted twice."""
    firsts = dict[tuple[object, ...], Event]()
    return [
        str(event)
        for event in events
        if firsts.setdefault((event.onset_s, event.condition, *event.others.values()), event) is not event
    ]


def _edges(events: Sequence[Event], plan: Plan) -> np.ndarray:
    """Of the curves' bins. One starts at the onset."""
    ends = [span_of(event, plan)[1] - event.onset_s for event in events if event.condition != plan.baseline]
    if not (ends := [end for end in ends if end > 0 or plan.window]):
        raise UsageError("the events have no length; say how long to measure after each onset, such as --window 0:4")
    first = min(0, (BASELINE_S if isinstance(plan.baseline, str) else plan.baseline)[0], *(plan.window or ()))
    least_s = max((statistics.median(ends) - first) / _USUAL_BINS, (max(ends) - first) / _MOST_CHOSEN_BINS)
    bin_s = plan.bin_s or next((each for each in _BIN_CHOICES_S if each >= least_s), least_s)
    before, after = math.ceil(-first / bin_s - 1e-6), max(1, math.ceil(max(ends) / bin_s - 1e-6))
    if before + after > MOST_BINS:
        raise UsageError(f"--bin {bin_s:g} cuts the longest event into over {MOST_BINS:,} bins; choose longer ones")
    return bin_s * np.arange(-before, after + 1.0)
