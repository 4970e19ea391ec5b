"""Studies of tables that are written by hand, so that every figure is known."""

import base64
import math
import re
from datetime import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas
import pympi
import pytest
from scipy import stats
from support import call_mien, made_up_faces, read_rows, succeed

import mien
from mien.datasets.times import seconds_of
from mien.outputs.rows import columns
from mien.outputs.tables import writer_for
from mien.summary import blocks, reading
from mien.summary.study.figures import bands_of
from mien.summary.study.matching import fitting, pair_with_neutral

COLUMNS = columns([made_up_faces([], ("happy", "neutral"))]) | {"au43": float, "nose_celsius": float}
COLUMNS["message"] = COLUMNS.pop("message")  # it is last in a real table
BIDS = "onset\tduration\ttrial_type\n2\t1.5\tjoke\n6.5\t1\tfact\n"
SPANS = [["joke", 2, 3.5], ["fact", 6.5, 7.5]]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tables").mkdir()


def face(source, time_s, happy=0.0, **more):
    """`happy` is the intensity."""
    p = 1 / (1 + math.exp(-happy))
    row = {"source": source, "time_s": time_s, "status": "ok", "track": 0, "model": "m@1", "score": 0.9}
    row |= {"x1": 1, "y1": 2, "x2": 30, "y2": 40, "uncertain": 0.3 < p < 0.7, "usable": True}
    return row | {"p_happy": p, "p_neutral": 1 - p} | more


def write(rows, name="all.csv"):
    writer_for(path := Path("tables", name))(path, COLUMNS, rows)
    return path


def video(source, happy=lambda at: 0, seconds=10, fps=10, **more):
    return [face(source, frame / fps, happy(frame / fps), **more) for frame in range(seconds * fps)]


def study_of(text, file="events.tsv", **options):
    Path(file).write_text(text, encoding="utf-8")
    return mien.summarize("tables", events=file, **options)


def spans(study):
    return study.trials[["condition", "onset_s", "offset_s"]].values.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_trials_and_curves_agree_with_counting_ticks_of_a_clock(seed):
    """Frames of uneven length, with gaps, unusable frames and empty cells; times are in hundredths of a second."""
    random, rows, ticks = np.random.default_rng(seed), [], []
    for length in [*random.integers(2, 12, 200).tolist(), 5]:
        at, kind, happy, nose = len(ticks) / 100, random.random(), random.normal(0, 2), random.normal(34, 1)
        row = face("a.mp4", at, happy, usable=kind > 0.2, nose_celsius=nose if kind < 0.7 else None)
        rows.append(row if kind > 0.1 else {"source": "a.mp4", "time_s": at, "status": "no_face"})
        ticks += [[happy if kind > 0.2 else np.nan, nose if 0.2 < kind < 0.7 else np.nan]] * length
    write(rows)
    onsets, ticks = random.integers(100, 900, 5), pandas.DataFrame(ticks, columns=["happy", "nose_celsius"])
    study = study_of("onset\tduration\ttrial_type\n" + "".join(f"{at / 100}\t1.5\tx\n" for at in onsets), bin_s=0.5)
    assert len(study.trials) == 10
    for row in study.trials.itertuples():
        at, values = onsets[row.event], ticks[row.measure]
        during, before = values[at : at + 150], values[at - 100 : at].mean()
        expected = [during.mean(), during.max(), (during.idxmax() - at) / 100, before, during.mean() - before]
        assert [row.mean, row.peak, row.peak_latency_s, row.baseline, row.change] == pytest.approx(expected, abs=2e-4)
        assert row.usable_share == pytest.approx(during.notna().mean(), abs=1e-4)
    assert study.curves.time_s.tolist() == [-1, -0.5, 0, 0.5, 1] * 2
    for row in study.curves.itertuples():
        values, first = ticks[row.measure], round(100 * row.time_s)
        means = pandas.Series([values[at + first : at + first + 50].mean() for at in onsets])
        changes = means - [values[at - 100 : at].mean() for at in onsets]
        assert [row.mean, row.change, row.events] == pytest.approx(
            [means.mean(), changes.mean(), means.count()], abs=2e-4
        )


