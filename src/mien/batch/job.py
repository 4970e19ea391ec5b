"""One run of a model over many inputs, into a stream of rows or into tables that can be resumed."""

import itertools
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mien.batch.journal import Journal, journal_path, open_journal
from mien.batch.planning import Planner
from mien.batch.resuming import begin_rest, fields_out_of_reach, goes_on, restart
from mien.batch.settings import resumed_settings, settings_of
from mien.batch.targets import Outputs, leftovers
from mien.batch.work import Piece, Worker, WorkItem
from mien.concurrency import interleave, map_in_order
from mien.errors import UsageError
from mien.files import replacing
from mien.inference.runner import Runner
from mien.media.frame import Sampling
from mien.media.listing import Source
from mien.modalities.base import FILE_OPTIONS
from mien.modalities.inputs import guesses, workers_for
from mien.outputs.rows import Row, columns, error_row
from mien.outputs.tables import writer_for
from mien.summary import STOPPED

if TYPE_CHECKING:
    from mien.batch.main_face import MainFaces

# Is told of each stage's progress: its title, an input, the share of that which is done, and the frames just done.
type Watcher = Callable[[str, Source, float, int], object]
READING, DRAWING = "Reading", "Drawing"


class Job:
    def __init__(
        self,
        runner: Runner,
        inputs: Sequence[str],
        outputs: Outputs,
        sampling: Sampling,
        *,
        on_cluster: bool = False,
    ) -> None:
        """`on_cluster` needs a table, and a connection to Ray."""
        self.runner, self.outputs, self.listing = runner, outputs, runner.list_inputs(inputs, sampling.rate)
        self.sources, self._on_cluster = self.listing.sources, on_cluster
        self._paths = [each.path for each in self.sources]
        models = {each.path: runner.model_for(each) for each in self.sources}
        used = {model.card.modality: model for model in models.values()}
        self._cards = [model.card for model in used.values() or [runner.model]]
        # Another modality's shipped model may have only some of the default's classes.
        self.classes = max((card.classes for card in self._cards), key=len)
        self._fields = {field for model in used.values() for field in model.modality.measures}
        self._fields |= {"points"} if outputs.points else set()
        self._jobs = workers_for(used, runner.threads)
        self._settings = settings_of(runner, sampling, used, points=outputs.points, main_face=outputs.main_face)
        own_files = [str(path) for name in FILE_OPTIONS if (path := getattr(runner.options, name))]
        if own_files and (len(self.sources) > 1 or "depth" not in self._settings):
            raise UsageError("--depth and --all-in-focus go with one light field")
        if runner.options.swap_near_far and "swap_near_far" not in self._settings:
            raise UsageError("--swap-near-far goes with light fields")
        modalities = ((path, model.modality) for path, model in models.items())
        self.guesses = guesses(modalities, runner.options, sampling.rate)
        self.tally = Counter[str]()  # of inputs by kind, of rows by status, of frames, and of uncertain rows
        self.on_progress: Watcher = lambda *progress: None
        self.on_error: Callable[[Row], object] = lambda row: None
        self.on_notice: Callable[[str], object] = lambda text: None
        alone = len(self.sources) == 1
        self._worker = Worker(
            runner, sampling, models, alone, outputs.points, outputs.main_face, portraits={} if outputs.report else None
        )
        self._planner = Planner(outputs, inputs, self.sources, own_files, self._worker)
        self._cameras = {each.path for each in self.sources if each.kind == "camera"}
        self._main_faces: MainFaces | None = None
        if outputs.main_face:
            from mien.batch import main_face  # it imports the tracker, which photos do without

            self._main_faces = main_face.MainFaces()
            if self._cameras and (outputs.annotate or outputs.report):
                raise UsageError("--main-face chooses at the end, too late to --annotate or --report a camera")

    @property
    def columns(self) -> dict[str, type]:
        return columns(self._cards, self._fields)

    def stop(self) -> None:
        """Wind up after the frames that are under way, and write what there is."""
        self._worker.stopping.set()

    @property
    def stopping(self) -> bool:
        return self._worker.stopping.is_set()

    def rows(self, *, names_unread: bool = True) -> Iterator[Row]:
        """For a run without a table: the rows in order, as they come. After a stop, each unread input has one too."""
        self._planner.plan(None)
        return self._stream(names_unread=names_unread)

    def write(self) -> None:
        """If interrupted, still write the rows so far."""
        assert self.outputs.table
        path = journal_path(self.outputs.table, is_folder=bool(self.outputs.each_suffix))
        if is_new := not path.exists():  # plan before a journal is made, so that a refusal leaves nothing behind
            self._planner.plan(None)
        with open_journal(path) as journal, ExitStack() as stack:
            if resumed := journal if goes_on(journal, self.outputs, self._paths) else None:
                self._settings = resumed_settings(self.outputs.table, journal, self._settings, self._worker.models)
            if not is_new or journal.settings:
                self._planner.plan(resumed, path if journal.holds_unfinished_work else None)
            stack.enter_context(self._planner.claiming(resumed, self.on_notice))
            if resumed:
                self._resume(journal)
            else:
                restart(journal, self._settings, self.outputs, self._planner.targets, self._paths)
            unsaved = dict(self._planner.targets.tables)
            table_of = {paths[0]: table for table, paths in unsaved.items()} if self.outputs.each_suffix else {}
            try:
                for piece in self._fill(journal):
                    if not piece.tracker and (table := table_of.get(piece.source.path)):
                        self._save(table, unsaved.pop(table), journal)
            except KeyboardInterrupt:
                self._save_rest(unsaved, journal)
                raise
            self._save_rest(unsaved, journal)
            self._illustrate(journal)
            if not self.was_cut_short:
                journal.finish()
        if self.outputs.each_suffix:
            for notice in leftovers(self.outputs.table, self._planner.targets.tables):
                self.on_notice(notice)

    @property
    def was_cut_short(self) -> bool:
        """To stop a camera is how its run ends."""
        return self.stopping and any(source.kind != "camera" for source in self.sources)

    def _stream(self, *, names_unread: bool) -> Iterator[Row]:
        unread = {each.path: None for each in self.sources if names_unread and each.kind != "camera"}
        try:
            with self._planner.claiming(None, self.on_notice), closing(self._pieces_in_order()) as pieces:
                for piece in pieces:
                    yield from piece.rows
                    if not piece.tracker:
                        unread.pop(piece.source.path, None)
        except KeyboardInterrupt:
            yield from map(self._stopped_row, unread)
            raise
        yield from map(self._stopped_row, unread)

    def _pieces_in_order(self) -> Generator[Piece]:
        annotates_video = self.outputs.annotate and any(source.kind == "video" for source in self.sources)
        if not (annotates_video or self.outputs.report or self._main_faces):
            items = (WorkItem(source, self._planner.targets.annotated.get(source.path)) for source in self.sources)
            yield from map(self._count, self._pieces(items, in_order=True))
            return
        with open_journal(None) as journal:
            pieces = self._fill(journal, in_order=True)
            yield from self._held_back(pieces, journal) if self._main_faces else pieces
            self._illustrate(journal)

    def _held_back(self, pieces: Iterable[Piece], journal: Journal) -> Iterator[Piece]:
        """An input's rows come once it has ended or the run is stopped, when its main face is known."""

        def released(last: Piece) -> Iterator[Piece]:
            rows = self._kept(last.source.path, journal, journal.rows(last.source.path))
            yield from (last._replace(rows=[row]) for row in rows)

        unfinished: dict[str, Piece] = {}
        for piece in pieces:
            unfinished[piece.source.path] = piece
            if not piece.tracker:
                yield from released(unfinished.pop(piece.source.path))
        for piece in unfinished.values():
            yield from released(piece)

    def _fill(self, journal: Journal, *, in_order: bool = False) -> Iterator[Piece]:
        sources = self.sources if in_order else sorted(self.sources, key=lambda source: source.kind)
        for piece in self._pieces(self._items(sources, journal), in_order=in_order):
            if piece.fingerprint:
                journal.note_fingerprint(piece.source.path, piece.fingerprint)
            if piece.tracker:
                journal.add_stretch(piece.source.path, piece.rows, piece.tracker)
            else:
                journal.end_input(piece.source.path, piece.rows)
            yield self._count(piece)
        if self._main_faces:
            self._count_main_faces(self._main_faces, journal)

    def _kept(self, path: str, journal: Journal, rows: Iterable[Row]) -> Iterable[Row]:
        return self._main_faces.rows(path, journal, rows) if self._main_faces else rows

    def _count_main_faces(self, main_faces: MainFaces, journal: Journal) -> None:
        """So far, the tally was of all faces."""
        kept = Counter[str]()
        for path in self._paths:
            for row in main_faces.rows(path, journal, journal.rows(path)):
                kept[row["status"]] += 1
                kept["uncertain"] += bool(row.get("uncertain"))
        self.tally["others"] = max(0, self.tally["ok"] - kept["ok"])
        for name in ("ok", "no_face", "uncertain"):
            self.tally[name] = kept[name]
        for notice in main_faces.notices(self._paths, journal):
            self.on_notice(notice)

    def _items(self, sources: Iterable[Source], journal: Journal) -> Iterator[WorkItem]:
        """What is left to do. The rows that there are already are counted on the way."""
        named = journal.outputs()
        for source in sources:
            item = begin_rest(journal, source, self._planner.targets.annotated.get(source.path), named)
            if not item:
                self._count(Piece(source, []), journal.rows(source.path))
                continue
            if item.tracker:
                self._tally(journal.rows(source.path))
            yield item

    def _pieces(self, items: Iterable[WorkItem], *, in_order: bool) -> Iterator[Piece]:
        jobs, wanted = self._jobs, itertools.takewhile(lambda _: not self.stopping, items)
        if self._on_cluster:
            from mien.batch.cluster import pieces_from_cluster

            yield from pieces_from_cluster(wanted, self._worker)
            return
        for kind, group in itertools.groupby(wanted, lambda item: item.source.kind):
            pieces: Generator[Piece]
            if kind == "photo":
                pieces = map_in_order(self._worker.photo, group, jobs)
            else:
                # Cameras never end, so none can wait for its turn.
                streams = [self._worker.video(item) for item in group]
                pieces = interleave(streams, len(streams) if kind == "camera" else 1 if in_order else jobs)
            with closing(pieces):
                yield from pieces

    def _illustrate(self, journal: Journal) -> None:
        """The report and the annotated videos, which are made from the rows."""
        report, portraits = self.outputs.report, self._worker.portraits or {}
        # The report of cameras that ran earlier has portraits that cannot be taken again.
        is_past = self.outputs.resume and self._cameras.issuperset(self._paths) and not portraits
        if report and not (is_past and report.exists()):
            from mien.batch.reporting import write_report

            results = ((source, self._rows(source.path, journal)) for source in self.sources)
            write_report(
                report,
                journal,
                self._settings,
                self.classes,
                results,
                portraits,
                unfinished=self.was_cut_short,
                skipped=self.listing.skipped,
            )
        annotations = []
        for source in self.sources:
            target = self._planner.targets.annotated.get(source.path)
            if source.kind == "video" and target and not target.exists() and not self.stopping:
                entry = journal.entry(source.path)
                if entry and entry.tracker and not entry.harms_decoder:
                    journal.name_output(target, source.path)
                    stored, kept = partial(journal.rows, source.path), partial(self._kept, source.path, journal)
                    annotations.append(self._worker.annotate(source, stored, kept, target))
        with closing(interleave(annotations, min(len(annotations), self.runner.threads))) as shares:
            for source, done in shares:
                self.on_progress(DRAWING, source, done, 1)

    def _rows(self, path: str, journal: Journal) -> Iterator[Row]:
        """An input that is not read to its end says so, or the table would pass for whole."""
        yield from self._kept(path, journal, journal.rows(path))
        if path not in self._cameras and not journal.is_read(path):
            yield self._stopped_row(path)

    def _stopped_row(self, path: str) -> Row:
        way_out = "; go on with --resume" if self.outputs.table else ""
        return error_row(path, STOPPED + way_out, self._worker.models[path].label)

    def _save_rest(self, tables: dict[Path, list[str]], journal: Journal) -> None:
        for table, paths in tables.items():
            if not self.outputs.each_suffix or next(journal.rows(paths[0]), None):
                self._save(table, paths, journal)

    def _save(self, table: Path, paths: list[str], journal: Journal) -> None:
        if self.outputs.each_suffix:
            journal.name_output(table, paths[0])
        with replacing(table) as draft:
            writer_for(table)(draft, self.columns, (row for path in paths for row in self._rows(path, journal)))
            journal.own(draft)

    def _count(self, piece: Piece, earlier: Iterable[Row] = ()) -> Piece:
        self._tally(earlier)
        self.tally[piece.source.kind] += not piece.tracker
        self.on_progress(READING, piece.source, piece.done, self._tally(piece.rows))
        return piece

    def _tally(self, rows: Iterable[Row]) -> int:
        """Returns how many photos or frames the rows are of."""
        frames = 0
        for row in rows:
            self.tally[row["status"]] += 1
            self.tally["uncertain"] += bool(row.get("uncertain"))
            if row["status"] == "error":
                self.on_error(row)
            elif not row.get("face"):
                frames += 1
                self.tally["frames"] += row["frame"] is not None
        return frames

    def _resume(self, journal: Journal) -> None:
        if "device" not in (journal.settings or {}):
            device = self._settings["device"]
            self.on_notice(
                f"An earlier release began this run, and did not record its device; it goes on with {device}."
            )
        journal.restart(self._settings, only=journal.outdated().intersection(self._paths))
        self._fields |= fields_out_of_reach(journal, self._paths)
