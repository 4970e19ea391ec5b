"""Keeping each person's number along one video.

A tracker is a value: each frame makes a new one, so any of them can be stored and gone on from.
"""

import cmath
import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import msgspec
import numpy as np
from msgspec.structs import replace

from mien.imaging.appearance import compare, is_calm, is_cut, look_of, scene_of
from mien.imaging.boxes import clip, intersections, ious, sizes
from mien.inference.anchoring import Anchor
from mien.inference.census import Census
from mien.inference.detections import Detections
from mien.inference.matching import UNBROKEN, match, sightings_of
from mien.inference.smoothing import FilterState
from mien.inference.track import Moment, Track
from mien.media.frame import Frame, SkippedFrame

DETECT_EVERY_S = 0.16
CALM_DETECT_EVERY_S = 0.49  # while the faces hardly move, and nothing changes beside them
FAINT_SHARE = 0.5  # of min_score: a turned or half-hidden face that scores this much keeps its track, but starts none
FOLLOW_CHANGE = 0.7  # a face that changes more from one frame to the next is detected anew
REMEMBERED_S, MOST_HIDDEN = 60, 64
HEAD_GONE = 2.6  # a place that is this unlike a head holds none

type Finder = Callable[[np.ndarray, float], Detections]  # the faces of a picture that score above a limit