LOG = """0.5 \tEXP \tCreated window1 = Window(size=[800, 600])
1.0000 \tEXP \tNew trial (rep=0, index=0): OrderedDict([('condition', 'joke'), ('pos', [1, 2]), ('n', np.int64(3))])
1.0000 \tEXP \tcross: autoDraw = True
1.9000 \tEXP \tclip: autoDraw = False
2.0000 \tEXP \tclip: autoDraw = True
2.5000 \tEXP \tclip: autoDraw = True
3.5000 \tEXP \tclip: autoDraw = False
4.0000 \tDATA \tKeypress: space
5.0000 \tEXP \tNew trial (rep=0, index=1): {u'condition': u'fact', 'pos': "it's, so", 'n': 4}
6.5000 \tEXP \tclip: autoDraw = True
7.5000 \tEXP \tclip: autoDraw = False
"""
PSYCHOPY = "\ufeffcondition,cross.started,clip.started,clip.stopped,participant,\n,0.2,,,01,\n"
PSYCHOPY += "joke,1,2.0,3.5,01,\nfact,5,6.5,7.5,01,\n"
ELAN_TEXT = "other\t\t00:00:01.000\t1.0\t00:00:02.000\t2.0\t00:00:01.000\t1.0\tx\nclips\t\t00:00:02.000\t2.0\t00:00:03.500\t3.5\t00:00:01.500\t1.5\tjoke\nclips\t\t00:00:06.500\t6.5\t00:00:07.500\t7.5\t00:00:01.000\t1.0\tfact\n"  # noqa: E501


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.csv", "Start of session two\n\nStart Time;End Time;Condition\n2;3,5;joke\n;;\n6,500;7,5;fact\n", {}),
        ("a.csv", "onset_ms,duration,condition\n2000,1500,joke\n6500,1000,fact\n", {}),
        ("a.csv", "onset,end,k\n2000,3500,joke\n6500,7500,fact\n", {"unit": "ms", "columns": {"condition": "K"}}),
        ("a.csv", "start frame,end frame,label\n40,70,joke\n130,150,fact\n", {"unit": "20fps"}),
        ("a.csv", "onset,offset,condition\n0:02,0:03.5,joke\n0:00:06.5,0:07.5,fact\n", {}),
        ("a.csv", "onset,duration,condition\n2:00:01 PM,1.5,joke\n14:00:05.5,1,fact\n", {"video_start": "13:59:59"}),
        ("a.csv", "onset,duration,label\n1800000002,1.5,joke\n1800000006.5,1,fact\n", {"video_start": {"p01": 1.8e9}}),
        ("a.csv", "onset,duration,condition,video_start\n2027-01-02 00:00:01,1.5,joke,2027-01-01T23:59:59\n2027-01-02 00:00:05.5,1,fact,\n", {}),  # noqa: E501
        ("01_task_2027-01-07.csv", PSYCHOPY, {"tier": "clip"}),
        ("a.log", LOG, {"tier": "clip"}),
        ("a.txt", ELAN_TEXT, {"tier": "clips"}),
        ("a.txt", "Begin Time - ss.msec\tEnd Time - ss.msec\tother\tclips\n1.0\t2.0\tx\t\n2.0\t3.5\t\tjoke\n6.5\t7.5\t\tfact\n", {"tier": "clips"}),  # noqa: E501
    ],
)  # fmt: skip
def test_every_way_to_write_events_gives_the_same_spans(name, text, options):
    write(video("p01.mp4"))
    assert spans(study_of(text, name, **options)) == SPANS


