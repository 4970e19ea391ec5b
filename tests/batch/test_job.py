import os
import shutil
import sys

import pytest
from support import read_rows

import mien
from mien.batch import probe
from mien.batch.job import Job
from mien.batch.journal import open_journal
from mien.batch.targets import Outputs
from mien.inference.runner import Runner
from mien.media.frame import Sampling
from mien.summary import STOPPED


def write(runner, photos, table, **options):
    job = Job(runner, [str(photos)], Outputs(table, **options), Sampling())
    job.write()
    return job


def interrupt(runner, photos, table):
    def stop(*progress):
        raise KeyboardInterrupt

    job = Job(runner, [str(photos)], Outputs(table), Sampling())
    job.on_progress = stop
    with pytest.raises(KeyboardInterrupt):
        job.write()


def test_an_interrupted_run_keeps_its_rows_and_resumes_to_the_same_table(runner, photos, tmp_path):
    table = tmp_path / "faces.csv"
    write(runner, photos, tmp_path / "whole.csv")
    interrupt(runner, photos, table)
    assert [row["message"][:19] for row in read_rows(table) if row["status"] != "ok"] == ["the run was stopped"] * 2
    with pytest.raises(mien.UsageError, match="--resume"):
        write(runner, photos, table)
    with pytest.raises(mien.UsageError, match="min_score"):
        write(Runner(min_score=0.3), photos, table, resume=True)
    write(runner, photos, table, resume=True)
    assert table.read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_resume_reads_only_what_is_new_or_changed(runner, photos, tmp_path, monkeypatch):
    table, read = tmp_path / "faces.csv", []
    write(runner, photos, table)
    shutil.copy(photos / "a.jpg", photos / "more" / "c.jpg")
    shutil.copy(photos / "a.jpg", photos / "0.jpg")
    monkeypatch.setattr(
        runner, "decode", lambda path, model, decode=runner.decode: read.append(path) or decode(path, model)
    )
    write(runner, photos, table, resume=True)
    assert sorted(read) == [str(photos / "0.jpg"), str(photos / "more" / "c.jpg")]
    assert [row["status"] for row in read_rows(table)] == ["ok"] * 5


def test_resume_does_not_drop_the_rows_of_photos_that_are_gone(runner, photos, tmp_path):
    table = tmp_path / "faces.csv"
    write(runner, photos, table)
    before = table.read_bytes()
    (photos / "a.jpg").unlink()
    with pytest.raises(mien.UsageError, match=r"a\.jpg"):
        write(runner, photos, table, resume=True)
    assert table.read_bytes() == before


@pytest.mark.parametrize(("fault", "word"), [("os._exit(139)", "crashes"), ("time.sleep(30)", "hangs")])
def test_a_file_that_takes_its_decoder_down_costs_one_row(runner, photos, tmp_path, monkeypatch, fault, word):
    table = tmp_path / "faces.csv"
    interrupt(runner, photos, table)  # b.png and c.jpg are in flight
    decoder = f"import os, sys, time\nif sys.argv[1].endswith('b.png'): {fault}"
    monkeypatch.setattr(probe, "_COMMAND", [sys.executable, "-S", "-c", decoder])
    monkeypatch.setattr(probe, "PATIENCE_S", 1)
    for _ in range(2):
        write(runner, photos, table, resume=True)
        rows = read_rows(table)
        assert [row["status"] for row in rows] == ["ok", "error", "no_face"]
        assert word in rows[1]["message"]


def test_a_second_writer_is_refused(runner, photos, tmp_path):
    for _ in range(2):  # a new journal, then one that exists
        with open_journal(tmp_path / "faces.csv.journal"), pytest.raises(mien.UsageError, match="another mien"):
            write(runner, photos, tmp_path / "faces.csv", overwrite=True)


@pytest.mark.parametrize("options", [{}, {"resume": True}])
def test_an_earlier_file_is_not_replaced_unasked(runner, photos, tmp_path, options):
    (tmp_path / "faces.csv").write_text("mine")
    with pytest.raises(mien.UsageError, match="--overwrite"):
        write(runner, photos, tmp_path / "faces.csv", **options)
    assert (tmp_path / "faces.csv").read_text() == "mine"
    assert sorted(os.listdir(tmp_path)) == ["faces.csv", "photos"]  # noqa: PTH208


