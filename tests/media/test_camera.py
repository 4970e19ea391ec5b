import threading

import cv2
import numpy as np
import pytest
from paced_camera import paced_capture

import mien
from mien.media.camera import read_camera
from mien.media.frame import Sampling


def test_a_slow_reader_gets_the_latest_frame(talk, monkeypatch):
    paced, passed = paced_capture(talk, fps=200), threading.Semaphore(0)

    class Counted(paced):
        def read(self):
            passed.release()
            return super().read()

    monkeypatch.setattr(cv2, "VideoCapture", Counted)
    frames = read_camera("camera:0", Sampling())
    first = next(frames)
    for _ in range(first.index + 12):
        passed.acquire()
    second = next(frames)
    assert second.index >= first.index + 10
    assert second.time_s > first.time_s
    frames.close()
    assert paced.released


def test_a_camera_is_tracked_in_rgb_until_its_end(talk, analyzer, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", paced_capture(talk))
    steps = list(analyzer.stream("camera:0", end=1))
    assert all(faces.tracks.tolist() == [0, 1] and frame.time_s < 1 for frame, faces in steps)
    left, top, right, bottom = steps[0][1].boxes[0].astype(int)
    red, _, blue = np.mean(steps[0][0].image[top:bottom, left:right], axis=(0, 1))
    assert red > blue


@pytest.mark.parametrize(("source", "cause"), [("camera:1", "no such camera"), ("camera:0", "stopped sending")])
def test_a_missing_or_unplugged_camera_is_an_input_error(talk, analyzer, monkeypatch, source, cause):
    monkeypatch.setattr(cv2, "VideoCapture", paced_capture(talk, frames=4))
    with pytest.raises(mien.InputError, match=cause):
        list(analyzer.stream(source))