def test_events_come_from_elan_excel_and_pandas():
    write(video("p01.mp4") + video("p02.mp4"))
    elan, book = pympi.Eaf(), openpyxl.Workbook()
    elan.add_linked_file("file:///elsewhere/p02.mp4", mimetype="video/mp4")
    book.active.append(["participant", "onset", "offset", "condition"])
    for condition, start, end in SPANS:
        elan.add_annotation("default", int(1000 * start), int(1000 * end), condition)
        book.active.append([2, time(0, 0, int(start), int(start % 1 * 1e6)), end, condition])
    elan.to_file("coded.eaf")
    book.create_sheet("notes").append(["The camera was on the left."])
    book.save("a.xlsx")
    frame = pandas.DataFrame(SPANS, columns=["condition", "onset", "offset"]).assign(source="p02")
    for events in ("coded.eaf", "a.xlsx", frame):
        study = mien.summarize(pandas.read_csv("tables/all.csv"), events=events)
        assert (spans(study), set(study.trials.source)) == (SPANS, {"p02.mp4"})
        assert "Videos without events: p01.mp4." in study.notices


def test_other_columns_keep_their_names_and_types_and_stay_text():
    write(video("p01.mp4"))
    study = study_of(
        "onset\tduration\ttrial_type\tRating\tmean\tcode\t=x\n2\t1\ta\t-1\t0,5\t007\t=1+1\n4\t1\ta\tn/a\t2\t8\t\n"
    )
    study.write(trials="t.csv")
    cells = [[row[name] for name in ("Rating", "event_mean", "code", "'=x")] for row in read_rows(Path("t.csv"))]
    assert cells == [["-1", "0.5", "007", "'=1+1"], ["", "2.0", "8", ""]]
    carried = study_of(LOG, "a.log", tier="clip").trials[["pos", "n"]]
    assert carried.values.tolist() == [["[1, 2]", 3], ["it's, so", 4]]


@pytest.mark.parametrize(
    ("name", "text", "arguments", "cause"),
    [
        ("a.csv", "onset,duration\n2000,1500\n", [], "--unit ms"),
        ("a.csv", "onset,offset\n5,9\n50,80\n150,190\n", [], "--unit 25fps"),
        ("a.csv", "onset frame,offset frame\n2,5\n", [], "frame numbers"),
        ("a.csv", "onset,duration\n14:00:00,2\n", [], "--video-start"),
        ("a.csv", 'onset,duration\n"1,500",2\n', [], "line 2: the comma"),
        ("a.csv", "onset,duration\n1,2\nsoon,2\n", [], "line 3: 'soon' is not a time"),
        ("a.csv", "onset,offset\n3,2\n", [], "line 2: the event ends before"),
        ("a.csv", "onset,duration\n1,5,2\n", [], "line 2: it has more cells"),
        ("a.csv", "onset,duration\n1,0\n", [], "--window"),
        ("a.csv", "when,what\n1,a\n", [], "--column onset="),
        ("a.csv", "participant,onset,duration\np09,1,1\n", [], "'p09'"),
        ("e.csv", "participant,onset,duration\n2,1,1\n", [], "fits both p02_a.mp4 and p02_b.mp4"),
        ("e.csv", "who,onset,duration\np01,1,1\np02_a,2,1\n", [], "--column participant=who"),
        ("sub-09_events.tsv", BIDS, [], "no event fits a video"),
        ("a.log", LOG, [], "--stimulus from trials, cross, clip"),
        ("a.txt", ELAN_TEXT, [], "--tier from other, clips"),
        ("a.xlsx", "text", [], "not an Excel workbook"),
        ("a.tsv", BIDS, ["--baseline", "0:-1"], "FROM:TO"),
        ("a.tsv", BIDS, ["--baseline", "rest"], "fact, joke"),
        ("a.tsv", BIDS, ["--neutral", "rest"], "no source has that word"),
        ("a.tsv", BIDS, ["--measure", "au99"], "no measure au99"),
        ("a.tsv", BIDS, ["--video-start", "p7=1"], "fits no video"),
        ("a.csv", BIDS, ["--curves", "a.csv", "--overwrite"], "an input"),
    ],
)
def test_what_cannot_be_told_is_asked_for_and_nothing_is_written(name, text, arguments, cause):
    write(video("p01.mp4", fps=2) + video("p02_a.mp4", fps=2) + video("p02_b.mp4", fps=2))
    Path(name).write_text(text)
    result = call_mien("summarize", "tables", "--events", name, "--trials", "t.csv", *arguments)
    assert result.returncode and cause in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == sorted([name, "tables"])