def test_annotation_never_replaces_a_photo(runner, photos, tmp_path):
    before = (photos / "a.jpg").read_bytes()
    with pytest.raises(mien.UsageError, match="in the way"):
        write(runner, photos, tmp_path / "faces.csv", annotate=photos, overwrite=True)
    assert (photos / "a.jpg").read_bytes() == before


def test_inputs_of_one_name_get_a_picture_each(runner, photos, tmp_path):
    shutil.copy(photos / "b.png", photos / "more" / "A.jpg")
    inputs = [str(photos / "a.jpg"), str(photos / "more"), str(photos / "b.png")]
    list(Job(runner, inputs, Outputs(annotate=tmp_path / "out"), Sampling()).rows())
    assert sorted(path.name for path in (tmp_path / "out").glob("*.jpg")) == ["A-2.jpg", "a.jpg", "b.png.jpg", "c.jpg"]
    with pytest.raises(mien.UsageError, match="--overwrite"):
        Job(runner, inputs, Outputs(annotate=tmp_path / "out"), Sampling()).rows()


def test_outputs_inside_the_input_folder_are_not_read_again(runner, photos):
    jobs = [write(runner, photos, photos / "faces.csv", annotate=photos / "out", overwrite=True) for _ in range(2)]
    assert [(job.tally["photo"], len(job.listing.skipped)) for job in jobs] == [(3, 0), (3, 6)]


def test_resume_keeps_the_rows_of_a_named_photo_that_is_out_of_reach(runner, photos, tmp_path):
    write(runner, photos / "a.jpg", tmp_path / "faces.csv")
    (photos / "a.jpg").unlink()
    write(runner, photos / "a.jpg", tmp_path / "faces.csv", resume=True, annotate=tmp_path / "out")
    assert [row["status"] for row in read_rows(tmp_path / "faces.csv")] == ["ok"]


def test_resume_replaces_only_what_its_own_run_wrote(runner, photos, tmp_path):
    table = tmp_path / "faces.csv"
    write(runner, photos, tmp_path / "other.csv", annotate=tmp_path / "out")
    write(runner, photos, table)
    with pytest.raises(mien.UsageError, match="exists"):
        write(runner, photos, table, resume=True, annotate=tmp_path / "out")
    table.write_bytes(table.read_bytes() + b"my note")
    with pytest.raises(mien.UsageError, match="was changed"):
        write(runner, photos, table, resume=True)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_overwriting_keeps_a_table_private_and_leaves_no_stale_picture(runner, photos, tmp_path):
    table = tmp_path / "faces.csv"
    write(runner, photos, table, annotate=tmp_path / "out")
    table.chmod(0o600)
    (photos / "a.jpg").write_bytes(b"")
    write(runner, photos, table, annotate=tmp_path / "out", overwrite=True)
    assert table.stat().st_mode & 0o777 == 0o600
    assert not (tmp_path / "out" / "a.jpg").exists()


def test_rows_in_a_pipe_name_each_input_that_a_stop_left_unread(photos):
    for number in range(9):
        shutil.copy(photos / "a.jpg", photos / f"{number}.jpg")
    job = Job(Runner(threads=1), [str(photos)], Outputs(), Sampling())
    job.on_progress = lambda *progress: job.stop()
    rows = list(job.rows())
    assert list(dict.fromkeys(row["source"] for row in rows)) == [source.path for source in job.sources]
    assert (rows[0]["status"], rows[-1]["message"]) == ("ok", STOPPED)


@pytest.mark.parametrize(
    ("names", "error"),
    [(["typo"], mien.UsageError), (["a.jpg", "typo"], mien.UsageError), (["empty.jpg", "empty.mp4"], mien.MienError)],
)
def test_a_slip_in_the_inputs_costs_no_earlier_result(runner, photos, tmp_path, names, error):
    outputs = {"annotate": tmp_path / "out", "report": tmp_path / "r.html", "overwrite": True}
    write(runner, photos / "a.jpg", tmp_path / "good.csv", **outputs)
    for name in ("empty.jpg", "empty.mp4"):
        (photos / name).touch()
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(error, match=r"good\.csv stays as it is"):
        Job(
            runner, [str(photos / name) for name in names], Outputs(tmp_path / "good.csv", **outputs), Sampling()
        ).write()
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
