import json
from collections import Counter

import numpy as np
import pympi
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import number_in, numbered, succeed

import mien
from benchmarks.clips import write_video
from mien.datasets.layouts import read_dataset, read_with_problems
from mien.datasets.samples import Sample
from mien.datasets.sources import fingerprint
from mien.datasets.splits import write_split
from mien.evaluation import adapt
from mien.evaluation.check import check


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Videos of 20 s, whose frames show their numbers, 10 a second."""
    folder = tmp_path_factory.mktemp("coded")
    for name in ("a.mp4", "b.avi"):
        write_video(folder / name, numbered(200, (16, 64)), fps=10)
    return folder


def read(folder, text):
    (folder / "codes.csv").write_text(text)
    return read_dataset(folder / "codes.csv")


def frames(samples):
    return [(each.path.name, each.label, number_in(each.read())) for each in samples]


@pytest.mark.parametrize(
    "text",
    [
        "path,start,end,expression\na.mp4,1,2,happy\na.mp4,15,15.2,sad\n",
        "Video;Begin Time - ss.msec;End Time - ss.msec;Label\na.mp4;15;15,2;Sadness\n./a.mp4;1,0;2,0;happy\n",
        "file,onset_ms,duration (ms),emotion\na.mp4,1000,1000,happy\na.mp4,15000,200,sad\n",
        "path,start_frame,start,stop,class\na.mp4,10,0:01,0:02,happy\na.mp4,150,00:00:15,00:00:15.2,sad\n",
    ],
)
def test_a_manifests_stretches_give_frames_from_within_them(folder, text):
    assert frames(read(folder, text).samples) == [("a.mp4", "happy", 13), ("a.mp4", "happy", 18), ("a.mp4", "sad", 151)]


@given(st.lists(st.tuples(st.sampled_from(["a.mp4", "b.avi"]), st.integers(0, 195)), max_size=6))
def test_a_frame_is_the_same_in_any_order(folder, wanted):
    assert [number_in(Sample(folder / name, time_s=at / 10).read()) for name, at in wanted] == [at for _, at in wanted]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("start,end\na.mp4,sad,1000,2000", "line 2: .*beyond the end"),
        ("start,end\na.mp4,sad,2,1", "line 2: the stretch runs"),
        ("start,end\na.mp4,sad,2,", "line 2: .*needs a start"),
        ("start,end\na.mp4,sad,,", "line 2: .*needs a start"),
        ("start_frame,end_frame\na.mp4,sad,2,9", "line 2: cannot tell the unit"),
        ("start,end\na.mp4,sad,1,3\na.mp4,happy,2,4", "line 3: it overlaps .*line 2"),
    ],
)
def test_a_stretch_that_makes_no_sense_is_named(folder, text, fault):
    with pytest.raises(mien.InputError, match=fault):
        read(folder, f"path,expression,{text}\n")


def test_a_video_stays_on_one_side_even_with_two_subjects(folder, tmp_path):
    rows = ["path,expression,start,end,subject"]
    for number in range(6):
        (tmp_path / f"{number}.mp4").symlink_to(folder / "a.mp4")
        at = 3 * number  # so that no two have a picture in common
        rows += [f"{number}.mp4,happy,{at},{at + 1},x{number}", f"{number}.mp4,sad,{at + 1},{at + 2},y{number}"]
    data = read(tmp_path, "\n".join(rows))
    parts = data.parts()
    train, val = ({each.path for each in parts[split]} for split in ("train", "val"))
    assert train and val and not train & val
    write_split(tmp_path / "split.csv", parts)
    assert fingerprint(read_dataset(tmp_path / "split.csv").parts()["val"]) == fingerprint(parts["val"])


def test_a_video_without_times_has_one_label_and_its_frames_are_no_copies(tmp_path):
    write_video(tmp_path / "a.mp4", [next(numbered(4)) + np.eye(64, 128, dtype=np.uint8)[..., None] * 99] * 20, fps=10)
    (tmp_path / "labels.csv").write_text("path,expression\na.mp4,happy\n")
    checked = check(*read_with_problems(tmp_path))
    assert checked.counts == {"train": {"happy": 4}} and not any(checked.faults.values())


def test_an_elan_tier_is_chosen_and_its_video_is_found_after_a_move(folder):
    elan = pympi.Eaf()
    elan.add_linked_file("file:///C:/old/place/a.mp4", mimetype="video/mp4")
    for tier, text in (("Face", "Happiness"), ("Speech", "hello")):
        elan.add_tier(tier, part="Ann")
        elan.add_annotation(tier, 1000, 2000, text)
    elan.add_annotation("Face", 3000, 4000, "sad?")
    elan.to_file(str(folder / "a.eaf"))
    with pytest.raises(mien.UsageError, match="#TIER from Face, Speech"):
        read_dataset(folder / "a.eaf")
    for path in (f"{folder}/a.eaf#face", f"{folder}#Face"):
        data, problems = read_with_problems(type(folder)(path))
        assert frames(data.samples) == [("a.mp4", "happy", 13), ("a.mp4", "happy", 18)]
        assert (data.samples[0].group, len(problems.notes)) == ("subject ann", 1)


def test_adapting_takes_an_even_share_of_too_many_frames(folder, monkeypatch):
    monkeypatch.setattr(adapt, "MOST_FACES", 10)
    samples = read(folder, "path,expression,start,end\na.mp4,happy,0,18\na.mp4,sad,18,19\n").samples
    kept = adapt._fewer_frames(samples)
    assert Counter(each.label for each in kept) == {"happy": 5, "sad": 2}
    assert np.ptp(np.diff([each.time_s for each in kept[:5]])) <= 0.5


def test_coded_video_is_scored(talk, tmp_path):
    (tmp_path / "labels.csv").write_text(f"path,start,end,expression\n{talk},0,1,happy\n{talk},1,2,sad\n")
    results = json.loads(succeed("evaluate", "default", "--data", tmp_path, "--json").stdout)
    assert {each["metric"]: each["samples"] for each in results["scores"]}["kappa"] == 4
    assert any(each["source"].endswith("talk.mp4 at 1.25 s") for each in results["mistakes"])
