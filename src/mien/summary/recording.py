"""One source's rows, as compact arrays."""

import math
import re
import sys
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mien.faces import BOX, LOW_CONFIDENCE, NO_TRACK
from mien.outputs.rows import Row

HOLE_S = 2
MEASURED = re.compile(r"yaw|pitch|roll|gaze_[xy]|au\d+|\w+_celsius")  # the columns that a study follows over time
_ANY_STOP = "the run was stopped"  # as every release has begun that message


@dataclass(frozen=True)
class Recording:
    """N faces, in the order of time. A photo has no frame times, and its faces have NaN."""

    source: str
    classes: tuple[str, ...]
    models: frozenset[str]
    failure: str
    frame_times: np.ndarray  # of every analysed frame, with or without a face
    explained_gaps: Mapping[str, np.ndarray]  # the times of frames without a face, by their row's message
    times: np.ndarray  # (N,)
    tracks: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    uncertain: np.ndarray
    usable: np.ndarray  # also where the table does not say
    doubts: np.ndarray  # why a face is uncertain, or ""
    probabilities: np.ndarray
    measures: Mapping[str, np.ndarray]  # by column; NaN where the cell is empty

    @property
    def is_video(self) -> bool:
        return len(self.frame_times) > 0

    @property
    def was_stopped(self) -> bool:
        return self.failure.startswith(_ANY_STOP)

    def frame_ends(self) -> np.ndarray:
        """A frame stands for the time until the next; before a hole or the end, for as long as is usual."""
        steps = np.diff(self.frame_times)
        usual = np.median(steps) if len(steps) else 0
        following = np.append(self.frame_times[1:], np.inf)
        return np.where(following - self.frame_times > max(HOLE_S, 3 * usual), self.frame_times + usual, following)


class Recorder:
    """Takes a source's rows in any order."""

    def __init__(self, source: str, classes: tuple[str, ...], measures: Sequence[str] = ()) -> None:
        self.source, self.classes, self.models, self.failure = source, classes, set[str](), ""
        self._names = ["score", "uncertain", *BOX, *(f"p_{name}" for name in classes)]
        self.measures, self._measured = measures, array("f")
        self._usable, self._doubts = array("b"), list[str]()
        self._times, self._tracks, self._numbers = array("d"), array("q"), array("f")
        self._gaps: dict[str, array[float]] = {}

    def add(self, row: Row) -> None:
        self.models.add(row["model"])
        time_s, track = row.get("time_s"), row.get("track")
        if row["status"] == "ok":
            self._times.append(math.nan if time_s is None else time_s)
            self._tracks.append(NO_TRACK if track is None else track)
            self._usable.append(row.get("usable") is not False)
            self._doubts.append(sys.intern(str(row.get("message") or "")))
            self._numbers.extend([row.get(name) or 0 for name in self._names])
            self._measured.extend([row.get(name, math.nan) for name in self.measures])
        elif row["status"] == "error":
            self.failure = row.get("message") or "failed"
        elif time_s is not None:
            self._add_gap(time_s, str(row.get("message") or ""))

    def _add_gap(self, time_s: float, message: str) -> None:
        self._gaps.setdefault(message, array("d")).append(time_s)

    def extend(self, block: Mapping[str, np.ndarray]) -> None:
        """Many rows of a video, as columns. `status` says whether a row has a face."""
        self.models.update(block["model"])
        found = block["status"]
        for time_s, message in zip(block["time_s"][~found].tolist(), block["message"][~found], strict=True):
            self._add_gap(time_s, message)
        self._doubts += map(sys.intern, block["message"][found])
        for store, names in (
            (self._times, ["time_s"]),
            (self._tracks, ["track"]),
            (self._usable, ["usable"]),
            (self._numbers, self._names),
            (self._measured, self.measures),
        ):
            store.frombytes(np.array([block[name][found] for name in names], store.typecode).T.tobytes())

    def finish(self) -> Recording:
        times = np.asarray(self._times)
        order = slice(None) if (np.diff(times) >= 0).all() else times.argsort(kind="stable")
        numbers = np.asarray(self._numbers).reshape(-1, len(self._names))[order]
        measured = np.asarray(self._measured).reshape(len(times), len(self.measures))[order]
        return Recording(
            source=self.source,
            classes=self.classes,
            models=frozenset(filter(None, self.models)),
            failure=self.failure,
            frame_times=np.unique(np.concatenate([times[~np.isnan(times)], *self._gaps.values()])),
            explained_gaps={message: np.unique(each) for message, each in self._gaps.items() if message},
            times=times[order],
            tracks=np.asarray(self._tracks)[order],
            scores=numbers[:, 0],
            uncertain=numbers[:, 1] > 0,
            usable=np.asarray(self._usable, bool)[order],
            doubts=np.array(self._doubts, object)[order],
            boxes=numbers[:, 2:6],
            probabilities=numbers[:, 6:],
            measures=dict(zip(self.measures, measured.T, strict=True)),
        )


def reasons_in(doubt: str) -> list[str]:
    """Low confidence is named only where the picture gives no reason."""
    reasons = [each.strip() for each in doubt.split(",") if each.strip()] or ["no reason given"]
    return [each for each in reasons if each != LOW_CONFIDENCE] or reasons


def recording_of(source: str, classes: tuple[str, ...], rows: Iterable[Row]) -> Recording:
    recorder = Recorder(source, classes)
    for row in rows:
        recorder.add(row)
    return recorder.finish()
