"""A study's files."""

import re
from collections import Counter
from contextlib import ExitStack
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from mien.files import replacing
from mien.outputs.tables import writer_for
from mien.summary.study import tables
from mien.summary.study.figures import Figures
from mien.summary.study.report import write_report
from mien.summary.study.sittings import Sitting
from mien.summary.study.study import Study


class StudyFiles(NamedTuple):
    trials: Path | None = None
    curves: Path | None = None
    losses: Path | None = None
    report: Path | None = None
    figures: Path | None = None  # a folder

    def targets(self, study: Study) -> list[Path]:
        """The figures are among them only once the study has read its recordings."""
        for table in filter(None, self[:3]):
            writer_for(table)
        return [*filter(None, self[:4]), *self._figures(study)]

    def write(self, study: Study, stack: ExitStack, *, unfinished: bool) -> None:
        """They appear only if `stack` closes without an error."""
        for path, table in zip(self, (tables.trials, tables.curves, tables.losses), strict=False):
            if path:
                writer_for(path)(stack.enter_context(replacing(path)), *table(study))
        if self.report:
            write_report(stack.enter_context(replacing(self.report)), study, unfinished=unfinished)
        figures = Figures(study)
        for path, what in self._figures(study).items():
            text = figures.conditions(what) if isinstance(what, str) else figures.person(what, what.measures)
            stack.enter_context(replacing(path, durable=False)).write_text(text, encoding="utf-8")

    def _figures(self, study: Study) -> dict[Path, str | Sitting]:
        """Each file, with the measure or the person that it shows."""
        if not self.figures:
            return {}
        wanted: list[tuple[str, str, str | Sitting]] = [("", name, name) for name in study.measures]
        for each in (sitting for sitting in study.sittings if sitting.measures):
            path = PureWindowsPath(each.source)
            is_shared = sum(PureWindowsPath(other).stem == path.stem for other in study.events) > 1
            name = f"{path.parent.name}-" * is_shared + path.stem + f"-track-{each.track}" * bool(each.track)
            wanted.append(("people", name, each))
        planned, taken = {}, Counter[tuple[str, str]]()
        for folder, name, what in wanted:
            name = re.sub(r"[^\w -]", "_", name)[:60]
            taken[key := (folder, name.casefold())] += 1
            planned[self.figures / folder / f"{name}{f'.{taken[key]}' * (taken[key] > 1)}.svg"] = what
        return planned
