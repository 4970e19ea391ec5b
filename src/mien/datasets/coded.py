"""Coded video: stretches of time with a label each, from a manifest's rows or from an ELAN tier."""

import math
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from mien.datasets.elan import choose_tier, read_eaf
from mien.datasets.problems import Problems
from mien.datasets.samples import GROUPS, Sample, class_name
from mien.datasets.times import UNITS, seconds_of
from mien.errors import InputError
from mien.wording import counted

FRAMES_PER_S = 2  # neighbouring frames teach little more
_OVERLAP_S, _OVERRUN_S = 0.05, 1  # by which coders' stretches may overlap, and outlast their video
_TIME_COLUMN = re.compile(r"(start|begin|onset|end|stop|offset|duration)[ _.]?(?:time)?[ _.(\[-]*([\w:.]*)[)\]]?")
_ROLES = {"begin": "start", "onset": "start", "stop": "end", "offset": "end"}


class Stretch(NamedTuple):
    start_s: float
    end_s: float  # infinite for the rest of the video
    label: str
    tags: Mapping[str, str]
    where: str
    box: Sequence[float] = ()


def time_columns(names: Iterable[str]) -> dict[str, tuple[str, float | None]]:
    """For `start`, `end` and `duration`: the column, and its unit in seconds, if that is one of time."""
    found: dict[str, tuple[str, float | None]] = {}
    for name in names:
        if match := _TIME_COLUMN.fullmatch(name):
            role, unit = _ROLES.get(match[1], match[1]), UNITS.get(match[2] or "s")
            if not found.get(role, ("", None))[1]:
                found[role] = name, unit
    return found


def times_in(tags: dict[str, str], columns: Mapping[str, tuple[str, float | None]], where: str) -> tuple[float, float]:
    """Take a stretch's times out of its row. A row without any is of the whole video."""
    times = {}
    for role, (name, unit) in columns.items():
        if cell := tags.pop(name):
            if not unit:
                raise InputError(f"{where}: cannot tell the unit of {name}; give seconds, in columns start and end")
            times[role] = seconds_of(cell, where, unit)
    if not columns or ("start" not in columns and times.keys() == {"duration"}):
        return 0, math.inf
    if "start" not in times or len(times) < 2:
        raise InputError(f"{where}: a stretch of video needs a start, and an end or a duration")
    start, end = times["start"], times["end"] if "end" in times else times["start"] + times["duration"]
    if not 0 <= start <= end:
        raise InputError(f"{where}: the stretch runs from {start:g} s to {end:g} s")
    return start, end


def frames_of(video: Path, home: Path, stretches: Sequence[Stretch], problems: Problems) -> list[Sample]:
    """Spread evenly over each stretch, clear of its ends, where coders agree least.

    A recording is named by its path from `home`, so that the splits stay the same when the data moves.
    """
    from mien.media.stills import length_of  # PyAV takes a while to import

    stretches, samples = sorted(stretches, key=lambda each: each[:2]), list[Sample]()
    for one, other in pairwise(each for each in stretches if not each.box):
        if one.end_s > other.start_s + _OVERLAP_S:
            problems.mistakes.append(f"{other.where}: it overlaps {one.where}, and a frame takes one label")
    try:
        length = length_of(video)
    except InputError as error:
        problems.skipped.extend(f"{each.where}: {error}" for each in stretches)
        return []
    recording = Path(os.path.relpath(video, home) if video.drive == home.drive else video).as_posix()
    for start, end, label, tags, where, box in stretches:
        if start >= length or math.inf > end > length + _OVERRUN_S:
            fault = f"{start:g} s to {end:g} s lies beyond the end of {video.name}, at {length:.1f} s"
            problems.mistakes.append(f"{where}: {fault}; are the times in seconds?")
            continue
        tags = tags if any(map(tags.get, GROUPS)) else {**tags, "recording": recording}
        whole = Sample.boxed(video, [(box, label)], is_partial=True) if box else Sample(video, expression=label)
        count = max(1, round((span := min(end, length) - start) * FRAMES_PER_S))
        samples += [replace(whole, tags=tags, time_s=round(start + span * (n + 0.5) / count, 3)) for n in range(count)]
    return samples


def read_tiers(files: Collection[Path], home: Path, tier: str | None, problems: Problems) -> list[Sample]:
    """Of ELAN files. Time without an annotation has no label; it is not taken for neutral."""
    coded: dict[Path, list[Stretch]] = {}
    for file in files:
        with problems.mistakes:
            eaf = read_eaf(file)
            name = choose_tier(eaf.tiers, tier, file, way="--data PATH#TIER")
            tags = {"subject": who} if (who := eaf.participants.get(name)) else {}
            labelled = [each for each in eaf.tiers[name] if each.text and not each.text.endswith("?")]
            if left_out := len(eaf.tiers[name]) - len(labelled) + eaf.unaligned.get(name, 0):
                annotations = counted(left_out, "annotation")
                problems.notes.append(f"{file}: passed over {annotations} without times, text or certainty.")
            with problems.skipped:
                coded.setdefault(_video_of(file, eaf.media), []).extend(
                    Stretch(start, end, class_name(text), tags, f"{file}, {name} at {start:g} s")
                    for start, end, text in labelled
                )
    return [
        sample for video, stretches in coded.items() for sample in frames_of(video, home.resolve(), stretches, problems)
    ]


def _video_of(file: Path, media: Sequence[str]) -> Path:
    """Where the ELAN file says, or else beside it, as after a move to another computer."""
    if not media:
        raise InputError(f"{file} links no video")
    for place in (file.parent / media[0].replace("\\", "/"), file.parent / PureWindowsPath(media[0]).name):
        if place.is_file():
            return place.resolve()
    raise InputError(f"{file}: its video {media[0]} is not there; put it beside the ELAN file")
