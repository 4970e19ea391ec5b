"""Keeping one person of each video."""

import pickle
import tempfile
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace

import msgspec
import numpy as np

from mien.errors import InputError
from mien.faces import Faces
from mien.inference.census import Census, MainFace
from mien.inference.sequence import TrackedFrame
from mien.inference.tracking import Tracker
from mien.media.frame import Frame


def with_census(tracked: Generator[TrackedFrame], stored: bytes | None = None) -> Generator[TrackedFrame]:
    """Each tracker gets the census up to its frame. `stored` is the tracker that these frames go on from."""
    census = (Tracker.unpack(stored).census if stored else None) or Census()
    with closing(tracked):
        for frame, faces, tracker in tracked:
            census = census.after(frame, faces, tracker.visible, tracker.hidden)
            yield TrackedFrame(frame, faces, msgspec.structs.replace(tracker, census=census))


def main_faces(
    tracked: Generator[TrackedFrame], frames: Generator[Frame], on_choice: Callable[[MainFace], object] = lambda _: None
) -> Generator[tuple[Frame, Faces]]:
    """The faces wait on disk until all are known. `frames` decodes the same video once more, for its pictures."""
    census, count, failure = Census(), 0, None
    with tempfile.TemporaryFile() as waiting, closing(frames), closing(with_census(tracked)) as counted:
        try:
            for _, faces, tracker in counted:
                pickle.dump(faces, waiting)
                census, count = tracker.census or census, count + 1
        except InputError as error:
            failure = error
        on_choice(main := census.main_face())
        tracks = list(main.tracks)
        waiting.seek(0)
        for _, frame in zip(range(count), frames, strict=False):
            own = (faces := pickle.load(waiting))[np.isin(faces.tracks, tracks)]
            yield replace(frame, skipped=()), replace(own, tracks=np.zeros(len(own), int))
    if failure:
        raise failure
