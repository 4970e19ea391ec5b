"""Which modality each input has, and what follows for listing inputs and working on many."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from mien.concurrency import Progress, map_in_order, usable_cores
from mien.errors import InputError
from mien.media.frame import Sampling
from mien.media.kinds import VIDEO_SUFFIXES
from mien.media.listing import Listing, list_sources
from mien.media.series import first_leap, frame_files, own_times
from mien.modalities import AUTO, DEFAULT, all_modalities, modality_named
from mien.modalities.base import NO_OPTIONS, DecodeOptions, Input, Modality, preview_of


def modality_of(given: Input) -> Modality:
    """What an input says of itself."""
    return next(each for each in all_modalities() if each.recognises(given))


def likely_modality(path: Path, options: DecodeOptions = NO_OPTIONS) -> Modality:
    """For a path that is known to be one input, such as a data set's sample."""
    return next(each for each in all_modalities() if each.is_likely(path, options))


def read_preview(path: Path, options: DecodeOptions = NO_OPTIONS) -> np.ndarray | None:
    """The picture that a table's boxes refer to, by the first modality that can read it."""
    for each in all_modalities():
        if path.suffix.lower() in each.suffixes or each.is_likely(path, options):
            with suppress(InputError):
                return preview_of(each.decode(path, options))
    return None


def modality_of_frames(path: Path) -> Modality:
    """What a recording says of itself, by its first frame if it is a folder."""
    for each in all_modalities():
        with suppress(InputError):
            first = frame_files(path, each.kind_of)[0] if each.is_flat and path.is_dir() else path
            if each.is_flat and (first.suffix.lower() in each.suffixes or each.recognises(first)):
                return each
    return modality_named(DEFAULT)


def stills_of(path: Path, times: Iterable[float], rate: float | None) -> Iterator[tuple[float, np.ndarray]]:
    """As `read_stills`, of a recording of any kind."""
    modality = modality_of_frames(path)
    if modality.is_default and not path.is_dir():
        from mien.media.video import read_stills  # FFmpeg takes a while to load

        yield from read_stills(str(path), times, rate)
        return
    for time_s in sorted(set(times)):
        yield from (
            (time_s, frame.image) for frame in islice(modality.frames(str(path), Sampling(start=time_s, rate=rate)), 1)
        )


def list_inputs(
    inputs: Iterable[str], modality: str = DEFAULT, options: DecodeOptions = NO_OPTIONS, *, joins_frames: bool = False
) -> Listing:
    """As `list_sources`, with the arrays and folders that are inputs of this modality, or with AUTO of any."""
    if modality == AUTO:
        return list_sources(
            inputs, is_one_input=lambda folder: not modality_of(folder).is_default, joins_frames=joins_frames
        )
    chosen = modality_named(modality)
    return list_sources(
        inputs,
        chosen.kind_of,
        partial(chosen.is_one_input, options=options),
        joins_frames=joins_frames and chosen.is_flat,
    )


def guesses(inputs: Iterable[tuple[str, Modality]], options: DecodeOptions, rate: float | None = None) -> list[str]:
    """A sentence for each thing that is guessed of some inputs."""
    found = defaultdict[str, list[str]](list)
    for path, modality in inputs:
        if rate and Path(path).suffix.lower() in VIDEO_SUFFIXES:
            found["a video that is timed by its own clock, in place of --rate"].append(path)
        elif guess := _guess_of_frames(Path(path), modality) or modality.guess(Path(path), options):
            found[guess].append(path)
    return [
        f"Reading {first}{f' and {len(others):,} more' if others else ''} as {guess}."
        for guess, (first, *others) in found.items()
    ]


def _guess_of_frames(path: Path, modality: Modality) -> str | None:
    with suppress(InputError):  # reading it will name the fault
        if modality.is_flat and path.is_dir():
            files = frame_files(path, modality.kind_of)
            if own_times(map(modality.clock_of, files)):
                return "a recording that is timed by the camera's clock, in place of --rate"
            leap = first_leap(files)
            doubt = f", although these leap from {leap[0].name} to {leap[1].name}" if leap else ""
            return f"a recording with its frames in the order of their numbers{doubt}"
    return None


def workers_for(modalities: Iterable[str], threads: int) -> int:
    return min([threads, *(modality_named(name).most_at_once for name in modalities)])


def map_samples[Sample, Result](
    work: Callable[[Sample], Result], samples: Sequence[Sample], title: str, track: Progress
) -> Iterable[Result]:
    """In order, on as many cores as their `modality` allows."""
    workers = workers_for({getattr(sample, "modality", DEFAULT) for sample in samples}, usable_cores())
    return track(map_in_order(work, samples, workers), title, len(samples))
