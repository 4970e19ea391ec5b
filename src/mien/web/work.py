"""Turning one upload into rows. It knows nothing of HTTP."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mien.errors import InputError
from mien.faces import Faces
from mien.inference.census import MainFace
from mien.inference.main_face import main_faces
from mien.inference.model import Model
from mien.inference.runner import DecodedInput, Runner
from mien.inference.sequence import TrackedFrame
from mien.media.frame import Frame, Sampling
from mien.media.listing import Source
from mien.modalities.inputs import guesses
from mien.outputs.rows import Row, columns, error_row, face_rows
from mien.web import previews
from mien.web.archives import FIELDS, Item, items_in
from mien.web.drawings import drawing_of
from mien.web.uploads import is_zip


@dataclass
class Work:
    """One upload and its settings."""

    name: str
    runner: Runner
    sampling: Sampling
    wants_preview: bool
    optional: tuple[str, ...]  # the fields that are shown on request
    main_face: bool = False
    member: str | None = None  # of a zip, the only one to read
    preview: dict[str, Any] | None = None
    failure: str | None = None
    skipped: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    stopping: threading.Event = field(default_factory=threading.Event)
    _inputs: int = 1
    _done: float = 0  # inputs, and the share of the one that is being read

    @property
    def progress(self) -> float:
        return self._done / self._inputs

    @property
    def extras(self) -> dict[str, Any]:
        """What an answer holds beside the rows."""
        extras = {"preview": self.preview, "detail": self.failure, "skipped": self.skipped, "notices": self.notices}
        return {name: each for name, each in extras.items() if each}

    def rows(self, upload: bytes | Path) -> Iterator[Row]:
        """Each with all its columns. An input that cannot be read ends with an error row."""
        if isinstance(upload, bytes):
            return self._of_input(self.name, upload)
        if is_zip(upload):
            return self._of_zip(upload)
        return self._of_input(self.name, Item("", self.runner.list_inputs([str(upload)]).sources[0]))

    def _of_zip(self, path: Path) -> Iterator[Row]:
        """A zip that holds one input lends it its name. It has failed only if all its inputs have."""
        try:
            items, self.skipped = items_in(path, self.runner, self.sampling.rate, self.member)
        except InputError as error:
            yield self._failed(self.name, error, self.runner.model)
            return
        parts, self._inputs = list[dict[str, Any]](), len(items)
        for number, item in enumerate(items):
            if self.stopping.is_set():
                return
            name = f"{self.name}/{item.member}" if items[1:] or self.member else self.name
            self.preview, self.failure, self._done, known = None, None, number, len(self.notices)
            yield from self._of_input(name, item)
            own = {"preview": self.preview, "detail": self.failure, "notices": self.notices[known:]}
            parts.append({"member": item.member, "source": name, **own})
        self.failure = self.failure if all(part["detail"] for part in parts) else None
        self.preview = {"parts": parts} if self.wants_preview else None

    def _of_input(self, name: str, given: bytes | Item) -> Iterator[Row]:
        model = self.runner.model
        try:
            if isinstance(given, Item) and given.source.kind == "video":
                model = self.runner.model_for(given.source)
                frames = self._of_video(name, given.source, model)
            else:
                photo: Any = given if isinstance(given, bytes) else Path(given.source.path)
                photo = FIELDS.decode(photo) if isinstance(given, Item) and given.is_field else photo
                model = self.runner.model_for(photo)
                frames = self._of_photo(self.runner.decode(photo, model))
            if isinstance(given, Item) and given.source.kind == "video":
                said = guesses([(given.source.path, model.modality)], self.runner.options, self.sampling.rate)
                self.notices += [each.replace(given.source.path, name) for each in said]
            with closing(frames):
                for frame, faces in frames:
                    yield from rows_of(replace(frame, source=name), faces, model, self.optional, self.wants_preview)
        except InputError as error:
            yield self._failed(name, error, model)

    def _of_photo(self, decoded: DecodedInput) -> Generator[tuple[Frame, Faces]]:
        frame, faces = self.runner.analyze(decoded)
        if self.wants_preview:
            self.preview = previews.of_scene(decoded.scene, decoded.model, among=self._inputs)
        yield frame, faces.largest() if self.main_face else faces

    def _of_video(self, name: str, source: Source, model: Model) -> Generator[tuple[Frame, Faces]]:
        stills, before = previews.Stills(model, Path(source.path), among=self._inputs), self._done
        moments = list[tuple[int | None, float | None]]()

        def tracked() -> Generator[TrackedFrame]:
            with closing(self.runner.track(source, self.sampling, alone=False)) as frames:
                for each in frames:
                    if self.stopping.is_set():
                        return
                    if self.wants_preview:
                        stills.add(each.frame)
                        self.preview = stills.preview
                    if self.main_face:
                        moments.append((each.frame.index, each.frame.time_s))
                    self._done = before + each.frame.done
                    yield each

        def tell(main: MainFace) -> None:
            self.notices += [f"{name}: {doubt}." for doubt in main.doubts()]

        if self.main_face:  # rows need no pictures, so the video is not decoded again
            yield from main_faces(tracked(), (Frame(name, np.empty(0), *moment) for moment in moments), tell)
        else:
            with closing(tracked()) as frames:
                yield from ((frame, faces) for frame, faces, _ in frames)

    def _failed(self, name: str, error: InputError, model: Model) -> Row:
        self.failure = error.reason
        return _empty_row(model, self.optional) | error_row(name, error.reason, model.label)


def rows_of(frame: Frame, faces: Faces, model: Model, optional: tuple[str, ...], is_drawn: bool) -> list[Row]:
    """Each with all columns, and if `is_drawn` with the lines that the page draws on its face."""
    empty = _empty_row(model, optional)
    rows = [empty | row for row in face_rows(frame, faces, model.label, optional)]
    if is_drawn:
        for row, face in zip(rows, faces, strict=False):
            row["drawing"] = drawing_of(face)
    return rows


def _empty_row(model: Model, optional: tuple[str, ...]) -> Row:
    return dict.fromkeys(columns([model.card], [*model.modality.measures, *optional]))
