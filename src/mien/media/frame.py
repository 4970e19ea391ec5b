"""One picture and where it came from, and which frames of a video are wanted."""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mien.errors import InputError, UsageError

_ROUNDING_S = 0.00101  # Matroska stores whole milliseconds
_RATES = (1e-6, 100_000)  # times are kept to a microsecond, and must rise
SKIPPED_STEP_S = 0.095  # how close the frames are that come with a wanted one

type Recording = str | np.ndarray  # the path of a video or of a folder of frames, or the frames themselves
type Developed = tuple[np.ndarray, np.ndarray | None]  # a frame's image and values


class SkippedFrame(NamedTuple):
    time_s: float
    view: Callable[[], np.ndarray]  # makes its image, which is seldom needed


@dataclass(frozen=True, eq=False)
class Frame:
    source: str  # the path as given or found; "" for a photo held in memory
    image: np.ndarray = field(repr=False)  # (H, W, 3) uint8 RGB, upright
    index: int | None = None  # None for a photo, as is the time
    time_s: float | None = None
    done: float = field(default=1, repr=False)  # the share of its source that has been read; 0 if unknown
    # A few that `fps` left out before it, to track by.
    skipped: tuple[SkippedFrame, ...] = field(default=(), repr=False)
    values: np.ndarray | None = field(default=None, repr=False)  # what a sensor measured, such as degrees Celsius


class Position(NamedTuple):
    frame: int
    time_s: float


class Playback(NamedTuple):
    """How a recording is read, which changes none of its frames."""

    after: Position | None = None  # the frame that was taken last
    threads: int = 1
    pulse: Callable[[], object] = lambda: None  # is called as decoding goes on


@dataclass(frozen=True)
class Sampling:
    """The frames from `start` and before `end`, in seconds; with `fps`, the first in each 1/fps from `start`."""

    fps: float | None = None
    start: float = 0
    end: float | None = None
    rate: float | None = None  # frames in each second of a file that holds no times

    def __post_init__(self) -> None:
        if self.fps is not None and not 0 < self.fps < math.inf:
            raise UsageError(f"fps must be above 0, not {self.fps}")
        if self.rate is not None and not _RATES[0] <= self.rate <= _RATES[1]:
            raise UsageError(f"rate must be from {_RATES[0]:f} to {_RATES[1]:,} frames a second, not {self.rate}")
        if not 0 <= self.start < math.inf or (self.end is not None and not self.start < self.end < math.inf):
            raise UsageError(f"start must be 0 or more, and before end; got start {self.start} and end {self.end}")

    def is_over(self, time_s: float) -> bool:
        return self.end is not None and time_s >= self.end - 1e-6

    def wants(self, time_s: float, last_taken_s: float | None) -> bool:
        if time_s < self.start - 1e-6:
            return False
        if self.fps is None or last_taken_s is None:
            return True
        now, then = (math.floor((at - self.start + _ROUNDING_S) * self.fps) for at in (time_s, last_taken_s))
        return now > then

    def nothing_read(self, path: str, last_s: float | None) -> InputError:
        """For a source that gave no frame, and was read up to the one at `last_s`."""
        last = f"its last frame is at {last_s:.3f} s" if last_s is not None else "it has none"
        cause = "none lies between start and end" if self.is_over(last_s or 0) else last
        return InputError(f"no frame to read: {cause}", path)


def converted(frames: Generator[Frame], convert: Callable[[np.ndarray], Developed]) -> Generator[Frame]:
    def seen(view: Callable[[], np.ndarray]) -> np.ndarray:
        return convert(view())[0]

    with closing(frames):
        for frame in frames:
            image, values = convert(frame.image)
            skipped = tuple(each._replace(view=partial(seen, each.view)) for each in frame.skipped)
            yield replace(frame, image=image, skipped=skipped, values=values)
