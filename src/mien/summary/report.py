"""One HTML file, with no script and nothing to fetch, that shows what a run found."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from mien.inference.trust import warnings_for
from mien.modalities.base import DecodeOptions
from mien.summary.gallery import Gallery
from mien.summary.lanes import SLOTS, lanes_of
from mien.summary.pages import clock, css_colours, write_page
from mien.summary.portraits import CameraPortraits, portraits_of, remark_on
from mien.summary.recording import Recording
from mien.summary.sources import Finder, Found
from mien.summary.timeline import Timeline, people_and_glimpses

MOST_EPISODES = 1000  # of a person, that are written out
MOST_GLIMPSES = 24  # of a video, with a portrait
_TICK_STEPS_S = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)


class Report:
    """Takes one recording at a time, and keeps only what the page will show."""

    def __init__(self, settings: Mapping[str, Any], smooth_s: float) -> None:
        self.settings, self.smooth_s = settings, smooth_s
        self.colours: dict[str, str] = {}
        self.models: set[str] = set()
        self.videos: list[dict[str, Any]] = []
        self.gallery = Gallery(DecodeOptions(grid=settings.get("grid")))
        self.failures: list[tuple[str, str]] = []
        self.tally = Counter[str]()

    def add(
        self,
        recording: Recording,
        timelines: Sequence[Timeline],
        find: Finder,
        camera: CameraPortraits | None = None,
    ) -> None:
        """Pictures come from the file that `find` gives, or from those that were taken as a camera ran."""
        self.models |= recording.models
        self.colours |= css_colours(recording.classes)
        unsure, unusable = (int(each.sum()) for each in (recording.uncertain & recording.usable, ~recording.usable))
        self.tally.update(faces=len(recording.times), uncertain=unsure, unusable=unusable)
        if recording.was_stopped:
            self.tally["unread"] += 1
        elif recording.failure:
            self.failures.append((recording.source, recording.failure))
        if recording.is_video:
            self._add_video(recording, timelines, find(), camera)
        elif recording.models and not recording.failure:
            self.gallery.add(recording, cache(find))

    def write(self, path: Path, *, unfinished: bool = False, skipped: Mapping[str, str] | None = None) -> None:
        """`skipped` says why each file in the folders was not read."""
        shown = vars(self) | {"warnings": warnings_for(self.models), "skipped": skipped or {}}
        write_page(path, "summary/report.html", **shown, slots=SLOTS, unfinished=unfinished)

    def _add_video(
        self, recording: Recording, timelines: Sequence[Timeline], found: Found, camera: CameraPortraits | None
    ) -> None:
        start, end = float(recording.frame_times[0]), float(recording.frame_ends()[-1])
        length = max(end - start, 1e-3)
        regular, glimpses = people_and_glimpses(timelines)
        timelines = regular + glimpses[:MOST_GLIMPSES]
        if found.file:
            portraits = portraits_of(found.file, recording, timelines, self.settings.get("rate"))
        else:
            portraits = [camera.portraits[person.tracks[0]] if camera else [] for person in timelines]
        people = [
            {
                "title": person.title,
                "named": bool(person.name),
                "tracks": person.tracks,
                "seen_s": person.seen_s,
                "episode_count": len(person.episodes),
                "episodes": person.episodes[:MOST_EPISODES],
                "portraits": pictures,
                **lanes_of(person, recording, start, length),
            }
            for person, pictures in zip(regular, portraits, strict=False)
        ]
        glimpsed = [
            {"track": each.tracks[0], "at": each.starts[0], "frames": len(each.faces), "portraits": pictures}
            for each, pictures in zip(glimpses, portraits[len(regular) :], strict=False)
        ]
        step = next((step for step in _TICK_STEPS_S if length / step <= 5), length / 4)
        ticks = [count * step for count in range(math.ceil(start / step), math.ceil((end - 0.12 * length) / step))]
        self.videos.append(
            {
                "source": recording.source,
                "failure": recording.failure,
                "classes": recording.classes,
                "length_s": length,
                "frames": len(recording.frame_times),
                "ticks": [(100 * (at - start) / length, clock(at, tenths=step < 1)) for at in ticks],
                "people": people,
                "glimpses": glimpsed,
                "glimpse_count": len(glimpses),
                "remark": remark_on(found.remark if found.file or not camera else "", has_pictures=any(portraits))
                if timelines
                else "",
            }
        )
