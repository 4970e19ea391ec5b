import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import STORED, TO_JOURNAL_FORMAT_2, flir_jpeg, read_rows

import mien
from mien.batch import work
from mien.batch.job import Job
from mien.batch.settings import changed_settings, settings_of
from mien.batch.targets import Outputs
from mien.inference.runner import Runner
from mien.media.frame import Sampling

ALL = Sampling()


def write(runner, inputs, table, sampling=ALL, **outputs):
    job = Job(runner, list(map(str, inputs)), Outputs(table, **outputs), sampling)
    notices = []
    job.on_notice = notices.append
    job.write()
    return notices


def as_format_2(table):
    with closing(sqlite3.connect(f"{table}.journal", isolation_level=None)) as database:
        settings = json.loads(database.execute("SELECT settings FROM run").fetchone()[0])
        older = {name: value for name, value in settings.items() if name not in ("modality", "device", "points")}
        database.execute("UPDATE run SET settings = ?", [json.dumps(older).encode()])
        database.executescript(TO_JOURNAL_FORMAT_2)


@pytest.fixture
def warm(tmp_path, astronaut):
    (tmp_path / "warm.jpg").write_bytes(flir_jpeg(22 + astronaut[:256, 96:352, 0] / 18))
    return tmp_path / "warm.jpg"


@pytest.mark.parametrize("is_old", [False, True])
def test_another_modality_is_refused(runner, warm, tmp_path, is_old):
    write(runner, [warm], table := tmp_path / "t.csv")
    if is_old:
        as_format_2(table)
    before = table.read_bytes()
    with pytest.raises(mien.UsageError, match="modality"):
        write(Runner(modality="visible"), [warm], table, resume=True)
    assert table.read_bytes() == before


def test_a_thermal_file_that_is_out_of_reach_keeps_its_temperatures(runner, warm, tmp_path):
    write(runner, [warm], table := tmp_path / "t.csv")
    (before,) = read_rows(table)
    warm.unlink()
    write(runner, [warm], table, resume=True)
    assert float(before["mean_celsius"]) > 25
    assert read_rows(table)[0].items() >= before.items()


def test_each_setting_counts_but_not_which_gpu_or_how_many_threads(runner):
    def settings(device="cpu", points=False, sampling=ALL, **options):
        other = Runner(runner.model, **options)
        other.device = device
        return settings_of(other, sampling, {}, points=points)

    for name, value in {"device": "cuda", "points": True, "crops": True, "min_face": 9, "modality": "visible"}.items():
        assert changed_settings(settings(), settings(**{name: value})) == [name]
    assert changed_settings(settings(), settings(sampling=Sampling(2, 1, 3))) == ["fps", "start", "end"]
    as_file = Runner(replace(runner.model, is_default=False))  # as after an upgrade
    assert not changed_settings(settings(), settings_of(as_file, ALL, {}, points=False))
    assert not changed_settings(settings("cuda:0", threads=1), settings("cuda:1", threads=2))


def test_points_come_on_request_and_through_a_resume(runner, photos, talk, tmp_path, monkeypatch):
    points, face_rows = np.arange(136.0).reshape(68, 2), work.face_rows

    def with_points(frame, faces, *rest):
        return face_rows(frame, replace(faces, points=np.tile(points, (len(faces), 1, 1))), *rest)

    monkeypatch.setattr(work, "face_rows", with_points)
    table, brief = tmp_path / "t.csv", Sampling(end=0.05)
    write(runner, [photos / "a.jpg"], table, brief, points=True)
    with pytest.raises(mien.UsageError, match=r"points \(given, now not given\)"):
        write(runner, [photos / "a.jpg"], table, brief, resume=True)
    write(runner, [photos / "a.jpg", talk], table, brief, resume=True, points=True)
    found = [[[float(row[f"{axis}_{number}"]) for axis in "xy"] for number in range(68)] for row in read_rows(table)]
    assert found == [points.tolist()] * 5
    write(runner, [photos / "a.jpg"], table, overwrite=True)
    assert "x_0" not in read_rows(table)[0]


def test_an_earlier_releases_run_keeps_its_whole_inputs_and_reads_a_begun_video_anew(runner, photos, talk, tmp_path):
    inputs, brief = [photos / "a.jpg", talk], Sampling(end=0.2)
    write(runner, inputs, table := tmp_path / "t.csv", brief)
    whole = table.read_bytes()
    as_format_2(table)
    with closing(sqlite3.connect(f"{table}.journal", isolation_level=None)) as database:
        database.execute("UPDATE inputs SET rows = NULL, tracker = 'not of today' WHERE tracker NOT NULL")
    (photos / "a.jpg").unlink()
    with pytest.raises(mien.UsageError, match="different points"):
        write(runner, inputs, table, brief, resume=True, points=True)
    (notice,) = write(runner, inputs, table, brief, resume=True)
    assert "did not record its device" in notice
    assert table.read_bytes() == whole


@pytest.mark.parametrize(("name", "inputs"), [("table-1.csv", ["a.jpg", "b.jpg"]), ("video-2.csv", ["talk.mp4"])])
def test_a_stored_table_of_another_model_is_left_as_it_is(runner, tmp_path, name, inputs):
    table, journal = (Path(shutil.copy(STORED / each, tmp_path)) for each in (name, f"{name}.journal"))
    with pytest.raises(mien.UsageError, match=r"model \(default@e36ae8ca, now .*--model"):
        write(runner, inputs, table, resume=True)
    assert table.read_bytes() == (STORED / name).read_bytes()
    assert journal.read_bytes() == (STORED / journal.name).read_bytes()  # so its own release can still go on


def test_the_table_of_an_input_that_was_taken_out_is_kept_and_named(runner, photos, tmp_path):
    def notices():
        job = Job(runner, [str(photos / "more")], Outputs(tmp_path / "tables", ".csv", overwrite=True), Sampling())
        job.on_notice = (said := []).append
        job.write()
        return said

    assert notices() == []
    (photos / "more" / "c.jpg").rename(photos / "more" / "d.jpg")
    (notice,) = notices()
    assert "also holds 1 table of other inputs" in notice and str(tmp_path / "tables" / "c.csv") in notice
