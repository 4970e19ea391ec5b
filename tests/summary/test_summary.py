import csv
import json
import os
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pympi
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from support import STORED, call_mien, made_up_faces, read_rows, run_mien, succeed

import mien
from mien.cli.options import refuse_to_replace
from mien.cli.summarize import summarize
from mien.outputs.rows import columns
from mien.outputs.tables import writer_for
from mien.summary.recording import recording_of
from mien.summary.splitting import Split, split_tracks
from mien.summary.timeline import smooth

CLASSES = ("happy", "neutral")


def row(time_s, track, happy, source="clips/a.mp4"):
    shared = {"source": source, "time_s": time_s, "model": "m@1"}
    if track is None:
        return shared | {"status": "no_face"}
    face = {"x1": 1.5, "y1": 2, "x2": 30, "y2": 40, "score": 0.9, "uncertain": time_s < 1, "track": track}
    return shared | face | {"status": "ok", "p_happy": happy, "p_neutral": 1 - happy}


def interview():
    """Track 0 smiles from 1 to 2 s and flickers at 3 s; nobody is there from 4 to 6 s; then come tracks 1 and 2."""
    times = [*np.arange(0, 2, 0.02), *np.arange(2, 8, 0.04)]  # so that counting frames would be wrong
    for time_s in np.round(times, 3).tolist():
        if time_s < 4:
            yield row(time_s, 0, 0.9 if 1 <= time_s < 2 or time_s == 3 else 0.1)
        else:
            yield from [row(time_s, None, 0)] if time_s < 6 else [row(time_s, 1, 0.1), row(time_s, 2, 0.9)]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(tmp_path / "faces.csv", interview())


def write(path, rows):
    writer_for(path)(path, columns([made_up_faces([], tuple(CLASSES))]), rows)
    return path


def call(*arguments):
    result = CliRunner().invoke(summarize, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return read_rows(result.stdout)


@given(st.lists(st.floats(0.001, 0.5), min_size=1, max_size=60), st.floats(0.01, 5))
def test_smoothing_is_the_stated_weighted_mean(steps, time_constant):
    times, weights = np.cumsum(steps), np.array(steps)
    values = np.random.default_rng(0).random((len(steps), 3))
    kernel = np.exp(-np.abs(times[:, None] - times) / time_constant) * weights
    expected = kernel @ values / kernel.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(smooth(values, times, weights, time_constant), expected, atol=1e-5)


def test_shares_are_of_time_and_episodes_end_at_gaps(table):
    people = call(table, "--episodes", "episodes.csv")
    assert [(each["track"], each["seen_s"]) for each in people] == [("0", "4.0"), ("1", "2.0"), ("2", "2.0")]
    assert [float(people[0][name]) for name in ("share_happy", "share_uncertain")] == pytest.approx(
        [0.25, 0.25], abs=0.011
    )
    episodes = read_rows(table.with_name("episodes.csv"))
    assert [each["expression"] for each in episodes] == ["neutral", "happy", "neutral", "neutral", "happy"]
    spans = [(float(each["start_s"]), float(each["end_s"])) for each in episodes]
    np.testing.assert_allclose(spans, [(0, 1), (1, 2), (2, 4), (6, 8), (6, 8)], atol=0.041)
    call(table, "--episodes", "raw.csv", "--smooth", 0)
    assert len(read_rows(table.with_name("raw.csv"))) == 7


def test_a_hole_in_time_is_not_time_seen(table):
    (person,) = call(write(table, [row(start + step / 10, 0, 0.9) for start in (0, 600) for step in range(10)]))
    assert person["seen_s"] == "2.0"


def test_every_format_and_a_spreadsheets_copy_give_the_same_summary(table):
    header, *rows = csv.reader(table.read_text().splitlines())
    cells = [
        [cell.replace(".", ",") if cell[:1].isdigit() else cell.replace("true", "TRUE") for cell in each]
        for each in rows
    ]
    with table.with_name("excel.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([[name.upper() for name in header], [], *cells[::-1]])
    others = [
        table.with_name("excel.csv"),
        *(write(table.with_suffix(kind), interview()) for kind in (".jsonl", ".parquet")),
    ]
    assert [call(other) for other in others] == [call(table)] * 3


def test_tracks_are_merged_and_named_by_options_or_by_a_sheet(table):
    table.with_name("names.csv").write_text("Source;Track;Name\nclips\\a.mp4;0;Anna\na.mp4;1;Anna\na.mp4;2;\n")
    ways = [["--name", "0,1=Anna"], ["--merge", "a.mp4:1,0", "--name", "1=Anna"], ["--names", "names.csv"]]
    call(table, *ways[0], "--out", "people.csv")
    for way in [*ways, ["--names", "people.csv"]]:
        people = [(each["track"], each["name"], each["merged"], each["seen_s"]) for each in call(table, *way)]
        assert people == [("0", "Anna", "1", "6.0"), ("2", "", "", "2.0")]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--merge", "1,2"], "in view together"),
        (["--merge", "0,7"], "no track 7"),
        (["--name", "0=A", "--name", "0=B"], "both A and B"),
        (["--name", "b.mp4:0=A"], "no source"),
        (["--name", "Anna"], "0,3=Anna"),
        (["--split", "0@5"], "runs from 0 to 3.96 s"),
        (["--split", "1@6"], "would be empty"),
        (["--split", "7@1"], "no track 7"),
        (["--split", "0,1@1"], "0@12.5"),
        (["--split", "0@soon"], "0@12.5"),
        (["--smooth", "-1"], "0 or more"),
        (["--episodes", "faces.csv", "--overwrite"], "an input"),
    ],
)
def test_a_wrong_call_is_named_and_writes_nothing(table, arguments, cause):
    with pytest.raises(mien.UsageError, match=cause):
        call(table, "--out", "people.csv", "--report", "r.html", *arguments)
    assert list(table.parent.iterdir()) == [table]


