"""What is known of one person in a video: where they were, where they were heading, and how they looked."""

import math
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from mien.imaging.appearance import body_of, is_same_body, look_of
from mien.imaging.boxes import centres, sizes
from mien.imaging.face import rolls_of
from mien.inference.detections import Detections

LOOK_EVERY_S, LOOKS = 0.5, 4
VELOCITY_LAG_S = 0.15
YOUNG_S = 0.5
SETTLED_SHIFT = 0.2  # face sizes
CALMING = 0.75  # the share of its restlessness that a face keeps from one frame to the next


class Moment(NamedTuple):
    image: np.ndarray
    time_s: float
    scene: np.ndarray  # its thumbnail


class Track(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    number: int
    face: Detections  # of one face, as last seen
    born_s: float
    seen_s: float
    kept_look_s: float
    velocity: np.ndarray  # of its centre, in pixels a second
    # Clear earlier ones, then the latest. A journal of format 2 holds another kind, under this field's own name.
    looks: tuple[np.ndarray, ...] = msgspec.field(default=(), name="heads")
    aside: tuple[float, float] = (0, 0)  # pixels from where its latest look was taken to where it proved to be
    scene: np.ndarray = msgspec.field(default_factory=lambda: np.empty(0))  # in which it was last seen
    body: tuple[np.ndarray, np.ndarray] | None = None  # its box at the last detection, and the shoulders under that
    restlessness: float = 0  # the most that its look has lately changed from one frame to the next
    doubtful: bool = False  # since it was seen, it left the picture or somebody else was in its place
    stayed: bool = False  # its face is lost, as when it is turned away or covered, but its head has not left

    @property
    def box(self) -> np.ndarray:
        return self.face.boxes[0]

    @cached_property
    def roll(self) -> float:
        return float(rolls_of(self.face.landmarks)[0])

    @property
    def is_young(self) -> bool:
        return self.seen_s - self.born_s < YOUNG_S

    @property
    def is_settled(self) -> bool:
        """Whether its last detection still gives a good box. That of a face which is coming into view does not."""
        if self.body is None or self.is_young:
            return False
        return bool(np.abs(self.box - self.body[0]).max() < SETTLED_SHIFT * sizes(self.box))

    def look_in_place(self, image: np.ndarray) -> np.ndarray:
        """At the very place of its latest look."""
        return look_of(image, self.box - np.tile(self.aside, 2), self.roll)

    def has_stayed_seated(self, image: np.ndarray) -> bool:
        return self.body is not None and is_same_body(self.body[1], body_of(image, self.body[0]))

    def with_body(self, image: np.ndarray) -> Track:
        return replace(self, body=(self.box, body_of(image, self.box)))

    @staticmethod
    def start(number: int, face: Detections, look: np.ndarray, now: Moment) -> Track:
        return Track(
            number=number,
            face=face,
            born_s=now.time_s,
            seen_s=now.time_s,
            kept_look_s=now.time_s,
            velocity=np.zeros(2),
            looks=(look, look),
            scene=now.scene,
        )

    def moved(
        self, face: Detections, look: np.ndarray, now: Moment, change: float, *, clear: bool, aside: complex = 0
    ) -> Track:
        elapsed = max(now.time_s - self.seen_s, 1e-3)
        measured = (centres(face.boxes[0]) - centres(self.box)) / elapsed
        keep = clear and now.time_s - self.kept_look_s >= LOOK_EVERY_S
        # Its first look stays, so that a spell of turning away does not push out all the plain ones.
        earlier = (*self.looks[:-1], look) if keep else self.looks[:-1]
        return replace(
            self,
            face=face,
            seen_s=now.time_s,
            kept_look_s=now.time_s if keep else self.kept_look_s,
            velocity=measured + (self.velocity - measured) * math.exp(-elapsed / VELOCITY_LAG_S),
            looks=(earlier[0], *earlier[1:][1 - LOOKS :], look),
            aside=(aside.real, aside.imag),
            scene=now.scene,
            restlessness=max(change, CALMING * self.restlessness),
            doubtful=False,
            stayed=False,
        )
