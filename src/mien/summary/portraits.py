"""Small pictures for the report: whose a track is, and what a photo showed."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from mien.errors import InputError
from mien.faces import LOW_CONFIDENCE, Faces
from mien.imaging.boxes import centres, sizes
from mien.imaging.resample import fit_within, view_matrix, warp
from mien.media.frame import Frame
from mien.modalities.inputs import stills_of
from mien.outputs.annotation import annotate
from mien.summary.recording import Recording, reasons_in
from mien.summary.sources import UNCHECKED
from mien.summary.timeline import Timeline

PORTRAITS = 4  # of each person, spread over their time, so that a swap shows
PORTRAIT_SIDE, PHOTO_SIDE = 112, 440
_WORTH_A_PORTRAIT_S = 0.5

type TimedPicture = tuple[float, str]  # its time and its data URI


class CameraPortraits:
    """Portraits from a camera, taken as it runs, ever more rarely."""

    def __init__(self) -> None:
        self.portraits: dict[int, list[TimedPicture]] = defaultdict(list)

    def add(self, frame: Frame, faces: Faces) -> None:
        assert frame.time_s is not None
        for track, box in zip(faces.tracks, faces.boxes, strict=True):
            taken = self.portraits[track]
            if not taken or frame.time_s - taken[0][0] > max(1, 2 * (taken[-1][0] - taken[0][0])):
                taken.append((frame.time_s, portrait(frame.image, box)))
                del taken[1 : 1 - PORTRAITS]


def portraits_of(
    video: Path, recording: Recording, timelines: Sequence[Timeline], rate: float | None
) -> list[list[TimedPicture]]:
    """For each person, the clearest face of each part of their time."""
    wanted = defaultdict(list)
    for number, person in enumerate(timelines):
        count = min(PORTRAITS, len(person.faces), 1 + int(person.seen_s / _WORTH_A_PORTRAIT_S))
        for part in np.array_split(person.faces, count):
            face = part[recording.scores[part].argmax()]
            wanted[float(recording.times[face])].append((number, recording.boxes[face]))
    portraits: list[list[TimedPicture]] = [[] for _ in timelines]
    with suppress(InputError):
        for time_s, image in stills_of(video, wanted, rate):
            for number, box in wanted[time_s]:
                portraits[number].append((time_s, portrait(image, box)))
    return portraits


def thumbnail_of(image: np.ndarray, recording: Recording) -> str:
    scale = min(1, PHOTO_SIDE / max(image.shape[:2]))
    boxes = recording.boxes.astype(float) * scale
    reasons = np.array([reasons_in(doubt)[0] for doubt in recording.doubts], str)
    doubts = np.select([~recording.usable, recording.uncertain], [reasons, LOW_CONFIDENCE], "")
    faces = Faces.of(recording.classes, boxes, probabilities=recording.probabilities, doubts=doubts)
    return data_uri(annotate(fit_within(image, PHOTO_SIDE), faces))


def remark_on(doubt: str, *, has_pictures: bool) -> str:
    """From what the search for a source's file had to say."""
    if has_pictures:
        return doubt and f"Pictures are {doubt}."
    return f"No picture: {doubt if doubt not in ('', UNCHECKED) else 'the file cannot be read'}."


def portrait(image: np.ndarray, box: np.ndarray) -> str:
    side = PORTRAIT_SIDE
    matrix = view_matrix(centres(box), side / (1.6 * max(1.0, float(sizes(box)))), 0, side, side)
    return data_uri(Image.fromarray(warp(image, matrix, side, side, extend_edges=False)))


def data_uri(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
