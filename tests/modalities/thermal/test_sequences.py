import av
import numpy as np
import pytest
import tifffile
from support import flir_jpeg, save

import mien
from mien.media.frame import Playback, Position, Sampling
from mien.modalities import modality_named
from mien.modalities.base import DecodeOptions
from mien.modalities.inputs import guesses, modality_of_frames, stills_of

THERMAL = modality_named("thermal")
DOWN, ACROSS = np.mgrid[:24, :32]
ROOM = 20.03 + ACROSS / 20 + 12 * np.exp(-((ACROSS - 12) ** 2 + (DOWN - 10) ** 2) / 60)
WARMING = ROOM + np.arange(12)[:, None, None] / 10


def centikelvin(celsius):
    return np.rint((celsius + 273.15) * 100).astype(np.uint16)


def deep_video(path, frames, pixels="gray16le"):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("ffv1", 4, {"g": "1"}, width=32, height=24, pix_fmt=pixels)
        for values in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(values, pixels)))
        file.mux(stream.encode(None))


def folder(suffix, write):
    def written(path, frames):
        path.mkdir()
        for number, values in enumerate(frames, 1):  # 10 comes before 2 in the alphabet
            write(path / f"frame_{number}{suffix}", values)

    return written


# By the name that it gets: how a recording is written, and its units.
FORMS = {
    "deep.tif": (lambda path, frames: tifffile.imwrite(path, centikelvin(frames)), "centikelvin"),
    "floats.tif": (lambda path, frames: tifffile.imwrite(path, frames.astype(np.float32), imagej=True), None),
    "doubles.tif": (lambda path, frames: tifffile.imwrite(path, frames), None),
    "packed.tif": (lambda path, frames: tifffile.imwrite(path, frames + 273.15, compression="zlib"), None),
    "a.npy": (np.save, None),
    "a.mkv": (lambda path, frames: deep_video(path, centikelvin(frames)), "centikelvin"),
    "a.avi": (lambda path, frames: deep_video(path, centikelvin(frames) // 2, "gray14le"), "0.02,-273.15"),
    "pictures": (folder(".png", lambda path, values: save(path, centikelvin(values))), "centikelvin"),
    "arrays": (folder(".npy", np.save), None),
    "exports": (folder(".csv", lambda path, values: np.savetxt(path, values, "%.2f", ";")), None),
    "flir": (folder(".jpg", lambda path, values: path.write_bytes(flir_jpeg(values))), None),
}


def read(given, units=None, after=None, **sampling):
    given = given if isinstance(given, np.ndarray) else str(given)
    return list(THERMAL.frames(given, Sampling(**{"rate": 4} | sampling), DecodeOptions(units), Playback(after)))


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_degrees_and_time_from_any_frame_on(tmp_path, name):
    write, units = FORMS[name]
    write(path := tmp_path / name, WARMING)
    frames = read(path, units)
    assert [(frame.index, frame.time_s) for frame in frames] == [(index, index / 4) for index in range(12)]
    np.testing.assert_allclose([frame.values for frame in frames], WARMING, atol=0.03)
    for rest in (read(path, units, Position(6, 1.5)), read(path, units, start=1.7)):
        np.testing.assert_array_equal([frame.image for frame in rest], [frame.image for frame in frames[7:]])
    assert [frame.index for frame in read(path, units, fps=1, end=2.1)] == [0, 4, 8]
    assert [(at, image.shape) for at, image in stills_of(path, [0.5], 4)] == [(0.5, frames[0].image.shape)]


@pytest.mark.parametrize("name", ["deep.tif", "a.npy", "a.mkv", "flir"])
@pytest.mark.parametrize("knows_units", [True, False])
def test_a_hot_cup_that_comes_and_goes_changes_no_other_pixel(tmp_path, name, knows_units):
    frames, (write, units) = np.tile(ROOM, (12, 1, 1)), FORMS[name]
    frames[5:8, -3:, -3:] = 60
    write(tmp_path / name, frames)
    shown = np.array([frame.image[:16, :24] for frame in read(tmp_path / name, units if knows_units else None)])
    assert (shown == shown[0]).all() and np.ptp(shown) > 60


@pytest.mark.parametrize("units", ["centikelvin", None])
def test_somebody_who_is_in_no_sampled_frame_is_not_burnt_out(units):
    frames = np.tile(20 + ACROSS / 20, (40, 1, 1))
    frames[1] = ROOM
    assert (read(centikelvin(frames), units)[1].image == 255).mean() < 0.01


@pytest.mark.parametrize(("clocks", "times"), [([7.9, 8.1, 9.35], [0, 0.2, 1.45]), ([7, 7, 8], [0, 0.25, 0.5])])
def test_flirs_clock_gives_the_times_if_it_tells_the_frames_apart(tmp_path, clocks, times):
    for number, clock_s in enumerate(clocks):
        (tmp_path / f"FLIR{number}.jpg").write_bytes(flir_jpeg(ROOM, clock_s=1_700_000_000 + clock_s))
    assert modality_of_frames(tmp_path) is THERMAL
    assert [frame.time_s for frame in read(tmp_path)] == times
    assert ("camera's clock" in guesses([(str(tmp_path), THERMAL)], DecodeOptions())[0]) == (times[1] != 0.25)


@pytest.mark.parametrize(
    ("name", "units", "rate", "reason"),
    [
        ("a.npy", None, None, "--rate"),
        ("deep.tif", "centikelvin", None, "--rate"),
        ("deep.tif", "kelvin", 4, "check --units"),
        ("a.mkv", "decikelvin", 4, "check --units"),
    ],
)
def test_what_cannot_be_told_is_asked_for(tmp_path, name, units, rate, reason):
    FORMS[name][0](tmp_path / name, WARMING)
    with pytest.raises(mien.InputError, match=reason):
        read(tmp_path / name, units, rate=rate)


def test_units_cannot_apply_to_shades():
    with pytest.raises(mien.InputError, match="--units cannot apply"):
        read(np.uint8(WARMING), "celsius")


@pytest.mark.parametrize("content", [b"", flir_jpeg(ROOM[:12])], ids=["empty", "smaller"])
def test_a_folder_keeps_its_frames_up_to_a_bad_one_and_names_it(tmp_path, content):
    FORMS["flir"][0](path := tmp_path / "flir", WARMING)
    (path / "frame_6.jpg").write_bytes(content)
    frames = []
    with pytest.raises(mien.InputError, match=r"flir: frame_6\.jpg: "):
        frames.extend(THERMAL.frames(str(path), Sampling(rate=4)))
    assert len(frames) == 5


@pytest.mark.filterwarnings("ignore:.*(EXIF|Trunc)")
@pytest.mark.parametrize("name", ["packed.tif", "a.npy", "a.mkv"])
def test_a_cut_file_gives_true_frames_and_an_error(tmp_path, name):
    write, units = FORMS[name]
    write(path := tmp_path / name, WARMING)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames = []
    with pytest.raises(mien.InputError):
        frames.extend(THERMAL.frames(str(path), Sampling(rate=4), DecodeOptions(units)))
    np.testing.assert_allclose(
        np.reshape([each.values for each in frames], (-1, 24, 32)), WARMING[: len(frames)], atol=0.03
    )
