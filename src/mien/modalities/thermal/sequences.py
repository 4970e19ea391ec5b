"""Thermal recordings, however they are held, as frames of one brightness scale with any true temperatures."""

import itertools
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.errors import InputError
from mien.media.frame import Frame, Playback, Recording, Sampling, converted
from mien.media.kinds import VALUE_SUFFIXES, Kind, kind_of
from mien.media.photo import reading, source_of
from mien.media.series import frame_files, named, own_times, read_series, times_at
from mien.modalities.thermal import exports
from mien.modalities.thermal.formats import Heat, Raw, clock_of, developed, raw_of, read_raw, units_of
from mien.modalities.thermal.heat import levels_for_all
from mien.modalities.thermal.units import to_celsius

SAMPLES = 9  # frames from all over a recording, which settle its units and its brightness scale


class Series(NamedTuple):
    """Frames that can be read in any order."""

    names: list[str]  # for messages
    read: Callable[[int], Raw]
    clock: Callable[[int], float | None] = lambda index: None  # in seconds from any moment


def is_frames(shape: tuple[int, ...]) -> bool:
    """Whether an array is (T, H, W), and no single picture in grey or in colour."""
    return len(shape) == 3 and min(shape) > 1 and shape[2] > 4


def thermal_kind(path: Path) -> Kind | None:
    """As `kind_of`, with arrays and exported text."""
    if path.suffix.lower() not in VALUE_SUFFIXES or not path.is_file():
        return kind_of(path)
    with suppress(InputError), reading(path):
        if path.suffix.lower() == ".npy":
            return "video" if is_frames(_mapped(path).shape) else "photo"
        with path.open("rb") as file:
            blocks = list(itertools.islice(exports.blocks_in(file), 2))
        return None if not blocks or blocks[0].is_table else "video" if blocks[1:] else "photo"
    return "photo"  # reading it will name the fault


def read_sequence(given: Recording, sampling: Sampling, units: str | None, playback: Playback) -> Generator[Frame]:
    """As `read_video`. A frame's `values` are its degrees Celsius, if they are known."""
    with reading(given, "damaged recording"):
        if isinstance(given, np.ndarray) or Path(given).is_dir() or Path(given).suffix.lower() in VALUE_SUFFIXES:
            yield from _series_frames(_series(given), source_of(given), sampling, units, playback)
        else:
            yield from _video_frames(given, sampling, units, playback)


def _video_frames(path: str, sampling: Sampling, units: str | None, playback: Playback) -> Generator[Frame]:
    from mien.media.video import read_spread, read_video  # FFmpeg takes a while to load

    @cache  # not before the first frame, so that a file without any says why
    def developer() -> Callable[[Raw], Heat]:
        return _developer([raw_of(image) for image in read_spread(path, SAMPLES)], units)

    frames = read_video(path, sampling, playback.after, threads=playback.threads, on_packet=playback.pulse, deep=True)
    return converted(frames, lambda image: developer()(raw_of(image)))


def _series_frames(
    series: Series, source: str, sampling: Sampling, units: str | None, playback: Playback
) -> Generator[Frame]:
    count = len(series.names)
    times = own_times(map(series.clock, range(count)), playback.pulse) or times_at(sampling.rate, count)
    with named(series.names[0]):
        samples = [series.read(0)]

    def read(index: int) -> Raw:
        playback.pulse()
        with named(series.names[index]):
            if (form := _form(raw := series.read(index))) != _form(samples[0]):
                raise InputError(f"it has {form}, and {series.names[0]} has {_form(samples[0])}")
        return raw

    for index in np.unique(np.linspace(0, len(times) - 1, SAMPLES).astype(int))[1:].tolist():
        with suppress(InputError):  # the frames before a damaged one are still read
            samples.append(read(index))
    develop = _developer(samples, units)
    return read_series(source, times, lambda index: develop(read(index)), sampling, playback.after)


def _series(given: Recording) -> Series:
    def numbered(count: int) -> list[str]:
        return [f"frame {index}" for index in range(count)]

    if isinstance(given, np.ndarray):
        return Series(numbered(len(given)), lambda index: raw_of(given[index]))
    if (path := Path(given)).is_dir():
        files = frame_files(path, thermal_kind)
        return Series([file.name for file in files], lambda at: read_raw(files[at]), lambda at: clock_of(files[at]))
    if path.suffix.lower() == ".npy":
        # Mapped anew for each frame, or all that was read would stay in memory.
        return Series(numbered(len(_mapped(path))), lambda index: raw_of(np.array(_mapped(path)[index])))
    with path.open("rb") as file:
        blocks = list(exports.blocks_in(file))

    def read(index: int) -> Raw:
        with path.open("rb") as file:
            return raw_of(exports.read_block(file, blocks[index]), blocks[index].units)

    return Series(numbered(len(blocks)), read, lambda index: blocks[index].time_s)


def _mapped(path: Path) -> np.ndarray:
    return np.lib.format.open_memmap(path, "r")


def _form(raw: Raw) -> str:
    return "{1}x{0} ".format(*raw.values.shape) + ("shades" if raw.values.dtype == np.uint8 else "readings")


def _developer(samples: Sequence[Raw], given_units: str | None) -> Callable[[Raw], Heat]:
    if not samples:
        raise InputError("its first frame does not decode")
    units = next(filter(None, map(partial(units_of, given=given_units), samples)), None)
    if given_units and not units:
        raise InputError("its frames are pictures or raw counts, to which --units cannot apply; leave that out")
    frames = [to_celsius(raw.values, units) if units else raw.values for raw in samples]
    return partial(developed, units=units, levels=levels_for_all(frames, is_celsius=bool(units)))