@pytest.mark.parametrize(
    ("key", "fits"),
    [
        ("1", ["study2/P01_take2.mp4"]),
        ("2.0", ["study2/sub-002/face.mp4"]),
        ("p1", ["study2/P01_take2.mp4"]),
        ("p10", ["study2/p10.mp4"]),
        ("Ann", ["study2/ann.mp4"]),
        ("C:\\data\\study2\\ANNA.mp4", ["study2/anna.mp4"]),
        ("3", []),
        ("", []),
    ],
)
def test_a_participant_fits_only_their_own_video(key, fits):
    names = ["P01_take2.mp4", "sub-002/face.mp4", "p10.mp4", "ann.mp4", "anna.mp4"]
    assert fitting(key, [f"study2/{name}" for name in names]) == fits


def test_a_folder_has_a_file_for_each_video():
    write(
        [row for name in ("sub-01_task-a_video", "sub-01_task-b_video", "p2", "p3/v") for row in video(f"{name}.mp4")]
    )
    Path("events/p3").mkdir(parents=True)
    for at, name in enumerate(["sub-01_task-a_events", "sub-01_task-b_events", "p2_film_2027", "p3/events", "p22"]):
        Path(f"events/{name}.tsv").write_text(f"onset_s\tduration\ttrial_type\n{at}\t1\tx\n")
    Path("events/participants.tsv").write_text("participant_id\tage\nsub-01\t30\n")
    study = mien.summarize("tables", events="events")
    assert study.trials[["name", "onset_s"]].values.tolist() == [["sub-01", 0], ["sub-01", 1], ["p2", 2], ["v", 3]]
    assert [re.search(r"\w+\.tsv", each)[0] for each in study.notices] == ["participants.tsv", "p22.tsv"]
    Path("events/p2_again.tsv").write_text(BIDS)
    with pytest.raises(mien.UsageError, match=r"p2_again.tsv and .*p2_film_2027.tsv fit p2.mp4"):
        mien.summarize("tables", events="events")


def test_lost_data_keeps_its_rows_and_is_explained():
    rows = video("a.mp4")
    for row in rows[20:25]:
        row |= {"usable": False, "uncertain": True, "message": "turned away, low confidence"}
    rows[25:40] = [{"source": "a.mp4", "time_s": row["time_s"], "status": "no_face"} for row in rows[25:40]]
    rows[39]["message"] = "only other faces"
    write([*rows, {"source": "b.mp4", "status": "error", "message": "empty file"}])
    study = study_of("onset\tduration\ttrial_type\n2\t2\tx\n5\t1\tx\n9\t2\tx\n20\t5\tx\n")
    assert study.trials.usable_share.tolist() == [0, 1, 0.5, 0] + [0] * 4
    assert study.trials["mean"].isna().tolist() == [True, False, False, True] + [True] * 4
    assert study.losses[["poor_events", "usable_share", "reasons"]].values.tolist() == [
        [2, 0.2, "outside the video 60.0%; no face 14.0%; turned away 5.0%; only other faces 1.0%"],
        [4, 0, "file not read 100.0%"],
    ]
    said = "\n".join(study.notices)
    assert all(part in said for part in ("partly outside their video: x (events.tsv, line 4)", "line 5", "empty file"))


