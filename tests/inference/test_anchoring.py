import cv2
import numpy as np
import pytest

import mien
from mien.imaging.points import MOUTH, NOSE_TIP
from mien.inference.anchoring import held


@pytest.fixture(scope="module")
def points(astronaut):
    return mien.Analyzer(threads=1)(astronaut).points[0]


def test_points_follow_the_skin_and_not_the_readers_wander(astronaut, points):
    random, (_, anchor) = np.random.default_rng(0), held(astronaut, points, None)
    for _ in range(10):
        matrix = cv2.getRotationMatrix2D((220, 120), random.uniform(-15, 15), random.uniform(0.9, 1.1))
        matrix[:, 2] += random.uniform(-20, 20, 2)
        truth = (points - 0.5) @ matrix[:, :2].T + matrix[:, 2] + 0.5
        read = truth + random.uniform(-2, 2, 2) + random.normal(0, 0.5, truth.shape)
        found, anchor = held(cv2.warpAffine(astronaut, matrix, (512, 512)), read, anchor)
        np.testing.assert_allclose(found[NOSE_TIP], truth[NOSE_TIP], atol=0.25)
        np.testing.assert_array_equal(found[MOUTH], read[MOUTH])


def test_the_reader_prevails_on_another_picture_or_when_it_keeps_disagreeing(astronaut, points):
    _, anchor = held(astronaut, points, None)
    for other in (astronaut[::-1].copy(), np.zeros_like(astronaut)):
        np.testing.assert_array_equal(held(other, points, anchor)[0], points)
    misses = []
    for _ in range(20):
        found, anchor = held(astronaut, points + 5, anchor)
        misses.append(np.abs(found - points - 5)[NOSE_TIP].max())
    assert (misses[0], misses[-1]) == pytest.approx((5, 0), abs=0.25)
