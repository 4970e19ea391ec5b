"""Blinks, as brief rises of `au43`."""

from typing import NamedTuple

import cv2
import numpy as np

from mien.summary.recording import Recording
from mien.summary.timeline import Timeline

CLOSED_EYES = "au43"
LEAST_FPS = 15  # a blink may be over in 0.1 s, and slower video misses many
LONGEST_S = 0.5  # eyes that stay shut for longer are closed, or look down
# A blink starts and ends at the first of these heights over the eyes' level around it, and reaches the second.
EDGE, HEIGHT = 0.125, 0.25


class Blinks(NamedTuple):
    starts: np.ndarray
    ends: np.ndarray
    firsts: np.ndarray  # each blink's first frame in the timeline
    watched: np.ndarray  # (M,) the frames of the timeline in which a blink would show
    watched_s: float

    @property
    def per_minute(self) -> float:
        return 60 * len(self.starts) / self.watched_s


def shows_eyes(recording: Recording, person: Timeline) -> np.ndarray:
    if (closure := recording.measures.get(CLOSED_EYES)) is None:
        return np.zeros_like(person.usable)
    return person.usable & ~np.isnan(closure[person.faces])


def blinks_of(recording: Recording, person: Timeline) -> Blinks | None:
    """None where the eyes were not measured, or the frames are too far apart."""
    lengths, watched = person.ends - person.starts, shows_eyes(recording, person)
    if not watched.any() or not 1e-4 < (step := float(np.median(lengths))) < 1.02 / LEAST_FPS:
        return None
    watched &= lengths < 2 / LEAST_FPS
    if not (watched_s := float(lengths[watched].sum())):
        return None
    closure, reach = recording.measures[CLOSED_EYES][person.faces], round(LONGEST_S / step / 2)
    kernel, bounds = np.ones((1, 2 * reach + 1), np.uint8), []
    follows = np.append(False, watched[:-1] & (person.starts[1:] - person.ends[:-1] < step / 2))
    rise = np.full(len(closure), np.nan, np.float32)
    frames = np.flatnonzero(watched)
    for stretch in np.split(frames, np.flatnonzero(~follows[frames])[1:]):
        # The top-hat keeps what is narrower than the kernel, so a smile's narrowed eyes are no blink.
        rise[stretch] = cv2.morphologyEx(closure[None, stretch], cv2.MORPH_TOPHAT, kernel)[0]
        rise[stretch[[0, -1]]] = np.where(rise[stretch[[0, -1]]] > EDGE, np.nan, 0)
    for first, after in np.flatnonzero(np.diff(rise > EDGE, prepend=False, append=False)).reshape(-1, 2):
        if rise[first - 1 : after + 1].max() >= HEIGHT:  # NaN unless the eyes are seen open on both sides
            bounds.append((first, after - 1))
    firsts, lasts = np.array(bounds, int).reshape(-1, 2).T
    return Blinks(person.starts[firsts], person.ends[lasts], firsts, watched, watched_s)
