"""The rows of each video's main face. The journal has those of all faces, since the choice comes at the end."""

import itertools
from collections.abc import Iterable, Iterator

from mien.batch.journal import Journal
from mien.inference.census import MainFace
from mien.inference.tracking import Tracker
from mien.outputs.rows import Row

ONLY_OTHERS = "only other faces"


class MainFaces:
    """Ask only about a video that this run has done with."""

    def __init__(self) -> None:
        self._chosen: dict[str, MainFace] = {}

    def of(self, path: str, journal: Journal) -> MainFace:
        if path not in self._chosen:
            census = Tracker.unpack(tracker).census if (tracker := journal.tracker(path)) else None
            self._chosen[path] = census.main_face() if census else MainFace()
        return self._chosen[path]

    def rows(self, path: str, journal: Journal, rows: Iterable[Row]) -> Iterator[Row]:
        """One for each frame. Errors, and the rows of a photo, pass as they are."""
        tracks = self.of(path, journal).tracks
        for frame, group in itertools.groupby(rows, lambda row: row.get("frame")):
            own = list(group)
            if frame is None or own[0]["status"] != "ok":
                yield from own
            elif main := next((row for row in own if row["track"] in tracks), None):
                yield main | {"face": 0, "track": 0}
            else:
                shared = {name: own[0][name] for name in ("source", "frame", "time_s", "model")}
                yield shared | {"status": "no_face", "message": ONLY_OTHERS}

    def notices(self, paths: Iterable[str], journal: Journal) -> Iterator[str]:
        doubts = [f"{path}: {doubt}." for path in paths for doubt in self.of(path, journal).doubts()]
        yield from doubts
        if doubts:
            yield "Check with --annotate. To choose yourself, leave out --main-face, and summarize with --merge."
