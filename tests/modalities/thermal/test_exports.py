import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mien
from mien.media.frame import Sampling
from mien.modalities import modality_named
from mien.modalities.inputs import list_inputs
from mien.modalities.thermal.exports import Block, read_block
from mien.modalities.thermal.formats import read_thermal

THERMAL = modality_named("thermal")
ROOM = np.random.default_rng(0).uniform(18, 36, (18, 20)).round(2)


def lines(values, delimiter=",", cell="{}", start="", end="", point="."):
    rows = (delimiter.join(cell.format(str(value).replace(".", point)) for value in row) for row in values)
    return "".join(f"{start}{row}{end}\n" for row in rows)


def flir_tools(frames, sign="°C"):
    header = f"File:,C:\\FLIR0001.seq\n\nParameters:,Emissivity:,0.98\n,Refl. temp.:,20.0 {sign}\n,Distance:,1.0 m\n\n"
    return header + "\n".join(f"Frame {at}" + lines(each, start=",") for at, each in enumerate(frames, 1))


def research_ir(values, units="Temperature (C)", time="123:14:05:06.000000"):
    return f"Filename = a.ats\nUnits = {units}\nTime = {time}\nFrameNumber = 1\nPreset = 0\n\n{lines(values)}"


def numbered(values):
    return "," + lines([range(values.shape[1])]) + "".join(f"{at}," + lines([row]) for at, row in enumerate(values))


EXPORTS = {
    "plain": lines(ROOM),
    "FLIR Tools": flir_tools([ROOM]),
    "FLIR Tools in Fahrenheit": flir_tools([ROOM * 1.8 + 32], "°F"),
    "ResearchIR": research_ir(ROOM + 273.15, "Temperature (K)"),
    "Optris": "20,18\n" + lines(ROOM),
    "Optris in German": lines(ROOM, ";", end=";", point=","),
    "InfraTec": "[Settings]\nImageWidth=20\nTempUnit=°C\n\n[Data]\n" + lines(ROOM, "\t", end="\t", point=","),
    "HIKMICRO": 'Emissivity,,,"0,97"\n\n' + lines(ROOM, cell='"{}"', point=","),
    "pandas": numbered(ROOM),
    "NumPy": lines(ROOM, " ", "{:>8}"),
    "with a footer": lines(ROOM) + "\nMaximum:,36.0\n",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_programs_export_gives_its_degrees(name):
    for encoding, end in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("cp1252", "\r\n\r\n")):
        np.testing.assert_allclose(read_thermal(EXPORTS[name].replace("\n", end).encode(encoding))[1], ROOM, atol=1e-3)


@given(st.integers(16, 24), st.integers(16, 24), st.sampled_from(",;\t "), st.sampled_from(["%.2f", "%.18e", "%8.3f"]))
def test_what_numpy_writes_comes_back(height, width, delimiter, form):
    values = np.random.default_rng(height).uniform(-20, 40, (height, width))
    np.savetxt(file := io.BytesIO(), values, form, delimiter)
    np.testing.assert_allclose(read_thermal(file.getvalue(), "celsius")[1], values, atol=0.006)


def test_values_that_are_said_to_be_no_temperatures_give_none():
    assert read_thermal(research_ir(ROOM, "Radiance (W/sr-cm2)").encode())[1] is None


def test_an_empty_cell_is_a_dead_pixel_and_moves_no_other():
    celsius = read_thermal(lines(ROOM).replace(f",{ROOM[4, 3]},", ",,").encode())[1]
    np.testing.assert_allclose(celsius, np.where(ROOM[4, 3] == ROOM, np.nan, ROOM), atol=1e-3)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lines(ROOM).replace(f",{ROOM[4, 3]},", ",>120,").encode(), "line 5: .*>120"),
        (("n/a" + lines(ROOM)).encode(), "line 1: .*n/a"),
        (lines(ROOM)[:-12].encode(), "line 18 has 1[78] cells"),
        (lines(ROOM).encode("utf-16"), "UTF-16"),
        (b"onset,duration\n1,2\n", "without a frame"),
        (flir_tools([ROOM] * 2).encode(), "several frames"),
    ],
    ids=range(6),
)
def test_a_fault_is_named(content, reason):
    with pytest.raises(mien.InputError, match=reason):
        read_thermal(content)


@pytest.mark.parametrize(
    ("text", "times"),
    [
        (flir_tools([ROOM, ROOM + 1]), [0, 0.25]),
        (lines(ROOM) + "\n" + lines(ROOM + 1), [0, 0.25]),
        (research_ir(ROOM, time="123:23:59:59.900000") + research_ir(ROOM + 1, time="124:00:00:00.300000"), [0, 0.4]),
    ],
    ids=range(3),
)
def test_a_file_of_several_frames_is_a_recording(tmp_path, text, times):
    (file := tmp_path / "a.csv").write_text(text, encoding="utf-8")
    frames = list(THERMAL.frames(str(file), Sampling(rate=4)))
    assert (THERMAL.kind_of(file), [frame.time_s for frame in frames]) == ("video", times)
    np.testing.assert_allclose([frame.values for frame in frames], [ROOM, ROOM + 1], atol=1e-3)


def test_other_tables_in_a_folder_are_skipped(tmp_path):
    texts = {
        "frame": lines(ROOM),
        "events": "onset,duration\n1,2\n",
        "log": ",".join(["pulse"] * 20) + "\n" + lines(ROOM),
    }
    for name, text in texts.items():
        (tmp_path / f"{name}.csv").write_text(text)
    listing = list_inputs([str(tmp_path)], "thermal")
    assert ([each.name.stem for each in listing.sources], len(listing.skipped)) == (["frame"], 2)


def test_one_cell_is_named_in_the_singular():
    content = lines(ROOM).encode() + b"20.5\n"
    with pytest.raises(mien.InputError, match="has 1 cell,"):
        read_block(io.BytesIO(content), Block("", 1, 0, len(content)))