def test_a_bad_cell_is_named_with_its_line(table):
    table.write_text(table.read_text().replace("0.04,ok,,0,1.5", "0.04,ok,,0,wide"))
    with pytest.raises(mien.InputError, match="line 4: x1 is 'wide'"):
        call(table)


def test_another_library_reads_the_elan_file(table):
    call(table, "--name", "0=Änne & <b>", "--episodes", "a.eaf", "--smooth", 0)
    elan = pympi.Eaf("a.eaf")
    assert list(elan.get_tier_names()) == ["Änne & <b>", "track 1", "track 2"]
    assert elan.get_annotation_data_for_tier("Änne & <b>")[:2] == [(0, 1000, "neutral?"), (1000, 2000, "happy")]


def test_a_folder_of_tables_gives_an_elan_file_for_each_video(table, tmp_path):
    write(tmp_path / "more.jsonl", [row(0.0, 0, 0.9, "other/a.mp4")])
    (tmp_path / "notes.csv").write_text("not,ours\n")
    assert len(call(".", "--episodes", "elan/")) == 4
    assert sorted(path.name for path in (tmp_path / "elan").iterdir()) == ["a.eaf", "a.mp4.eaf"]
    with pytest.raises(mien.UsageError, match="one video"):
        call(".", "--episodes", "one.eaf")


@pytest.mark.parametrize("name", ["table-1.csv", "table-1.jsonl"])
def test_stored_tables_open(name):
    photos = [(each["source"], each["faces"], each["share_happy"], each["message"]) for each in call(STORED / name)]
    assert photos == [("a.jpg", "1", "1.0", ""), ("b.jpg", "0", "", ""), ("c.jpg", "0", "", "empty file")]