def test_conditions_and_people_that_look_like_one_are_named():
    write(video("p1_a.mp4") + video("p1_b.mp4") + video("p2_a.mp4"))
    notices = study_of(BIDS.replace("fact", "Joke")).notices
    assert [each.rpartition(": ")[2] for each in notices] == ["Joke and joke.", "p1_a.mp4 and p1_b.mp4."]


def test_a_window_replaces_the_events_own_length():
    write(video("a.mp4", lambda at: at))
    study = study_of("onset\tduration\n2\t0\n5\tn/a\n", window="1:2", baseline="-2:-1")
    assert study.trials[["mean", "peak_latency_s", "change"]].values == pytest.approx(
        np.array([[3.45, 1.9, 3], [6.45, 1.9, 3]]), abs=1e-3
    )


def test_a_neutral_recording_or_condition_is_the_baseline():
    tasks = [row for at in (1, 2, 3) for row in video(f"film/p{at}.mp4", lambda at: 4 if at < 5 else 3)]
    write([*tasks, *video("rest/p1_rest.mp4", lambda at: 1), face("rest/p2_rest.jpg", None, 2, track=None)])
    study = study_of(BIDS, neutral="rest")
    assert study.trials.change.tolist() == pytest.approx([3, 2, 2, 1, np.nan, np.nan], abs=1e-3, nan_ok=True)
    assert study.curves.query("source == 'film/p1.mp4' and condition == 'joke'").change.round(3).unique().tolist() == [
        3
    ]
    assert study.notices == ["Videos without a neutral recording, and so without a baseline: film/p3.mp4."]
    named = study_of(BIDS, neutral="rest", name=["p3.mp4:0=Al", "p1_rest.mp4:0=Al"]).trials
    assert named.query("name == 'Al'").baseline.tolist() == [1, 1]
    assert named.query("source == 'film/p1.mp4'").baseline.isna().all()
    assert study_of(BIDS, baseline="fact").trials.change.tolist()[:2] == pytest.approx([1, 0], abs=1e-3)
    days = [f"p{person}_day{day}" for person in (1, 2) for day in (1, 2)]
    assert pair_with_neutral("rest", [f"{each}_rest.mp4" for each in days], [f"{each}.mp4" for each in days]) == {
        f"{each}.mp4": f"{each}_rest.mp4" for each in days
    }


def test_the_interval_is_over_people_and_text_stays_text():
    """Ann has two videos and four times the frames, and counts once."""
    rises = {"ann1": 1, "ann2": 3, "bo": 4, "cy": 9}
    write(
        [
            row
            for name, rise in rises.items()
            for row in video(f"{name}.mp4", lambda at, by=rise: by * (at >= 2), 4, 10 + 10 * (rise < 4))
        ]
    )
    hostile = "</svg><script>&\x01"
    events = "".join(f"{name}\t{name.rstrip('12')}\t2\t1\t{hostile}\n" for name in rises)
    study = study_of(f"source\tparticipant\tonset\tduration\ttrial_type\n{events}")
    (band,) = bands_of(study._study, "happy", change=True).values()
    low, high = stats.ttest_1samp([2, 4, 9], 0).confidence_interval()
    assert (band.people, band.means[-1], band.margins[-1]) == pytest.approx((3, 5, (high - low) / 2), abs=2e-3)
    succeed("summarize", "tables", "--events", "events.tsv", "--report", "r.html", "--figures", "figures")
    page = Path("r.html").read_text(encoding="utf-8")
    figures = [base64.b64decode(each) for each in re.findall(r'src="data:[^,]*,([^"]*)', page)]
    assert "<script" not in page and sorted(figures) == sorted(
        each.read_bytes() for each in Path("figures").rglob("*.svg")
    )
    assert len(figures) == 5
    assert all(hostile[:-1] in "".join(ElementTree.fromstring(each).itertext()) for each in figures)
    with pytest.raises(mien.UsageError, match="exists"):
        study.write(figures="figures")


