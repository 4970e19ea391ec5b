"""The public way to run a model."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np

from mien.errors import InputError, UsageError
from mien.faces import Faces
from mien.inference.model import Model, load_model
from mien.inference.parallel import map_in_order
from mien.inference.pipeline import Pipeline
from mien.inference.runtime import provider_of, threads_for_one_photo, usable_cores
from mien.media.frame import Frame
from mien.media.listing import list_sources
from mien.media.photo import Photo, read_photo


class Analyzer:
    """A loaded model and its settings. Safe to share between threads.

    Args:
        model: the name of a shipped model, or the path of a `.mien` file.
        threads: how many to use; by default, one for each core.
        device: `cpu` or `cuda`.
        min_score: how sure the detector must be that something is a face; by default, as the model's card says.
        min_face: the smallest face wanted, in pixels. Smaller ones are dropped, and large photos are searched
            finely enough to find faces of this size, which takes longer.
        crops: take each picture to be one face already.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = "default",
        *,
        threads: int | None = None,
        device: str = "cpu",
        min_score: float | None = None,
        min_face: float | None = None,
        crops: bool = False,
    ) -> None:
        if threads is not None and threads < 1:
            raise UsageError(f"threads must be 1 or more, not {threads}")
        if min_score is not None and not 0.01 <= min_score <= 1:
            raise UsageError(f"min_score must be from 0.01 to 1, not {min_score}")
        if min_face is not None and not min_face > 0:
            raise UsageError(f"min_face must be a size in pixels above 0, not {min_face}")
        self.model = model if isinstance(model, Model) else load_model(model)
        self.threads = threads or usable_cores()
        self.min_score, self.min_face, self.crops = min_score, min_face, crops
        # One photo is fastest spread over the cores; many are fastest with a core each.
        self._one_core = Pipeline(self.model, 1, device)
        self._all_cores = Pipeline(self.model, threads_for_one_photo(threads), device)
        # Graphs load on first use, but a wrong call should fail now.
        self.model.stages_for(crops=crops)
        provider_of(device)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.card.classes

    def analyze(self, photo: Photo) -> Faces:
        """The faces in a path, bytes, PIL image or RGB array. Raises InputError if it cannot be read."""
        return self._run(self._all_cores, photo)[1]

    __call__ = analyze

    def stream(
        self, inputs: Photo | Iterable[Photo], *, on_error: Callable[[InputError], object] | None = None
    ) -> Iterator[tuple[Frame, Faces]]:
        """Each photo of a file, a folder or a list, in order, with its faces.

        One that cannot be read raises InputError; given `on_error`, that is called instead and the rest go on.
        """

        def work(photo: Photo | InputError) -> tuple[Frame, Faces] | InputError:
            return photo if isinstance(photo, InputError) else self.attempt(photo)

        for outcome in map_in_order(work, _photos(inputs), self.threads):
            if not isinstance(outcome, InputError):
                yield outcome
            elif on_error:
                on_error(outcome)
            else:
                raise outcome

    def attempt(self, photo: Photo, *, alone: bool = False) -> tuple[Frame, Faces] | InputError:
        """For a pool of workers: one photo on the calling thread, or on all threads if it is the only one."""
        try:
            return self._run(self._all_cores if alone else self._one_core, photo)
        except InputError as error:
            return error

    def _run(self, pipeline: Pipeline, photo: Photo) -> tuple[Frame, Faces]:
        frame = Frame(os.fspath(photo) if isinstance(photo, str | os.PathLike) else "", read_photo(photo))
        return frame, pipeline.analyze(frame.image, crop=self.crops, min_score=self.min_score, min_face=self.min_face)


def _photos(inputs: Photo | Iterable[Photo]) -> Iterator[Photo | InputError]:
    is_one = not isinstance(inputs, Iterable) or isinstance(inputs, str | bytes | bytearray | memoryview | np.ndarray)
    photos: Any = [inputs] if is_one else inputs
    for photo in photos:
        if isinstance(photo, str | os.PathLike):
            yield from (source.path for source in list_sources([os.fspath(photo)]).sources)
        elif isinstance(photo, bytes):
            yield photo
        else:
            # The caller may refill or close it once we ask for the next, which is before a worker gets to it.
            try:
                yield read_photo(photo).copy()
            except InputError as error:
                yield error


@cache
def _default_analyzer(crops: bool) -> Analyzer:
    return Analyzer(crops=crops)


def analyze(photo: Photo, *, crops: bool = False) -> Faces:
    """The faces in a path, bytes, PIL image or RGB array, by the default model."""
    return _default_analyzer(crops).analyze(photo)
