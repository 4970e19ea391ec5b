"""Frames that are stored one by one, as the files of a folder or the planes of an array, as those of a video."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from mien.errors import InputError
from mien.media.frame import SKIPPED_STEP_S, Developed, Frame, Playback, Position, Sampling, SkippedFrame
from mien.media.kinds import Kind, is_own_output, kind_of
from mien.media.photo import read_photo, reading

_NUMBER = re.compile(r"\d+")


def runs_of(files: Iterable[Path]) -> list[list[Path]]:
    """The groups of files whose names differ only in their numbers, each in the order of those."""
    groups = defaultdict[str, list[Path]](list)
    for file in files:
        groups[_NUMBER.sub("0", file.name).lower()].append(file)
    return [sorted(group, key=lambda file: (_numbers(file), file)) for group in groups.values() if len(group) > 1]


def runs_in(folder: Path, kind_of: Callable[[Path], Kind | None]) -> list[list[Path]]:
    """Of the single pictures that lie in a folder."""
    files = [file for file in folder.iterdir() if not file.name.startswith(".") and not file.is_dir()]
    return runs_of(file for file in sorted(files) if kind_of(file) == "photo" and not is_own_output(file))


def frame_files(folder: Path, kind_of: Callable[[Path], Kind | None] = kind_of) -> list[Path]:
    """In their order. Raises InputError unless the folder has one run of pictures."""
    with reading(folder):
        runs = runs_in(folder, kind_of)
    if len(runs) != 1:
        cause = f"frames named like {runs[0][0].name} and others like {runs[1][0].name}" if runs else "no frames"
        raise InputError(f"it holds {cause}; give each recording a folder of its own")
    return runs[0]


def first_leap(run: Sequence[Path]) -> tuple[Path, Path] | None:
    """Two neighbours whose numbers are further apart than the others', as where a frame is missing."""
    pairs = list(itertools.pairwise(run))
    steps = [[new - old for old, new in zip(*map(_numbers, pair), strict=True)] for pair in pairs]
    usual = min(steps, key=lambda step: sum(map(abs, step)))
    return next((pair for pair, step in zip(pairs, steps, strict=True) if step != usual), None)


@contextmanager
def named(frame: str) -> Iterator[None]:
    """An error says which frame it is about, since its row has only the recording's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{frame}: {error.reason}") from error


def read_folder(folder: str, sampling: Sampling, playback: Playback) -> Generator[Frame]:
    def picture(index: int) -> Developed:
        playback.pulse()
        with named(files[index].name):
            return read_photo(files[index]), None

    with reading(folder):
        files = frame_files(Path(folder))
        yield from read_series(folder, times_at(sampling.rate, len(files)), picture, sampling, playback.after)


def own_times(clocks: Iterable[float | None], pulse: Callable[[], object] = lambda: None) -> list[float] | None:
    """From the first frame's, if the camera's clock tells all frames apart."""
    stamps = list[float]()
    for stamp in clocks:
        pulse()
        if stamp is None or (stamps and stamp < stamps[-1] + 1e-6):
            return None
        stamps.append(stamp)
    return [round(stamp - stamps[0], 6) for stamp in stamps]


def times_at(rate: float | None, count: int) -> list[float]:
    if not rate:
        raise InputError("it holds several frames, and no times for them; give --rate, the number in each second")
    return [round(index / rate, 6) for index in range(count)]


def read_series(
    source: str, times: Sequence[float], read: Callable[[int], Developed], sampling: Sampling, after: Position | None
) -> Generator[Frame]:
    """As `read_video`. Only the frames that are wanted are decoded."""

    def image_at(index: int) -> np.ndarray:
        return read(index)[0]

    skipped, time_s = list[SkippedFrame](), None
    for index in range(after.frame + 1 if after else 0, len(times)):
        if sampling.is_over(time_s := times[index]):
            break
        if sampling.wants(time_s, after and after.time_s):
            after = Position(index, time_s)
            image, values = read(index)
            yield Frame(source, image, *after, (index + 1) / len(times), tuple(skipped), values)
            skipped = []
        elif after and time_s - (skipped[-1] if skipped else after).time_s >= SKIPPED_STEP_S:
            skipped.append(SkippedFrame(time_s, partial(image_at, index)))
    if not after:
        raise sampling.nothing_read(source, time_s)


def _numbers(file: Path) -> list[int]:
    return [int(digits) for digits in _NUMBER.findall(file.name)]
