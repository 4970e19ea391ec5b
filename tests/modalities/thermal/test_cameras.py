import io
import struct

import cv2
import matplotlib
import numpy as np
import pytest
from PIL import Image
from support import camera_jpeg, encoded

import mien
from mien.modalities.inputs import list_inputs, modality_of
from mien.modalities.thermal.formats import read_thermal, says_thermal


@pytest.fixture(scope="module")
def scene(hopper):
    """Degrees Celsius, 96x128."""
    return 20 + cv2.resize(hopper[:384, :, 0], (128, 96), interpolation=cv2.INTER_AREA) / 16


def coloured(celsius, palette="inferno"):
    return np.ascontiguousarray(matplotlib.colormaps[palette]((celsius - 20) / 16, bytes=True)[..., :3])


def correlation(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


@pytest.mark.parametrize(("turns", "step"), [(0, 1), (1, 1), (3, 1), (2, -1)])
def test_infirays_degrees_lie_as_its_picture_does(scene, turns, step):
    shown = np.rot90(scene, turns)[:, ::step]
    file = camera_jpeg("InfiRay", (scene + 273.15) * 64, coloured(shown).repeat(2, 0).repeat(2, 1))
    assert says_thermal(file)
    np.testing.assert_allclose(read_thermal(file)[1], shown, atol=0.02)


@pytest.mark.parametrize("maker", ["DJI", "InfiRay", "HIKMICRO"])
def test_counts_in_unknown_units_give_the_picture_and_no_degrees(scene, maker):
    file = camera_jpeg(maker, (scene + 273.15) * 16, coloured(scene, "twilight"))
    for given in (file, Image.open(io.BytesIO(file))):
        assert says_thermal(given)
        picture, celsius = read_thermal(given)
        assert celsius is None and correlation(picture[..., 0], scene) > 0.999


@pytest.mark.parametrize("maker", ["InfiRay", "HIKMICRO"])
def test_raw_data_of_another_view_is_not_used(scene, maker):
    part = cv2.resize(scene[24:72, 32:96], (128, 96))
    picture, celsius = read_thermal(camera_jpeg(maker, (scene + 273.15) * 64, coloured(part)))
    assert celsius is None and correlation(picture[..., 0], part) > 0.98
    with pytest.raises(mien.InputError, match=maker):
        read_thermal(camera_jpeg(maker, (scene + 273.15) * 64, coloured(part, "tab20")))


def test_ordinary_photos_of_those_makers_and_with_trailers_stay_photos(astronaut):
    (exif := Image.Exif())[271] = "DJI HIKMICRO"
    file = encoded(astronaut, "JPEG", exif=exif)
    debugging = b"\xff\xe3" + struct.pack(">H", 60_002) + bytes(60_000)
    assert not any(map(says_thermal, [file, file[:2] + debugging + file[2:], file + b"an HDRI sky " * 9]))


@pytest.mark.parametrize(
    ("name", "has_degrees"), [("DJI_H20T", False), ("DJI_XTS", False), ("FLIR_T640", True), ("InfiRay", False)]
)
def test_real_cameras_files_are_thermal_and_lie_as_a_viewer_shows_them(real_data, name, has_degrees):
    file = real_data / "thermal-cameras" / f"{name}.jpg"
    (picture, celsius), shown = read_thermal(file), cv2.imread(str(file), cv2.IMREAD_COLOR_RGB)
    assert (modality_of(file).name, picture.shape, celsius is not None) == ("thermal", shown.shape, has_degrees)
    if name in ("DJI_XTS", "FLIR_T640"):  # whose palettes run from dark to light; the second is zoomed
        middle = np.s_[60:-60, 60:-60]
        assert (
            correlation(
                (cv2.resize(celsius, shown.shape[1::-1]) if has_degrees else picture[..., 0])[middle],
                shown.mean(axis=2)[middle],
            )
            > 0.8
        )


def test_flirs_recordings_are_listed_and_named(tmp_path, analyzer):
    for name in ("a.seq", "b.CSQ"):
        (tmp_path / name).write_bytes(b"FFF\0RTP".ljust(999, b"\0"))
    errors = []
    assert not list(analyzer.stream(tmp_path, on_error=errors.append))
    assert len(list_inputs([str(tmp_path)], "thermal").sources) == len(errors) == 2
    assert all("FLIR SEQ, CSQ" in error.reason for error in errors)
