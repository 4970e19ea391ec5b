"""A video or a camera to tracked faces, frame by frame."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from mien.concurrency import run_ahead
from mien.faces import Faces
from mien.imaging.face import frame_of
from mien.inference.anchoring import measured_in_place
from mien.inference.detections import Detections
from mien.inference.pipeline import Pipeline
from mien.inference.smoothing import read_smoothly
from mien.inference.tracking import Tracker
from mien.media.frame import Frame

_MIDDLE = np.array([-0.4, -0.5, 0.4, 0.5])  # the box of a face that fills the frame, in face sizes


class TrackedFrame(NamedTuple):
    frame: Frame
    faces: Faces
    tracker: Tracker  # to go on from, after this frame


def track_frames(
    frames: Generator[Frame], pipeline: Pipeline, tracker: Tracker, *, overlap: bool
) -> Generator[TrackedFrame]:
    """With `overlap`, decoding, tracking and reading each get a thread. The answers are the same."""
    frames = run_ahead(frames) if overlap else frames
    tracked, filters, anchors = _track(frames, pipeline, tracker), tracker.filters, tracker.anchors
    with closing(run_ahead(tracked) if overlap else tracked) as states:
        for frame, tracker in states:
            assert frame.time_s is not None
            numbers = [track.number for track in tracker.visible]
            faces_found = [pipeline.find(frame.image)] if pipeline.crops else [track.face for track in tracker.visible]
            before = [filters.get(number) for number in numbers]
            faces, after = read_smoothly(pipeline, frame.image, frame.time_s, Detections.joined(faces_found), before)
            filters = dict(zip(numbers, after, strict=True))
            faces, anchors = measured_in_place(pipeline, frame, replace(faces, tracks=np.array(numbers, int)), anchors)
            yield TrackedFrame(frame, faces, msgspec.structs.replace(tracker, filters=filters, anchors=anchors))


def _track(frames: Generator[Frame], pipeline: Pipeline, tracker: Tracker) -> Generator[tuple[Frame, Tracker]]:
    find, min_score = (_middle, 0.5) if pipeline.crops else (pipeline.find, pipeline.score_threshold)
    with closing(frames):
        for frame in frames:
            tracker = tracker.step(frame, find, min_score)
            yield replace(frame, skipped=()), tracker


def _middle(image: np.ndarray, min_score: float) -> Detections:
    """In place of a detector where each frame is one face, so that a cut still starts a new track."""
    centre, size = frame_of(image, None)
    box = np.tile(centre, 2) + size * _MIDDLE
    return Detections(box[None], np.ones(1), np.full((1, 5, 2), np.nan), np.zeros((1, 1)), np.zeros(1, bool))
