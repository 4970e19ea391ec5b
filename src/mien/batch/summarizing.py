"""`mien.summarize`: what the command of that name writes, as DataFrames."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mien.batch.provenance import Provenance
from mien.errors import UsageError
from mien.outputs.convert import data_frame
from mien.outputs.rows import Row
from mien.outputs.targets import check_targets
from mien.summary import SMOOTH_S
from mien.summary.finding import find_tables
from mien.summary.naming import rules_from
from mien.summary.rows import BLINK_COLUMNS, EPISODE_COLUMNS, blink_rows, episode_rows, summary_columns
from mien.summary.study import tables as study_tables
from mien.summary.study.plan import Plan, plan_of
from mien.summary.study.study import Study
from mien.summary.study.writing import StudyFiles
from mien.summary.summarize import Summary

if TYPE_CHECKING:
    import pandas

type File = str | os.PathLike[str]
type Tables = File | pandas.DataFrame | Sequence[File | pandas.DataFrame]


class Results:
    """The tables of `mien.summarize`. Read `notices`: they say what was left out or assumed."""

    def __init__(self, summary: Summary, study: Study | None, names: Path | None) -> None:
        self._summary, self._study, self._names = summary, study, names
        self._episodes: list[Row] = []
        self._blinks: list[Row] = []
        self.notices: list[str] = []
        self.is_complete = True  # or else a run that wrote the tables did not finish

    def __repr__(self) -> str:
        tables = "people, episodes, blinks" + ", trials, curves, losses" * bool(self._study)
        return "\n".join([f"Results({tables})", *self.notices])

    @cached_property
    def people(self) -> pandas.DataFrame:
        return data_frame(summary_columns(list(self._summary.classes)), self._summary.rows)

    @cached_property
    def episodes(self) -> pandas.DataFrame:
        return data_frame(EPISODE_COLUMNS, self._episodes)

    @cached_property
    def blinks(self) -> pandas.DataFrame:
        return data_frame(BLINK_COLUMNS, self._blinks)

    @cached_property
    def trials(self) -> pandas.DataFrame:
        return data_frame(*study_tables.trials(self._with_events()))

    @cached_property
    def curves(self) -> pandas.DataFrame:
        return data_frame(*study_tables.curves(self._with_events()))

    @cached_property
    def losses(self) -> pandas.DataFrame:
        return data_frame(*study_tables.losses(self._with_events()))

    def write(
        self,
        *,
        trials: File | None = None,
        curves: File | None = None,
        losses: File | None = None,
        report: File | None = None,
        figures: File | None = None,
        overwrite: bool = False,
    ) -> None:
        """The study's files, as the command's options of these names write them. This needs no pandas."""
        study = self._with_events()
        files = StudyFiles(*(Path(each) if each else None for each in (trials, curves, losses, report, figures)))
        inputs = [*self._summary.inputs, *study.inputs, *filter(None, [self._names])]
        check_targets(files.targets(study), inputs, overwrite=overwrite)
        with ExitStack() as drafts:
            files.write(study, drafts, unfinished=not self.is_complete)

    def _with_events(self) -> Study:
        if not self._study:
            raise UsageError("trials, curves and a study's report need events; pass events= to mien.summarize")
        return self._study


def summarize(
    tables: Tables,
    *,
    events: Tables | None = None,
    baseline: tuple[float, float] | str | None = None,
    neutral: str | None = None,
    window: tuple[float, float] | str | None = None,
    bin_s: float | None = None,
    measures: Sequence[str] = (),
    unit: str | None = None,
    video_start: float | str | Mapping[str, float | str] | None = None,
    tier: str | None = None,
    columns: Mapping[str, str] | None = None,
    smooth: float = SMOOTH_S,
    merge: Sequence[str] = (),
    name: Sequence[str] = (),
    split: Sequence[str] = (),
    names: File | None = None,
) -> Results:
    """Sum up result tables by person and, given events, by trial. The keywords are the command's options.

    `tables` and `events` are each a file, a folder, a DataFrame, or a list of those.
    """
    plan = plan_of(
        baseline=baseline,
        neutral=neutral,
        window=window,
        bin_s=bin_s,
        measures=measures,
        unit=unit,
        video_start=video_start,
        tier=tier,
        columns=columns,
    )
    if events is None and plan != Plan():
        raise UsageError("a baseline, a window and the other options of a study need events=")
    sheet, skipped = Path(names) if names else None, list[str]()
    rules, splits = rules_from(_listed(merge), _listed(name), _listed(split), sheet)
    with ExitStack() as stack:
        found = {given: find_tables(given, skipped.append) for given in _paths(_listed(tables), stack)}
        summary = Summary([table for each in found.values() for table in each], smooth, rules, splits)
        study = None if events is None else Study(_listed(events), summary.sources, plan)
        results = Results(summary, study, sheet)
        summary.on_people += [
            lambda *seen: results._episodes.extend(episode_rows(*seen)),
            lambda *seen: results._blinks.extend(blink_rows(*seen)),
            *([study.add] if study else []),
        ]
        journals = stack.enter_context(closing(Provenance()))
        unfinished = [place for given, each in found.items() for place in journals.unfinished(given, each)]
        summary.write(stack, None, {}, None, {}, unfinished=bool(unfinished))
    if study:
        study.finish()
    results.is_complete = not (incomplete := summary.incompleteness(unfinished))
    results.notices = [*skipped, *summary.notices(), *(study.notices.lines(None) if study else ()), *incomplete]
    return results


def _listed(given: Any) -> list[Any]:
    is_one = isinstance(given, str | os.PathLike) or hasattr(given, "columns")
    return [given] if is_one else list(given)


def _paths(tables: Iterable[Any], stack: ExitStack) -> list[Path]:
    """A DataFrame goes through a file, so that it gets the same checks."""
    paths = []
    for table in tables:
        if isinstance(table, str | os.PathLike):
            paths.append(Path(table))
        else:
            paths.append(Path(stack.enter_context(tempfile.TemporaryDirectory()), "DataFrame.csv"))
            table.to_csv(paths[-1], index=False)
    if not paths:
        raise UsageError("there are no tables to summarize")
    return paths