def test_an_old_and_a_new_table_are_summed_up_together():
    people = call(STORED / "table-1.csv", STORED / "video-3.csv")
    assert [(each["source"], each["faces"]) for each in people[2:]] == [("c.jpg", "0"), *[("talk.mp4", "2")] * 2]
    stopped = call_mien("summarize", STORED / "video-2.csv")
    assert (stopped.returncode, read_rows(stopped.stdout)[0]["seen_s"]) == (1, people[3]["seen_s"])


def test_the_report_shows_gaps_and_doubt_to_scale_and_text_stays_text(table):
    hostile = "<script>alert(1)</script>{{ 7 * 7 }}"
    failure = {"source": hostile, "status": "error", "model": "m@1", "message": hostile}
    call(write(table, [*interview(), failure]), "--report", "r.html", "--name", f"a.mp4:0={hostile}")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, values: tags.append((tag, dict(values))), texts.append
    parser.feed(table.with_name("r.html").read_text(encoding="utf-8"))
    assert not {"script", "link", "a", "iframe"} & {tag for tag, _ in tags}
    assert texts.count(hostile) == 2
    assert "m@1" in texts
    bands = np.array(re.findall(r"M(\d+) 1h(\d+)", json.dumps(tags)), int)  # happy, neutral and uncertain, by track
    np.testing.assert_allclose(bands, [(125, 125), (0, 125), (250, 250), (0, 125), (750, 250), (750, 250)], atol=6)


def test_a_frame_that_has_lost_its_time_is_named(talk, tmp_path):
    table = run_mien("predict", talk.name, "--end", "0.1", cwd=talk.parent).stdout
    (tmp_path / "t.csv").write_text(table.replace("talk.mp4,0,0.0,", "talk.mp4,0,,", 1))
    assert "line 2: time_s is '', not a number" in run_mien("summarize", tmp_path / "t.csv").stderr


@pytest.mark.parametrize("kind", [".csv", ".jsonl", ".parquet"])
def test_new_columns_change_no_summary(table, kind):
    measures = {"usable": True, "pitch": 3.0, "gaze_x": 0.1, "au12": 0.5, "x_0": 4.0, "y_67": 5.0}
    wide = table.with_name(f"wide{kind}")
    every = columns([made_up_faces([], CLASSES)]) | {name: type(value) for name, value in measures.items()}
    writer_for(wide)(wide, every, (each | measures for each in interview()))
    assert call(wide) == call(table)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("b.csv", lambda content: b"", "is empty"),
        ("b.csv", lambda content: content.splitlines()[0], "has no rows"),
        ("b.csv", lambda content: content.decode().encode("utf-16"), "UTF-16"),
        ("b.csv", lambda content: content.decode().encode("utf-16-be"), "UTF-16"),
        ("b.csv", lambda content: content.replace(b"uncertain", b"doubt"), "no column uncertain"),
        ("b.jsonl", lambda content: content.replace(b"time_s", b"t"), "no column time_s"),
        ("b.parquet", lambda content: content[:-20], "damaged"),
    ],
)
def test_a_damaged_table_in_a_folder_is_named(table, name, damage, cause):
    other = write(table.with_name(name), [row(0.0, 0, 0.9, "b.mp4")])
    other.write_bytes(damage(other.read_bytes()))
    with pytest.raises(mien.InputError, match=f"{name}.* {cause}"):
        call(".")


def test_a_folders_other_tables_are_named_and_its_links_followed(table, tmp_path):
    (tmp_path / "all").mkdir()
    call(table, "--out", "all/people.parquet", "--episodes", "all/episodes.csv")
    (tmp_path / "all" / "up").symlink_to(tmp_path)
    (tmp_path / "all" / "b.xlsx").write_text("a sheet")
    result = succeed("summarize", "all")
    assert read_rows(result.stdout) == call(table)
    assert all(f"{name}:" in result.stderr for name in ("people.parquet", "episodes.csv", "b.xlsx"))


