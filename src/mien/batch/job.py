"""One run of a model over many photos, into a stream of rows or a table that can be resumed."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mien.batch.journal import Journal, journal_path, open_journal
from mien.batch.pictures import plan_pictures
from mien.batch.probe import decoder_fault
from mien.errors import InputError, UsageError
from mien.files import replacing
from mien.inference.analyzer import Analyzer
from mien.inference.parallel import map_in_order
from mien.media.listing import list_sources
from mien.outputs.rows import Row, columns, error_row, face_rows
from mien.outputs.tables import writer_for


class Job:
    def __init__(
        self,
        analyzer: Analyzer,
        inputs: Sequence[str],
        *,
        annotate: Path | None = None,
        resume: bool = False,
        overwrite: bool = False,
    ) -> None:
        self.analyzer, self.annotate, self.resume, self.overwrite = analyzer, annotate, resume, overwrite
        self.listing = list_sources(inputs)
        self.paths = [source.path for source in self.listing.sources]
        self.columns = columns(analyzer.classes)
        self.tally = Counter[str]()  # of photos, of rows by status, and of uncertain rows
        self.on_photo: Callable[[list[Row]], object] = lambda rows: None
        self._pictures: dict[str, Path] = {}

    def rows(self) -> Iterator[Row]:
        self._plan_pictures()
        results = map_in_order(self._process, self.paths, self.analyzer.threads)
        return (row for _, rows in results for row in self._count(rows))

    def write(self, table: Path) -> None:
        """If interrupted, still write the rows so far."""
        write_table = writer_for(table)
        if table.is_dir() or (table.exists() and os.path.realpath(table) in map(os.path.realpath, self.paths)):
            raise UsageError(f"{table} is a folder or an input; choose another --out")
        if not journal_path(table).exists():
            self._check_may_write(table, None)  # before a journal is made, so that a refusal leaves nothing behind
        with open_journal(table) as journal:
            self._check_may_write(table, journal)
            if not (self.resume and journal.settings):
                journal.restart(self._settings())
                if table.exists():
                    journal.own_table(table)

            def save() -> None:
                with replacing(table) as draft:
                    write_table(draft, self.columns, (row for path in self.paths for row in journal.rows(path)))
                    journal.own_table(draft)

            try:
                self._fill(journal)
            except KeyboardInterrupt:
                save()
                raise
            save()
            journal.finish()

    def _fill(self, journal: Journal) -> None:
        def unfinished() -> Iterator[tuple[str, bool]]:
            for path in self.paths:
                rows, picture = journal.rows(path, if_unchanged=True), self._pictures.get(path)
                failure = rows[0]["message"] if rows and rows[0]["status"] == "error" else ""
                drawn = not picture or (picture.exists() and journal.input_of(picture) == path)
                if rows and not failure and (drawn or not Path(path).exists()):
                    self._count(rows)
                else:
                    # A failure may have passed, so it is tried again: with the probe, if it was the decoder's.
                    suspect = journal.was_cut_short(path) or "its decoder" in failure
                    journal.begin_input(path, picture)
                    yield path, suspect

        for path, rows in map_in_order(lambda task: self._process(*task), unfinished(), self.analyzer.threads):
            journal.end_input(path, rows)
            self._count(rows)

    def _process(self, path: str, suspect: bool = False) -> tuple[str, list[Row]]:
        model = self.analyzer.model.label
        fault = decoder_fault(path) if suspect else None
        outcome = InputError(fault) if fault else self.analyzer.attempt(path, alone=len(self.paths) == 1)
        if isinstance(outcome, InputError):
            if path in self._pictures:
                self._pictures[path].unlink(missing_ok=True)  # an earlier one, which we were allowed to replace
            return path, [error_row(path, outcome.reason, model)]
        frame, faces = outcome
        if path in self._pictures:
            from mien.outputs.annotation import save_annotated  # fonts and drawing take a while to import

            save_annotated(self._pictures[path], frame.image, faces)
        return path, face_rows(frame, faces, model)

    def _count(self, rows: list[Row]) -> list[Row]:
        self.tally.update(
            ["photos", *(row["status"] for row in rows), *("uncertain" for row in rows if row.get("uncertain"))]
        )
        self.on_photo(rows)
        return rows

    def _settings(self) -> dict[str, Any]:
        """All that decides the rows."""
        analyzer = self.analyzer
        return {
            "model": analyzer.model.label,
            "crops": analyzer.crops,
            "min_score": analyzer.min_score,
            "min_face": analyzer.min_face,
        }

    def _check_may_write(self, table: Path, journal: Journal | None) -> None:
        earlier = journal.settings if journal else None
        if self.resume and journal and earlier:
            now = self._settings()
            if changed := [name for name in now if earlier.get(name) != now[name]]:
                raise UsageError(f"cannot resume {table}: it was begun with different {', '.join(changed)}")
            if gone := sorted(journal.analysed() - set(self.paths)):
                raise UsageError(f"cannot resume {table}: it has rows of {gone[0]}, which is not among these inputs")
            if table.exists() and not journal.owns_table(table):
                raise UsageError(f"cannot resume {table}: it was changed after mien wrote it; move it away first")
        elif not self.overwrite:
            if journal and journal.holds_unfinished_work:
                raise UsageError(
                    f"{table} has an unfinished run; pass --resume to go on, or --overwrite to start again"
                )
            if table.exists():
                lacking = ", with no journal to resume from" if self.resume else ""
                raise UsageError(f"{table} exists{lacking}; pass --overwrite to replace it, or choose another --out")
        self._plan_pictures(journal if self.resume else None)

    def _plan_pictures(self, resumed: Journal | None = None) -> None:
        def may_replace(picture: Path) -> bool:
            return self.overwrite or bool(resumed and resumed.input_of(picture))

        if self.annotate:
            self._pictures = plan_pictures(self.listing.sources, self.annotate, may_replace)