def test_blinks_are_brief_and_need_a_fast_enough_video():
    def closure(at):
        """Three blinks; eyes shut for 2 s; a squint of 3 s, with the third blink in it; a blink as the face is lost."""
        is_shut = any(start <= at < end for start, end in ((1, 1.2), (2, 2.1), (4, 6), (8, 8.2), (11.9, 12)))
        return 0.9 if is_shut else 0.5 if 7 <= at < 10 else 0.15

    for name, fps in (("fast", 30), ("slow", 10)):
        rows = video(f"{name}.mp4", seconds=15, fps=fps)
        write(
            [row | {"au43": closure(row["time_s"]), "usable": not 12 <= row["time_s"] < 15} for row in rows],
            f"{name}.csv",
        )
    study = study_of("onset\tduration\ttrial_type\n1.5\t10\tx\n", measures=["blinks"])
    assert study.blinks[["start_s", "end_s"]].values.tolist() == [[1, 1.2], [2, 2.1], [8, 8.2]]
    assert study.people.blinks_per_min.tolist() == pytest.approx([15, np.nan], nan_ok=True)
    assert study.trials[["mean", "baseline", "usable_share"]].values[0].tolist() == [12, 60, 1]
    assert study.trials.usable_share[1] == 0
    succeed("summarize", "tables/fast.csv", "--episodes", "a.eaf", "--blinks", "b.csv")
    assert pympi.Eaf("a.eaf").get_annotation_data_for_tier("track 0 blinks")[0] == (1000, 1200, "blink")
    assert len(read_rows(Path("b.csv"))) == 3


def test_a_summarys_shares_are_of_the_usable_time():
    rows = video("a.mp4", lambda at: 3 if at < 7 else -3)
    photo = [face("b.jpg", None, happy, track=None, usable=happy < 0) for happy in (3, -3)]
    write([row | {"usable": row["time_s"] >= 6} for row in rows] + photo + video("c.mp4", usable=False))
    people = mien.summarize("tables").people
    assert people.share_happy.tolist() == pytest.approx([0.25, 0, np.nan], nan_ok=True)
    assert (people.usable_faces.tolist(), people.usable_s[0], people.seen_s[0]) == ([40, 1, 0], 4, 10)


@pytest.mark.parametrize("kind", [".csv", ".parquet"])
@pytest.mark.parametrize("odd", ["b.mp4", 'b, "c".mp4', "b,,c.mp4", "b\nc.mp4", "nan"])
def test_the_fast_way_through_a_table_reads_what_the_slow_way_does(kind, odd, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 700)
    monkeypatch.setattr(blocks, "_BLOCK_ROWS", 7)
    rows = video("a.mp4", math.sin, 3, au43=0.25) + video(odd, math.cos, 2, message="small face, blurred", usable=False)
    rows[3] = {"source": "a.mp4", "time_s": 0.3, "status": "no_face", "model": "m@1", "message": "others"}
    rows += [{"source": odd, "status": "error", "message": "cut\nshort"}, *video("c.mp4", seconds=1)]
    fast, slow = write(rows, f"a{kind}"), write(rows, "a.jsonl")
    assert sum(len(block["status"]) for _, block in reading._plain_blocks(fast, reading.count_rows(fast))) > 20
    for ours, theirs in zip(
        *(reading.read_recordings(each, reading.count_rows(each)) for each in (fast, slow)), strict=True
    ):
        np.testing.assert_equal(vars(ours), vars(theirs))


@pytest.mark.parametrize(("text", "seconds"), [("-0:01,5", -1.5), ("90:00", 5400), ("12:30 am", 1800), ("1e3", 1000)])
def test_times_as_people_write_them(text, seconds):
    assert seconds_of(text, "here") == seconds


