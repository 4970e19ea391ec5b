import io
import struct

import cv2
import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import encoded, flir_jpeg

import mien
from mien.imaging.filters import paper_filters
from mien.modalities.thermal.formats import read_thermal, says_thermal
from mien.modalities.thermal.heat import face_temperatures

DOWN, ACROSS = np.mgrid[:60, :80]
ROOM = 20 + ACROSS / 20 + 12 * np.exp(-((ACROSS - 30) ** 2 + (DOWN - 20) ** 2) / 300)  # degrees Celsius
GREY = np.rint((ROOM - ROOM.min()) / np.ptp(ROOM) * 255).astype(np.uint8)


def apart(picture, grey=GREY):
    return np.abs(picture[..., 0] - grey.astype(float)).mean()


def saved(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    "name", ["jet", "inferno", "hot", "turbo", "viridis", "coolwarm", "nipy_spectral", "gray", "afmhot"]
)
def test_false_colours_give_back_the_order_of_warmth(name):
    coloured = matplotlib.colormaps[name](GREY, bytes=True)[..., :3]
    if name.endswith("hot"):  # the colours of OpenCV's, at another pace, so only the order can hold
        assert np.corrcoef(read_thermal(coloured)[0][..., 0].ravel(), GREY.ravel())[0, 1] > 0.97
        return
    assert apart(read_thermal(coloured)[0]) < 2.5
    assert apart(read_thermal(encoded(np.ascontiguousarray(coloured), "JPEG", quality=92))[0]) < 8


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("storage", ["array", "png", "swapped png"])
def test_flir_counts_become_degrees(order, storage):
    file = flir_jpeg(ROOM, order, storage)
    picture, celsius = read_thermal(file)
    assert says_thermal(file)
    assert picture.shape == (120, 160, 3)
    np.testing.assert_allclose(celsius, ROOM, atol=0.02)


def test_a_turned_flir_picture_is_read_upright():
    picture, celsius = read_thermal(flir_jpeg(ROOM, turn=6))
    assert picture.shape == (160, 120, 3)
    np.testing.assert_allclose(celsius, np.rot90(ROOM, -1), atol=0.02)


@given(st.integers(4, 1100), st.binary(min_size=4, max_size=4))
def test_damaged_flir_data_gives_degrees_or_an_input_error(place, junk):
    file = bytearray(flir_jpeg(ROOM))
    start = file.index(b"FFF\0") + place
    file[start : start + 4] = junk
    try:
        picture, celsius = read_thermal(bytes(file))
    except mien.InputError as error:
        assert "FLIR" in error.reason
    else:
        assert celsius is None or (celsius.ndim == picture.ndim - 1 and np.isfinite(celsius).all())


@pytest.mark.parametrize(
    ("name", "expected"), [("ax8", (24.36, 25.03, 25.47)), ("flir_example", (25.95, 29.12, 62.32))]
)
def test_real_flir_files_agree_with_flyr(real_data, name, expected):
    """The lowest, mean and highest degrees that flyr 5.1.0 gives."""
    celsius = read_thermal(real_data / "thermal" / "flir" / f"{name}.jpg")[1]
    assert (celsius.min(), celsius.mean(), celsius.max()) == pytest.approx(expected, abs=0.1)


def test_a_uni_t_file_gives_its_clean_image(real_data):
    for file in (real_data / "thermal" / "uni-t").iterdir():
        (twin,) = (real_data / "thermal" / "cftd").glob(f"*/{file.stem}.jpg")
        picture, celsius = read_thermal(file)
        assert (says_thermal(file), celsius) == (True, None)
        assert apart(cv2.resize(picture, (120, 160), interpolation=cv2.INTER_AREA), read_thermal(twin)[0][..., 0]) < 4
        assert not says_thermal(file.read_bytes()[: struct.unpack_from("<I", file.read_bytes(), 2)[0]])


def test_ordinary_files_do_not_say_thermal(astronaut, tmp_path):
    files = [encoded(astronaut[:320, :240], kind) for kind in ("BMP", "JPEG", "PNG")]
    assert not any(map(says_thermal, [*files, b"BM", astronaut, tmp_path / "none.jpg"]))


@pytest.mark.parametrize(
    ("photo", "units", "has_degrees"),
    [
        (ROOM, None, True),
        (saved(ROOM.astype(">f4")[None] + 273.15), None, True),
        (encoded(ROOM.astype(np.float32), "TIFF"), None, True),
        (encoded(np.uint16((ROOM + 273.15) * 100), "TIFF"), "centikelvin", True),
        (encoded(np.uint16((ROOM + 273.15) * 100), "PNG"), None, False),
        (np.uint16(ROOM * 40 + 7000), None, False),
        (ROOM * 1.8 + 32, None, False),
        (ROOM * 1.8 + 32, "fahrenheit", True),
        ((ROOM + 100) * 10, "0.1,-100", True),
        (GREY / 255, None, False),
        (Image.fromarray(GREY), None, False),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_of_any_scale_give_one_picture_and_degrees_only_if_known(photo, units, has_degrees):
    picture, celsius = read_thermal(photo, units)
    assert apart(picture) < 1
    assert (celsius is not None) == has_degrees
    if has_degrees:
        np.testing.assert_allclose(celsius, ROOM, atol=0.011)


def test_a_hot_cup_and_a_dead_pixel_leave_the_face_its_contrast():
    scene = ROOM.copy()
    scene[-4:, -6:], scene[0, 0] = 85, np.nan
    assert np.ptp(read_thermal(scene)[0][10:50, :60]) > 120


@pytest.mark.parametrize("array", [np.array([{}]), np.zeros((5, 9, 9)), np.zeros((0, 4)), np.full((4, 4), np.nan)])
def test_an_array_that_is_no_frame_is_refused(array):
    with pytest.raises(mien.InputError):
        read_thermal(saved(array))


def test_a_faces_temperature_leaves_out_the_corners_of_its_box():
    celsius = np.where(np.hypot((ACROSS - 39.5) / 21, (DOWN - 29.5) / 26) < 1, 34.0, 20.0)
    celsius[30, 40] = 36.5
    np.testing.assert_allclose(face_temperatures(celsius, np.array([[20, 5, 60, 55]])), [[34, 36.5]], atol=0.01)


def test_the_papers_filters_lower_noise_and_raise_faint_contrast():
    random, step = np.random.default_rng(0), np.tile(np.repeat([120, 130], 8), (224, 14))
    noisy = np.uint8(step + random.normal(0, 4, step.shape))

    def contrast_and_clarity(picture):
        low, high = picture[:, 3::16].astype(float), picture[:, 11::16].astype(float)
        return high.mean() - low.mean(), (high.mean() - low.mean()) / low.std()

    assert (np.array(contrast_and_clarity(paper_filters(noisy))) > 1.5 * np.array(contrast_and_clarity(noisy))).all()
