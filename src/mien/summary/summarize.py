"""From result tables to a summary, episodes and a report, without running a model."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

from mien.errors import InputError, UsageError
from mien.files import identity_of, replacing
from mien.outputs.rows import Row
from mien.outputs.tables import writer_for
from mien.summary.elan import write_eaf
from mien.summary.naming import Rule, by_source
from mien.summary.reading import count_rows, read_recordings
from mien.summary.recording import Recording
from mien.summary.report import Report
from mien.summary.rows import EPISODE_COLUMNS, episode_rows, summary_rows
from mien.summary.sources import Found, Origin, find_source
from mien.summary.splitting import Split, split_tracks
from mien.summary.timeline import Timeline, people_and_glimpses, timelines_of

_MOST_NAMED = 3  # in one notice


class Summary:
    """Reads the tables once to learn their sources, and again as it writes."""

    def __init__(self, tables: Sequence[Path], smooth_s: float, rules: Sequence[Rule], splits: Sequence[Split]) -> None:
        if not 0 <= smooth_s < math.inf:
            raise UsageError(f"--smooth must be 0 or more, not {smooth_s}")
        self.smooth_s, self.counts = smooth_s, dict[Path, Counter[str]]()
        self.sources: dict[str, Path] = {}
        for table in {identity_of(table): table for table in tables}.values():
            self.counts[table] = count_rows(table)
            if not self.counts[table]:
                raise InputError(f"{table} has no rows")
            for source in self.counts[table]:
                if self.sources.setdefault(source, table) != table:
                    raise UsageError(f"{source} is in both {self.sources[source]} and {table}; summarize them apart")
        self.rules, self.splits = by_source(rules, self.sources), by_source(splits, self.sources)
        self.classes: dict[str, None] = {}
        self.rows: list[Row] = []
        self.episodes = 0
        self.stopped: dict[Path, None] = {}  # the tables that say that their run was
        self.on_people: list[Callable[[Recording, Sequence[Timeline]], object]] = []  # told of each source
        self.origin_of: Callable[[Path, Recording], Origin | None] = lambda table, recording: None
        self.trusted: Path | None = None  # where the user says that the sources' paths start
        self._glimpses: list[str] = []
        self._doubts: dict[str, list[str]] = {}  # the sources that are not used, or not checked, by the reason

    @property
    def inputs(self) -> list[Path]:
        """The files that no output may replace."""
        return [*self.counts, *map(Path, self.sources)]

    def write(
        self,
        stack: ExitStack,
        episodes: Path | None,
        elan: Mapping[str, Path],
        report: Path | None,
        settings: Mapping[str, Any],
        *,
        unfinished: bool,
    ) -> None:
        """Fill `rows`, and draft the files, which appear only if `stack` closes without an error."""
        page = Report(settings, self.smooth_s)

        def episodes_of(table: Path, recording: Recording) -> list[Row]:
            source, find = recording.source, cache(partial(self._find, table, recording))
            recording, self.splits[source] = split_tracks(recording, self.splits.get(source, ()))
            # However short, each part of a split track is a person.
            parts = [
                Rule(source, (track,), "") for each in self.splits[source] for track in (each.track, each.number or 0)
            ]
            timelines = timelines_of(recording, self.smooth_s, [*self.rules.get(source, ()), *parts])
            people, glimpses = people_and_glimpses(timelines)
            self.classes |= dict.fromkeys(recording.classes)
            self.rows += summary_rows(recording, timelines, self.smooth_s, self.splits[source])
            self.episodes += sum(len(person.episodes) for person in people)
            self._glimpses += [f"{each.title} of {source}" for each in glimpses]
            if recording.was_stopped:
                self.stopped[table] = None
            if source in elan and recording.is_video:
                write_eaf(stack.enter_context(replacing(elan[source])), find().file, recording, people)
            if report:
                page.add(recording, timelines, find)
            for tell in self.on_people:
                tell(recording, people)
            return episode_rows(recording, people)

        def every_episode() -> Iterator[Row]:
            for table, counts in self.counts.items():
                for recording in read_recordings(table, counts):
                    yield from episodes_of(table, recording)

        if episodes:
            writer_for(episodes)(stack.enter_context(replacing(episodes)), EPISODE_COLUMNS, every_episode())
        else:
            for _ in every_episode():
                pass
        if report:
            page.write(stack.enter_context(replacing(report)), unfinished=unfinished)

    def notices(self) -> Iterator[str]:
        """What was renumbered, left out or not found."""
        for source, splits in self.splits.items():
            yield from (
                f"From {each.at_s:g} s, track {each.track} of {source} is track {each.number}." for each in splits
            )
        if self._glimpses:
            yield f"Seen too briefly to count as a person: {_some(self._glimpses)}. Name a track to count it."
        for reason, sources in self._doubts.items():
            yield f"{_some(sources)}: {reason}."

    def incompleteness(self, unfinished: Sequence[Path]) -> list[str]:
        """A notice, if a journal names such a run or a table says so itself."""
        places = ", ".join(map(str, dict.fromkeys([*unfinished, *self.stopped])))
        advice = "Complete it with `mien predict --resume`."
        return [f"This is incomplete: the run that wrote {places} did not finish. {advice}"] if places else []

    def _find(self, table: Path, recording: Recording) -> Found:
        """A relative path was given in some working folder, most likely this one or one above the table."""
        folders = [*table.absolute().parents, Path()]
        found = find_source(recording.source, self.origin_of(table, recording), folders, self.trusted)
        if found.remark:
            reason = found.remark if found.file else f"not shown or linked, as {found.remark}"
            self._doubts.setdefault(reason, []).append(recording.source)
        return found


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