class Tracker(msgspec.Struct, frozen=True, kw_only=True):
    """The tracks as of one frame."""

    index: int = -1
    time_s: float = -math.inf
    detected_s: float = -math.inf
    detected_scene: np.ndarray | None = None
    size: tuple[int, int] = (0, 0)
    scene: np.ndarray | None = None
    visible: tuple[Track, ...] = ()  # left to right
    hidden: tuple[Track, ...] = ()  # the latest first
    started: int = 0  # tracks so far
    filters: dict[int, FilterState | None] = {}  # by track; whoever reads the faces keeps it
    anchors: dict[int, Anchor | None] = {}  # likewise
    census: Census | None = None  # whoever wants the main face keeps it

    def step(self, frame: Frame, find: Finder, min_score: float) -> Tracker:
        """The tracks after one more frame. `find` is called only if needed."""
        assert frame.index is not None and frame.time_s is not None
        now = Moment(frame.image, frame.time_s, scene_of(frame.image))
        # A sensor's values are taken at exact places, for which a box must be fresh.
        calm_s = CALM_DETECT_EVERY_S if frame.values is None else 0
        step = partial(Tracker._step, now=now, find=cache(partial(find, now.image)), min_score=min_score, calm_s=calm_s)
        if not all(track.looks for track in (*self.visible, *self.hidden)):
            return self._upgraded(now).step(frame, find, min_score)
        after = step(self, forgiving=not frame.skipped)
        has_new = after.started > self.started
        if frame.skipped and any(track.seen_s == self.time_s or (track.stayed and has_new) for track in after.hidden):
            after = self._renumbered(step(self._bridged(frame.skipped, find, min_score)))
        return replace(after, index=frame.index)

    def _step(
        self,
        *,
        now: Moment,
        find: Callable[[float], Detections],
        min_score: float,
        forgiving: bool = True,
        every_s: float = DETECT_EVERY_S,
        calm_s: float = 0,
    ) -> Tracker:
        size = (now.image.shape[1], now.image.shape[0])
        is_new = size != self.size or self.scene is None or is_cut(self.scene, now.scene)
        earlier = self if size == self.size else self._resized(size)
        if not (is_new or self._is_due(now, every_s, calm_s)) and (followed := self._follow(now)) is not None:
            after = replace(self, visible=followed)
        else:
            after = earlier._assign(now, find(FAINT_SHARE * min_score), min_score, forgiving=forgiving)
        visible = tuple(sorted(after.visible, key=lambda track: (track.box[0], track.box[1])))
        return replace(after, visible=visible, time_s=now.time_s, scene=now.scene)

    def _is_due(self, now: Moment, every_s: float, calm_s: float) -> bool:
        """Whether it is time to run the detector."""
        if (elapsed := now.time_s - self.detected_s) < every_s:
            return False
        is_settled = all(track.is_settled for track in self.visible) and not any(each.stayed for each in self.hidden)
        if elapsed >= calm_s or self.detected_scene is None or not is_settled:
            return True
        return not is_calm(self.detected_scene, now.scene, [track.box for track in self.visible], self.size)

    def _upgraded(self, now: Moment) -> Tracker:
        """A journal of format 2 has no looks that can be compared. Faces that were in view get theirs now."""
        kept = () if self.scene is None or is_cut(self.scene, now.scene) else self.visible
        looks = (track.look_in_place(now.image) for track in kept)
        visible = (replace(track, looks=(look, look), scene=now.scene) for track, look in zip(kept, looks, strict=True))
        return replace(self, visible=tuple(visible), hidden=())

    def _bridged(self, skipped: Sequence[SkippedFrame], find: Finder, min_score: float) -> Tracker:
        """Over a second, a head may change as much as at a cut. The frames between tell which it was."""
        tracker = self
        for time_s, view in skipped:
            now = Moment(image := view(), time_s, scene_of(image))
            tracker = tracker._step(now=now, find=partial(find, image), min_score=min_score, every_s=math.inf)
        return replace(tracker, detected_s=-math.inf)

    def _renumbered(self, after: Tracker) -> Tracker:
        """Without the tracks that came and went between two frames, which no row would name."""
        new = sorted(track.number for track in after.visible if track.number >= self.started)
        numbers = {number: self.started + place for place, number in enumerate(new)}
        return replace(
            after,
            visible=tuple(replace(track, number=numbers.get(track.number, track.number)) for track in after.visible),
            hidden=tuple(track for track in after.hidden if track.number < self.started),
            started=self.started + len(new),
        )

    def _follow(self, now: Moment) -> tuple[Track, ...] | None:
        """Each face, moved to where its look now lies; None unless each one still matches."""
        boxes = np.reshape([track.box for track in self.visible], (-1, 4))
        if len(boxes) > 1 and np.triu(intersections(boxes, boxes), 1).any():
            return None
        followed = []
        for track in self.visible:
            size, expected = float(sizes(track.box)), track.velocity * (now.time_s - track.seen_s)
            apart = compare(track.looks[-1], look := look_of(now.image, track.box + np.tile(expected, 2), track.roll))
            aside = complex(*track.aside) + apart.shift * cmath.rect(size, math.radians(track.roll))
            shift = expected + np.array([aside.real, aside.imag])
            box = clip(track.box + np.tile(shift, 2), *self.size)
            if apart.change > FOLLOW_CHANGE or sizes(box) < 0.95 * size:
                return None
            face = track.face._replace(boxes=box[None], landmarks=track.face.landmarks + shift)
            look = look if apart.shift else track.looks[-1]  # so that steps too small to measure add up
            followed.append(track.moved(face, look, now, apart.change, clear=False, aside=aside))
        return tuple(followed)

    def _assign(self, now: Moment, found: Detections, min_score: float, *, forgiving: bool) -> Tracker:
        """Give each face the likeliest track that is free, or else a new one."""
        tracks, sightings = (*self.visible, *self.hidden), sightings_of(now.image, found, min_score)
        offers, awaited, yielded = match(tracks, len(self.visible), sightings, now, forgiving=forgiving)
        visible, started = [], self.started
        for face, seen in enumerate(sightings):
            one = found.select(np.array([face]))
            if offer := offers.get(face):
                visible.append(tracks[offer.place].moved(one, seen.looks[0], now, offer.change, clear=seen.is_clear))
            elif seen.sure and face not in awaited:
                visible.append(Track.start(started, one, seen.looks[0], now))
                started += 1
        gone = yielded | {offer.place for offer in offers.values()}
        boxes = np.reshape([track.box for track in visible], (-1, 4))
        newcomers = boxes[np.array([track.number >= self.started for track in visible], bool)]
        hidden = [
            self._lost(track, now, boxes, newcomers)
            for place, track in enumerate(tracks)
            if place not in gone and (track.stayed or now.time_s - track.seen_s < REMEMBERED_S)
        ]
        return replace(
            self,
            visible=tuple(track.with_body(now.image) for track in visible),
            hidden=tuple(hidden[:MOST_HIDDEN]),
            started=started,
            detected_s=now.time_s,
            detected_scene=now.scene,
        )

    def _lost(self, track: Track, now: Moment, others: np.ndarray, newcomers: np.ndarray) -> Track:
        """What became of a track that has no face in this frame, given the boxes of those that have."""
        if track.doubtful:
            return track
        box = track.box[None]
        is_at_edge = min(*track.box[:2], *(self.size - track.box[2:])) < 0.1 * sizes(track.box)
        stayed, is_just_lost = False, track.seen_s == self.time_s
        if (is_just_lost or track.stayed) and not (ious(box, others) > 0.2).any():
            apart = compare(track.looks[-1], track.look_in_place(now.image))
            limit = UNBROKEN + track.restlessness if is_just_lost else HEAD_GONE
            stayed = apart.change < limit or (apart.change < HEAD_GONE and track.has_stayed_seated(now.image))
        is_replaced = (ious(box, newcomers) > 0.3).any()
        return replace(track, stayed=stayed, doubtful=bool(is_replaced or (is_at_edge and not stayed)))

    def _resized(self, size: tuple[int, int]) -> Tracker:
        stretch = np.divide(size, np.maximum(self.size, 1))

        def stretched(track: Track) -> Track:
            face = track.face._replace(boxes=track.face.boxes * np.tile(stretch, 2))
            return replace(track, face=face, velocity=track.velocity * stretch, body=None)

        return replace(
            self, size=size, visible=tuple(map(stretched, self.visible)), hidden=tuple(map(stretched, self.hidden))
        )

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self, enc_hook=lambda array: (array.dtype.str, array.shape, array.tobytes()))

    @staticmethod
    def unpack(packed: bytes) -> Tracker:
        def array(_: type, parts: tuple[str, list[int], bytes]) -> np.ndarray:
            return np.frombuffer(parts[2], parts[0]).reshape(parts[1])

        return msgspec.msgpack.decode(packed, type=Tracker, dec_hook=array)