@pytest.mark.parametrize("option", ["--episodes", "--out"])
@pytest.mark.parametrize("inode", [None, 0])
def test_no_output_replaces_the_names_and_any_other_may_be_replaced(table, monkeypatch, option, inode):
    stat = Path.stat
    if inode == 0:  # as on WebDAV
        monkeypatch.setattr(Path, "stat", lambda *given, **how: os.stat_result(_without_inode(stat(*given, **how))))
    for name in ("names.csv", "old.csv"):
        Path(name).write_text("source,track,name\na.mp4,0,Anna\n")
    with pytest.raises(mien.UsageError, match="an input"):
        call(table, "--names", "names.csv", option, table.with_name("names.csv"), "--overwrite")
    call(table, "--names", "names.csv", option, "old.csv", "--overwrite")
    assert Path("names.csv").stat().st_size < Path("old.csv").stat().st_size
    refuse_to_replace(Path("old.csv"), True, table)
    with pytest.raises(mien.UsageError, match="an input"):
        refuse_to_replace(Path("faces.csv"), True, table)


def _without_inode(status):
    return (status.st_mode, 0, *status[2:])


@pytest.mark.parametrize(
    ("fps", "frames", "score", "is_person"),
    [
        (30, 4, 0.99, False),
        (30, 15, 0.99, True),
        (30, 20, 0.6, False),
        (30, 45, 0.6, True),
        (1, 2, 0.6, False),
        (1, 1, 0.99, True),
    ],
)
def test_a_glimpse_is_no_person_and_is_named(table, fps, frames, score, is_person):
    rows = [row(frame / fps, 0, 0.9) for frame in range(100)]
    write(table, rows + [row(frame / fps, 1, 0.9) | {"score": score} for frame in range(frames)])
    result = succeed("summarize", table, "--episodes", "e.csv", "--report", "r.html")
    people = [(each["track"], each["glimpses"]) for each in read_rows(result.stdout)]
    assert people == ([("0", ""), ("1", "")] if is_person else [("0", "1")])
    assert len(read_rows(Path("e.csv"))) == len(people)
    assert ("track 1 of clips/a.mp4" in result.stderr) != is_person
    assert ("1 glimpse, left out" in Path("r.html").read_text(encoding="utf-8")) != is_person
    assert [each["name"] for each in call(table, "--name", "1=Ben")] == ["", "Ben"]


def test_a_video_with_nothing_but_a_glimpse_has_no_person(table):
    (only,) = call(write(table, [row(frame / 30, None if frame > 2 else 0, 0.9) for frame in range(60)]))
    assert (only["track"], only["faces"], only["share_happy"], only["glimpses"]) == ("", "0", "", "0")


def test_a_track_is_split_at_a_time_and_a_summary_repeats_that(table):
    splits = ["--split", "a.mp4:0@0:02", "--split", "0@1"]
    call(table, *splits, "--name", "4,1=Ben", "--out", "people.csv")
    people = read_rows(Path("people.csv"))
    assert [[each[name] for name in ("track", "name", "split", "first_s", "seen_s")] for each in people] == [
        ["0", "", "", "0.0", "1.0"],
        ["1", "Ben", "4=0@1", "1.0", "3.0"],
        ["2", "", "", "6.0", "2.0"],
        ["3", "", "3=0@2", "2.0", "2.0"],
    ]
    assert call(table, "--names", "people.csv") == call(table, "--names", "people.csv", *splits) == people


@given(st.lists(st.integers(1, 39), min_size=1, max_size=5, unique=True))
def test_splits_part_a_track_without_losing_a_frame(cuts):
    whole = recording_of("a.mp4", CLASSES, [row(frame / 10, 0, 0.9) for frame in range(40)])
    parted, _ = split_tracks(whole, [Split("", 0, cut / 10) for cut in cuts])
    begun = [max((cut for cut in cuts if cut <= frame), default=0) for frame in range(40)]
    assert parted.tracks.tolist() == [[0, *cuts].index(cut) for cut in begun]
