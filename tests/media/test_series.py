from pathlib import Path

import pytest
from support import call_mien, number_in, numbered, read_rows, save

import mien
from mien.media.fingerprint import fingerprint_of
from mien.media.frame import Playback, Sampling
from mien.media.listing import list_sources
from mien.media.series import first_leap, read_folder


def frames_in(folder, numbers, name="frame {}.png"):
    for number, image in zip(numbers, numbered(), strict=False):
        save(folder / name.format(number), image)
    return folder


def test_with_a_rate_each_folder_of_numbered_pictures_is_a_video(tmp_path):
    frames_in(tmp_path / "p1", range(1, 13))
    frames_in(tmp_path / "p1", [""], "room.png")
    frames_in(tmp_path / "p2", [1])
    sources = list_sources([str(tmp_path)], joins_frames=True).sources
    assert [(each.name.as_posix(), each.kind) for each in sources] == [
        ("p1", "video"),
        ("p1/room.png", "photo"),
        ("p2/frame 1.png", "photo"),
    ]
    assert len(list_sources([str(tmp_path)]).sources) == 14
    frames = list(read_folder(sources[0].path, Sampling(fps=2, rate=8), Playback()))
    assert [(each.index, each.time_s, number_in(each.image)) for each in frames] == [(0, 0, 0), (4, 0.5, 4), (8, 1, 8)]
    assert [number_in(each.view()) for each in frames[1].skipped] == [1, 2, 3]


def test_two_runs_in_one_folder_are_not_mixed(tmp_path):
    frames_in(frames_in(tmp_path, [1, 2], "IR_{}.png"), [1, 2], "DC_{}.png")
    with pytest.raises(mien.InputError, match=r"DC_1\.png.*IR_1\.png"):
        next(read_folder(str(tmp_path), Sampling(rate=1), Playback()))


def test_a_missing_frame_is_named(tmp_path):
    assert first_leap([Path(f"FLIR{number}.jpg") for number in (1, 3, 5)]) is None
    result = call_mien("predict", frames_in(tmp_path, [1, 2, 4]), "--rate", 5)
    assert "from frame 2.png to frame 4.png" in result.stderr and len(read_rows(result.stdout)) == 3


def test_a_folders_fingerprint_follows_its_exported_frames_and_not_a_table_beside_them(tmp_path):
    prints = []
    for name in ("1.csv", "2.csv", "faces.csv", "3.csv"):
        (tmp_path / name).write_text(name)
        prints.append(fingerprint_of(tmp_path))
    assert prints[1] == prints[2] != prints[3]
