"""Single frames of a video, by time. Asking in the order of time costs one pass over the file."""

import threading
from collections import deque
from collections.abc import Generator
from pathlib import Path

import av
import numpy as np

from mien.errors import InputError
from mien.media.container import open_video
from mien.media.fingerprint import stamp_of
from mien.media.frame import Sampling
from mien.media.video import frames_at, read_video

_SLACK_S = 0.25  # how much later than asked a frame may be


class _Cursor(threading.local):
    """Each thread keeps its latest video open."""

    video: tuple[Path, str] | None = None
    time_s = 0.0
    asked: deque[float]
    frames: Generator[np.ndarray | None] | None = None


_cursor = _Cursor()


def still_at(path: Path, time_s: float) -> np.ndarray:
    """The first frame from that time on."""
    video = path.absolute(), stamp_of(str(path))
    if not _cursor.frames or video != _cursor.video or time_s <= _cursor.time_s + _SLACK_S:
        asked = _cursor.asked = deque()
        _cursor.frames = frames_at(str(path), iter(asked.popleft, None), time_s, _SLACK_S)
    _cursor.video, _cursor.time_s = video, time_s
    _cursor.asked.append(time_s)
    frames, _cursor.frames = _cursor.frames, None  # it stays away if it fails
    if (image := next(frames)) is None:
        raise InputError("no frame can be read at this time", str(path))
    _cursor.frames = frames
    return image


def length_of(path: Path) -> float:
    """In seconds. A browser's recording does not state it, and is read through."""
    with open_video(str(path)) as (container, _):
        if container.duration:
            return container.duration / av.time_base
    return max(frame.time_s or 0 for frame in read_video(str(path), Sampling(fps=1 / _SLACK_S))) + _SLACK_S