def test_real_smiles_show_in_change_at_their_time(real_data, tmp_path):
    from benchmarks.study import commands, findings, write_study

    latencies = write_study(tmp_path, real_data / "london", people=6, fps=6)
    for words in commands(tmp_path, "default", fps=6):
        succeed(*words)
    found = findings(tmp_path, latencies, fps=6, shuffles=5)
    assert found["study, smiles in change"] == found["study, onsets within a frame"] == 6
    assert found["study, p of the effect"] < 0.001 and found["study, median p when shuffled"] > 0.05


def whose(study):
    return study.trials[["source", "onset_s"]].values.tolist()


def test_a_column_of_stimuli_gives_nobody_anothers_events():
    write(video("p01_calm.mp4") + video("p02_calm.mp4") + video("p02_loud.mp4"))
    head = "participant\tvideo\tonset\tduration\n"
    study = study_of(f"{head}p01\tcalm\t1\t1\np01\tloud\t2\t1\np02\tloud\t3\t1\np03\tcalm\t4\t1\n")
    assert whose(study) == [["p01_calm.mp4", 1], ["p02_loud.mp4", 3]]
    assert "1 event for 'loud' of 'p01'" in str(study.notices) and "'calm' of 'p03'" in str(study.notices)
    write(video("p01.mp4") + video("p02.mp4"))
    study = study_of(f"{head}1\t2\t1\t1\n1\t1\t2\t1\n2\t1\t3\t1\n")
    assert whose(study) == [["p01.mp4", 1], ["p01.mp4", 2], ["p02.mp4", 3]]
    assert len(study_of("video\tonset\tduration\n1\t1\t1\n2\t3\t1\n").trials) == 4


def test_a_pilot_does_not_get_everybodys_events():
    write(video("p01.mp4"))
    text = "ID\tonset\tduration\n" + "".join(f"{who}\t{at}\t1\n" for who in (1, 2, 3) for at in (who, 7))
    with pytest.raises(mien.UsageError, match="--column participant=ID"):
        study_of(text)
    assert whose(study_of(text, columns={"participant": "ID"})) == [["p01.mp4", 1], ["p01.mp4", 7]]


def test_a_psychopy_log_is_one_participants():
    write(video("P07_face.mp4") + video("P08_face.mp4"))
    assert set(study_of(LOG, "07_jokes_2027-01-08.log", tier="clip").trials.source) == {"P07_face.mp4"}
    for name in ("09_jokes_2027-01-08.log", "anna_jokes.log"):
        with pytest.raises(mien.UsageError, match="no event fits"):
            study_of(LOG, name, tier="clip")


def test_no_event_counts_twice_unremarked():
    write(video("p01.mp4"))
    Path("p01.tsv").write_text(BIDS)
    assert spans(mien.summarize("tables", events=["p01.tsv", "p01.tsv"])) == SPANS
    assert study_of(BIDS + "2\t1.5\tjoke\n").notices == [
        "Events that repeat an earlier one, and count again: joke (events.tsv, line 4)."
    ]


def test_an_event_without_a_condition_is_named():
    write(video("p01.mp4"))
    (notice,) = study_of(BIDS.replace("fact", "None")).notices
    assert "condition is empty" in notice and "called event: 1 in events.tsv (line 3)" in notice


def test_a_video_whose_start_was_forgotten_is_named_and_the_report_states_clocks_and_conditions():
    write(video("p01.mp4") + video("p02.mp4"))
    study = study_of(BIDS.replace("fact", "joke"), video_start={"p01": 0.5})
    assert study.notices == ["Videos that --video-start leaves out, which were taken to start at 0: p02.mp4."]
    study.write(report="r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "joke (4 trials)" in page and "p01 at 0.5 s" in page
    assert not study_of(BIDS, video_start={"p01": 0.5, "": 0}).notices


def test_one_persons_neutral_recordings_are_nobody_elses():
    videos = ["p1_day1.mp4", "p2_day1.mp4"]
    assert pair_with_neutral("rest", ["p1_day1_rest.mp4", "p1_day2_rest.mp4"], videos) == {
        "p1_day1.mp4": "p1_day1_rest.mp4"
    }
