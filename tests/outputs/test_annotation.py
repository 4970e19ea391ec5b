from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import made_up_faces

from mien.faces import LOW_CONFIDENCE
from mien.outputs.annotation import annotate, colours_of
from mien.outputs.wireframe import GAZE_COLOUR

BLACK, HAPPY = np.zeros((400, 400, 3), np.uint8), colours_of(["happy"])["happy"]
INSIDE = np.s_[110:290, 110:290]


def drawn(faces):
    return np.asarray(annotate(BLACK, faces))


def places_of(picture, colour):
    """Inside the face, as x and y from its centre."""
    return np.argwhere(np.abs(picture[INSIDE].astype(int) - colour).max(axis=2) < 40)[:, ::-1] - 89.5


@pytest.mark.parametrize(
    ("pose", "tip"),
    [
        ({"yaw": 30}, (70, 0)),
        ({"pitch": 30}, (0, -70)),
        ({"pitch": 30, "roll": 90}, (70, 0)),  # a head on its side lifts its nose to the picture's right
        ({"yaw": 30, "roll": 180}, (-70, 0)),
        ({}, (0, 0)),
    ],
)
def test_the_nose_points_where_the_head_does(measured, pose, tip):
    places = places_of(drawn(measured(**pose)), HAPPY)
    np.testing.assert_allclose(places[np.hypot(*places.T).argmax()], tip, atol=3)


@pytest.mark.parametrize(("gaze", "roll", "way"), [((0.5, 0), 0, (1, 0)), ((0, 1), 0, (0, -1)), ((1, 0), 90, (0, 1))])
def test_both_eyes_point_where_they_look(measured, gaze, roll, way):
    shift = places_of(drawn(measured(gaze=gaze, roll=roll)), GAZE_COLOUR).mean(axis=0) - (0, -40)
    np.testing.assert_allclose(shift / np.hypot(*shift), way, atol=0.05)


def test_points_stay_on_a_face_that_is_shrunk(measured):
    face = measured()
    large = replace(face, boxes=face.boxes * 5, points=face.points * 5)
    np.testing.assert_array_equal(annotate(np.zeros((2000, 2000, 3), np.uint8), large, 400), drawn(face))
    assert all(drawn(face)[int(y), int(x)].min() > 100 for x, y in face.points[0, :27])


def test_nothing_is_drawn_for_what_is_not_known(measured):
    covered = drawn(measured(gaze=(np.nan, np.nan), pitch=np.nan))
    assert not covered[155:165, 155:245].any()
    assert not len(places_of(covered, HAPPY))
    assert not drawn(replace(measured(yaw=30), points=np.full((1, 68, 2), np.nan)))[INSIDE].any()


def test_a_face_that_is_not_usable_gets_no_colour_and_no_measures(measured):
    hidden, unsure = (drawn(measured(doubts=doubts, yaw=30)) for doubts in ("mouth covered", LOW_CONFIDENCE))
    assert not hidden[INSIDE].any() and hidden[:100].any()
    assert np.ptp(hidden, axis=2).max() < 20
    assert len(places_of(unsure, HAPPY))


def test_a_small_face_is_left_clear(measured):
    assert not drawn(measured(size=28, yaw=30))[190:210, 190:210].any()


@pytest.mark.parametrize("side", [300, 1000, 4000])
def test_annotation_scales_with_the_picture_and_leaves_the_face_clear(side):
    image = np.zeros((side, side, 3), np.uint8)
    marked = np.asarray(annotate(image, made_up_faces([np.array([0.4, 0.4, 0.6, 0.6]) * side]))).any(axis=2)
    assert not image.any()
    assert not marked[int(0.43 * side) : int(0.57 * side), int(0.43 * side) : int(0.57 * side)].any()
    assert marked[side // 2, int(0.4 * side)]
    caption_height = marked[: int(0.4 * side)].any(axis=1).sum()
    assert 0.025 * side < caption_height < 0.07 * side


@given(st.integers(1, 400), st.integers(1, 400), st.integers(0, 30))
def test_any_crowd_on_any_picture_can_be_drawn(width, height, count):
    random = np.random.default_rng(count)
    corners = np.sort(random.random((count, 2, 2)), axis=1) * [width, height]
    faces = replace(
        made_up_faces(corners, doubts=random.choice(["", LOW_CONFIDENCE, "cut off, blurred"], count).tolist()),
        points=random.uniform(-900, 900, (count, 1, 2)) + random.uniform(0, 90, (count, 68, 2)),
        gaze=random.uniform(-1, 1, (count, 2)),
        **dict(zip(("yaw", "pitch", "roll"), random.uniform(-180, 180, (3, count)), strict=True)),
    )
    assert max(annotate(np.zeros((height, width, 3), np.uint8), faces).size) == max(width, height, 256)


@pytest.mark.parametrize("shade", range(0, 256, 51))
@pytest.mark.parametrize("doubts", ["", LOW_CONFIDENCE, "blurred"])
def test_neutrals_box_shows_on_any_background(measured, shade, doubts):
    picture = np.asarray(annotate(np.full_like(BLACK, shade), measured(happy=0.1, doubts=doubts)))
    assert np.abs(picture[125:135, 94:106].astype(int) - shade).max() > 70
