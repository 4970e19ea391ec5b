import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation
from torchvision.ops import box_iou

from mien.imaging.boxes import ious
from mien.imaging.degrade import blur
from mien.imaging.face import cut_around, cut_face, cut_sharply, cut_whole, head_angles, profile_yaws, sharpness
from mien.imaging.resample import resize, view_matrix, warp

# Eyes, nose tip and mouth corners of an average head, in millimetres: x to the right, y down, z to the camera.
HEAD = np.array([[-32, -35, 0], [32, -35, 0], [0, 5, 31], [-25, 35, 0], [25, 35, 0]])


def test_ious_equal_torchvisions():
    corners = np.random.default_rng(0).random((2, 9, 2))
    boxes = np.hstack([corners[0], corners[0] + corners[1]])
    np.testing.assert_allclose(ious(boxes[:4], boxes), box_iou(torch.tensor(boxes[:4]), torch.tensor(boxes)))


@given(st.floats(0.1, 3), st.floats(-180, 180), st.floats(-5, 5))
def test_a_spot_lands_where_the_matrix_says(scale, degrees, shift):
    y, x = np.mgrid[:301, :403] + 0.5
    spot = np.exp(-((x - 200.3) ** 2 + (y - 140.8) ** 2) / (2 * max(2, 2 / scale) ** 2)).astype(np.float32)
    matrix = view_matrix(np.array([200 + shift, 140]), scale, degrees, 90, 80)
    view = warp(spot, matrix, 90, 80, extend_edges=True)
    rows, columns = np.mgrid[:80, :90] + 0.5
    centre = [np.average(columns, weights=view), np.average(rows, weights=view)]
    np.testing.assert_allclose(centre, matrix @ [200.3, 140.8, 1], atol=0.1)


@pytest.mark.parametrize("side", [23, 50, 101])
def test_shrinking_does_not_alias(side):
    noise = np.random.default_rng(0).integers(256, size=(801, 803), dtype=np.uint8)
    assert (
        resize(noise, side, side).std() < 1.6 * np.asarray(Image.fromarray(noise).resize((side, side), Image.BOX)).std()
    )


@given(st.floats(-60, 60), st.floats(-170, 170))
def test_head_angles_of_a_known_head(yaw, roll):
    seen = Rotation.from_euler("yz", [yaw, roll], degrees=True).apply(HEAD)[None, :, :2] * 1.7 + 300
    np.testing.assert_allclose(np.ravel(head_angles(seen)), [yaw, roll], atol=2)


def test_a_leaning_face_is_cut_upright(astronaut):
    box, centre = np.array([174, 70, 274, 170]), (224, 120)
    leaning = np.asarray(Image.fromarray(astronaut).rotate(-30, Image.BICUBIC, center=centre))  # clockwise
    upright = cut_face(astronaut, box, 0, 48, 1.1)
    assert np.abs(cut_face(leaning, box, 30, 48, 1.1).astype(int) - upright).mean() < 5
    assert sharpness(blur(upright, 1.5)) < sharpness(upright) / 3


def test_an_enlarged_face_shrinks_back_to_what_it_was(astronaut):
    small, middle = astronaut[70:166:2, 174:270:2].copy(), np.array([24, 24])
    errors = [
        np.abs(np.asarray(Image.fromarray(crop).resize((48, 48), Image.LANCZOS)).astype(int) - small).mean()
        for crop in (cut_sharply(small, middle, 48, 0, 88), cut_around(small, middle, 48, 0, 88, extend_edges=True))
    ]
    assert errors[0] < 0.75 * errors[1]


def test_a_crop_of_the_readers_size_passes_unchanged():
    grey = np.random.default_rng(0).integers(256, size=(48, 48), dtype=np.uint8)
    np.testing.assert_array_equal(cut_whole(np.dstack([grey] * 3), 48), grey)


def test_eyes_that_draw_together_tell_a_profile_and_the_nose_its_side():
    def turned(degrees):
        across, out = np.array([-0.5, 0.5, 0, -0.4, 0.4]), np.array([0, 0, 0.45, 0, 0])
        return np.stack(
            [across * np.cos(np.radians(degrees)) + out * np.sin(np.radians(degrees)), [0, 0, 0.6, 1, 1]], 1
        )

    yaws = profile_yaws(np.array([turned(degrees) for degrees in (0, 40, 80, -80)]))
    np.testing.assert_allclose(yaws, [np.nan, np.nan, 80, -80], atol=4)
