"""What a worker does with one input."""

import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mien.errors import InputError
from mien.faces import Faces
from mien.inference.model import Model
from mien.inference.runner import Runner
from mien.media.fingerprint import fingerprint_of
from mien.media.frame import Frame, Sampling
from mien.media.listing import Source
from mien.outputs.rows import Row, error_row, face_rows

if TYPE_CHECKING:
    from mien.summary.portraits import CameraPortraits

STRETCH_FRAMES, STRETCH_S = 100, 0.25


class WorkItem(NamedTuple):
    source: Source
    annotated: Path | None
    tracker: bytes | None = None  # to go on from
    suspect: bool = False  # an earlier run ended while reading it


class Piece(NamedTuple):
    """A stretch of a video with the tracker after it, or else an input's closing rows."""

    source: Source
    rows: list[Row]
    tracker: bytes | None = None
    done: float = 1  # share of the input
    fingerprint: str = ""  # of the input, with its first piece


@dataclass
class Worker:
    """Its methods import late what only videos, drawing or a resumed run need, which keeps start-up short."""

    runner: Runner
    sampling: Sampling
    models: dict[str, Model]  # of each input
    alone: bool  # whether an input has all cores to itself
    points: bool = False
    main_face: bool = False
    stopping: threading.Event = field(default_factory=threading.Event)
    portraits: dict[str, CameraPortraits] | None = None  # of cameras, whose frames cannot be read again

    def photo(self, item: WorkItem) -> Piece:
        path = item.source.path
        if fault := self._fault(item):
            return self._failed(item, fault)
        fingerprint = fingerprint_of(path)
        try:
            frame, faces = self.runner.analyze(self.runner.decode(path, self.models[path]), alone=self.alone)
        except InputError as error:
            return self._failed(item, error)
        if self.main_face:
            faces = faces.largest()
        if item.annotated:
            from mien.outputs.annotation import save_annotated

            save_annotated(item.annotated, frame.image, faces, self.models[path].modality.least_drawn_side)
        return Piece(item.source, self._rows(item, frame, faces), fingerprint=fingerprint)

    def video(self, item: WorkItem) -> Generator[Piece]:
        """Once told to stop, a file is left without its closing piece, and a camera is at its end."""
        if self.stopping.is_set():
            return
        failure = self._fault(item)
        if not failure:
            failure = yield from self._stretches(item)
        if failure:
            yield self._failed(item, failure)
        elif item.source.kind == "camera" or not self.stopping.is_set():
            yield Piece(item.source, [])

    def failure(self, source: Source) -> InputError | None:
        """Why an input would give nothing but an error row, if it would."""
        if Path(source.path).is_fifo():  # it can be read only once
            return None
        try:
            if source.kind == "photo":
                self.runner.decode(source.path, self.models[source.path])
            else:
                with closing(self.runner.track(source, self.sampling)) as frames:
                    next(frames, None)
        except InputError as error:
            return error
        return None

    def annotate(
        self,
        source: Source,
        stored: Callable[[], Iterable[Row]],
        kept: Callable[[Iterable[Row]], Iterable[Row]],
        target: Path,
    ) -> Generator[tuple[Source, float]]:
        """Write a video's annotated copy, and yield the share that is done. `kept` selects the rows to draw."""
        from mien.outputs.annotated_video import annotate_video, shows_points

        card, modality, rows = self.models[source.path].card, self.models[source.path].modality, stored()
        with ExitStack() as stack:
            lacks_points = (row["status"] == "ok" and "x_0" not in row for row in stored())
            if card.measures_points and shows_points(self.sampling) and any(lacks_points):
                # It was first read without annotating. Reading it again gives the same rows, and their points.
                pieces = stack.enter_context(closing(self._stretches(WorkItem(source, target))))
                rows = (row for piece in pieces for row in piece.rows)
            shares = annotate_video(source.path, self.sampling, kept(rows), card, target, modality, self.runner.options)
            for done in stack.enter_context(closing(shares)):
                if self.stopping.is_set():
                    return
                yield source, done

    def _stretches(self, item: WorkItem) -> Generator[Piece, None, InputError | None]:
        source, rows, frames, cut_at, failure = item.source, list[Row](), 0, time.monotonic(), None
        fingerprint = fingerprint_of(source.path)
        with ExitStack() as stack:
            watchers = []
            if source.kind == "camera" and item.annotated:
                from mien.outputs.annotated_video import annotating

                watchers.append(stack.enter_context(annotating(item.annotated, self.sampling.start)))
            if source.kind == "camera" and self.portraits is not None:
                from mien.summary.portraits import CameraPortraits

                watchers.append(self.portraits.setdefault(source.path, CameraPortraits()).add)
            try:
                tracked = self.runner.track(source, self.sampling, item.tracker, alone=self.alone)
                if self.main_face:
                    from mien.inference.main_face import with_census

                    tracked = with_census(tracked, item.tracker)
                for frame, faces, tracker in stack.enter_context(closing(tracked)):
                    rows += self._rows(item, frame, faces)
                    frames += 1
                    for watch in watchers:
                        watch(frame, faces)
                    if self.stopping.is_set():
                        break
                    if frames == STRETCH_FRAMES or time.monotonic() - cut_at > STRETCH_S:
                        yield Piece(source, rows, tracker.pack(), frame.done, fingerprint)
                        rows, frames, cut_at, fingerprint = [], 0, time.monotonic(), ""
            except InputError as error:
                failure = error
        if rows:
            yield Piece(source, rows, tracker.pack(), frame.done, fingerprint)
        return failure

    def _rows(self, item: WorkItem, frame: Frame, faces: Faces) -> list[Row]:
        # A video's annotated copy is drawn later, from its rows.
        needs_points = self.points or (item.annotated and item.source.kind == "video")
        return face_rows(frame, faces, self.models[item.source.path].label, ["points"] if needs_points else [])

    def _fault(self, item: WorkItem) -> InputError | None:
        if not item.suspect or item.source.kind == "camera":
            return None
        from mien.batch.probe import decoder_fault
        from mien.inference.tracking import Tracker

        tracker = Tracker.unpack(item.tracker) if item.tracker else None
        after = (tracker.index, tracker.time_s) if tracker else None
        modality = self.models[item.source.path].card.modality
        stretch = (modality, self.sampling, after) if item.source.kind == "video" else None
        fault = decoder_fault(item.source.path, stretch)
        return InputError(fault) if fault else None

    def _failed(self, item: WorkItem, error: InputError) -> Piece:
        return Piece(item.source, [error_row(item.source.path, error.reason, self.models[item.source.path].label)])
