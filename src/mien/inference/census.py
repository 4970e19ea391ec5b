"""Who was seen in a video, and how much, so that its main face can be chosen at the end.

Like the tracker that carries it, a census is a value, and its size does not grow with the number of frames.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from mien.faces import Faces
from mien.imaging.appearance import compare, completions, likeliest, look_of
from mien.imaging.boxes import centres, sizes
from mien.inference.track import Track
from mien.media.frame import Frame

CHECK_EVERY_S = 0.5
LONGEST_STEP_S = 1  # that one frame stands for
MOVED = 0.025  # face sizes
CHANGED = 0.45  # noise, compression and light change a poster's look by up to 0.35
NEW_EXPRESSION = 0.6  # the least step in a class's probability that is no noise
ALIKE = 0.9  # the two most alike of 51 people in one studio are 0.93 apart
WALKING, WALKING_WEIGHT = 0.6, 0.25  # face sizes a second; and how much such time counts
NEAR = 2.5  # face sizes, within which somebody who walks by may hide a face
# What a face counts for if it is quite still, and what moving and changing add, each in full at this share of checks.
STILL_WEIGHT, MOVING_WEIGHT, CHANGING_WEIGHT, LIVELY = 0.1, 0.4, 0.5, 0.08
LOOKS, MOST_PEOPLE = 8, 32
CLOSE_SECOND = 0.5  # of the main face's weight
NAMED_S = 0.4  # a face that is left out for this long is more than a glimpse, and may be a whole response


class Anchor(NamedTuple):
    """Where a face last moved to."""

    box: np.ndarray
    roll: float
    look: np.ndarray


class Person(msgspec.Struct, frozen=True, kw_only=True):
    tracks: frozenset[int]
    beside: frozenset[int] = frozenset()  # tracks that were in view at the same time, its own too
    seen_s: float = 0
    presence: float = 0  # seconds times pixels of face size; half of that at the picture's side
    checks: int = 0
    moves: int = 0
    changes: int = 0
    looks: tuple[np.ndarray, ...] = ()  # each unlike the one before
    anchor: Anchor | None = None
    probabilities: np.ndarray | None = None  # when its expression last changed
    checked_s: float | None = None

    @property
    def weight(self) -> float:
        return self.presence * self.liveliness

    @property
    def liveliness(self) -> float:
        """A poster neither moves nor changes, and with a moving camera it only moves."""
        moving, changing = (min(1, count / max(LIVELY * self.checks, 1)) for count in (self.moves, self.changes))
        return STILL_WEIGHT + MOVING_WEIGHT * moving + CHANGING_WEIGHT * changing

    def checked(self, frame: Frame, track: Track, probabilities: np.ndarray | None) -> Person:
        """A face that is not usable has no `probabilities`."""
        is_usable, known = probabilities is not None, self.probabilities
        is_new = False
        if probabilities is not None and known is not None:
            is_new = bool(np.abs(probabilities - known).max() > NEW_EXPRESSION)
        here = Anchor(track.box, track.roll, look_of(frame.image, track.box, track.roll))
        moved = changed = False
        if anchor := self.anchor:
            # At the very same place, since a still face's box trembles.
            apart = compare(anchor.look, look_of(frame.image, anchor.box, anchor.roll))
            moved = abs(apart.shift) > MOVED or (is_usable and apart.change > CHANGED)
        looks = self.looks
        if len(completions(track.box)) == 1:  # two faces that are half hidden by one thing look alike
            changed = moved and bool(looks) and compare(looks[-1], here.look).change > CHANGED
            looks = _first_and_last((*looks, here.look)) if changed or not looks else looks
        return replace(
            self,
            checks=self.checks + 1,
            moves=self.moves + moved,
            changes=self.changes + (is_new or (changed and is_usable)),
            probabilities=probabilities if is_new or known is None else known,
            looks=looks,
            anchor=here if moved or not anchor else anchor,
            checked_s=frame.time_s,
        )

    def unlikeness(self, other: Person) -> float:
        """Infinite if they were in view together."""
        if not self.beside.isdisjoint(other.tracks):
            return np.inf
        pairs = ((self.looks[at], look) for look in other.looks for at in likeliest(list(self.looks), look, 3))
        return min((compare(*pair).unlikeness for pair in pairs), default=np.inf)

    def joined(self, other: Person) -> Person:
        sums = ("seen_s", "presence", "checks", "moves", "changes")
        return Person(
            tracks=self.tracks | other.tracks,
            beside=self.beside | other.beside,
            looks=_first_and_last(self.looks + other.looks),
            **{name: getattr(self, name) + getattr(other, name) for name in sums},
        )


class MainFace(NamedTuple):
    tracks: frozenset[int] = frozenset()
    has_rival: bool = False  # another face came close, or is far more alive
    instead_s: float = 0  # for how long faces were seen that never were beside it, and so may be the same person

    def doubts(self) -> Iterator[str]:
        if self.has_rival:
            yield "another face could be its main one"
        if self.instead_s >= NAMED_S:
            yield f"left out {self.instead_s:,.1f} s of a face that shows only while the main one is away"


class Census(msgspec.Struct, frozen=True, kw_only=True):
    time_s: float | None = None
    current: dict[int, Person] = {}  # by track, of those that may still go on
    past: tuple[Person, ...] = ()

    def after(self, frame: Frame, faces: Faces, visible: Sequence[Track], hidden: Iterable[Track]) -> Census:
        assert frame.time_s is not None
        elapsed = 1e-6 if self.time_s is None else min(frame.time_s - self.time_s, LONGEST_STEP_S)
        in_view = frozenset(track.number for track in visible)
        readings = dict(zip(faces.tracks[faces.usable].tolist(), faces.probabilities[faces.usable], strict=True))
        walkers = {track.number: track for track in visible if np.hypot(*track.velocity) > WALKING * sizes(track.box)}
        current = dict(self.current)
        for track in visible:
            person = current.get(track.number) or Person(tracks=frozenset([track.number]))
            centrality = 1 - abs(centres(track.box)[0] / frame.image.shape[1] - 0.5)
            presence = elapsed * float(sizes(track.box) * centrality)
            presence *= WALKING_WEIGHT if track.number in walkers else 1
            beside = person.beside if in_view <= person.beside else person.beside | in_view
            person = replace(person, beside=beside, seen_s=person.seen_s + elapsed, presence=person.presence + presence)
            is_due = person.checked_s is None or frame.time_s - person.checked_s > CHECK_EVERY_S - 1e-3
            if is_due and not _is_passed(track, walkers.values()):
                person = person.checked(frame, track, readings.get(track.number))
            current[track.number] = person
        ended = sorted(current.keys() - in_view - {track.number for track in hidden})
        past = reduce(_with, [current.pop(number) for number in ended], self.past)
        return Census(time_s=frame.time_s, current=current, past=past)

    def main_face(self) -> MainFace:
        people = reduce(_with, (self.current[number] for number in sorted(self.current)), self.past)
        if not people:
            return MainFace()
        main, *others = people
        return MainFace(
            main.tracks,
            has_rival=any(other.weight > CLOSE_SECOND * main.weight or _is_livelier(other, main) for other in others),
            instead_s=sum(other.seen_s for other in others if main.beside.isdisjoint(other.tracks)),
        )


def _with(people: tuple[Person, ...], new: Person) -> tuple[Person, ...]:
    """The weightiest first. The new one joins the person whom it resembles most, if it clearly does."""
    apart, others = [person.unlikeness(new) for person in people], list(people)
    if min(apart, default=np.inf) < ALIKE:
        new = others.pop(int(np.argmin(apart))).joined(new)
    return tuple(sorted([*others, new], key=lambda person: -person.weight)[:MOST_PEOPLE])


def _is_livelier(one: Person, other: Person) -> bool:
    return one.seen_s >= 1 and one.liveliness > 3 * other.liveliness


def _is_passed(track: Track, walkers: Collection[Track]) -> bool:
    reach = ((other, NEAR * max(sizes(track.box), sizes(other.box))) for other in walkers if other is not track)
    return any(np.hypot(*(centres(other.box) - centres(track.box))) < near for other, near in reach)


def _first_and_last(looks: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    return looks[: LOOKS // 2] + looks[LOOKS // 2 :][-LOOKS // 2 :]
