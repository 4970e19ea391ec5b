import json
import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from support import MIEN, read_rows, run_mien

import mien
from mien.inference.model import load_model

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def test_the_main_job(photos, tmp_path):
    (photos / "cut.jpg").write_bytes((photos / "a.jpg").read_bytes()[:5000])
    (photos / "notes.txt").write_text("hello")
    result = run_mien("predict", "photos", "--out", "faces.csv", "--annotate", "out", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert "3 faces in 4 photos" in result.stderr
    assert "1 other file skipped" in result.stderr
    rows = read_rows(tmp_path / "faces.csv")
    assert [(row["source"].replace(os.sep, "/"), row["status"], row["face"]) for row in rows] == [
        ("photos/a.jpg", "ok", "0"),
        ("photos/b.png", "ok", "0"),
        ("photos/b.png", "ok", "1"),
        ("photos/cut.jpg", "error", ""),
        ("photos/more/c.jpg", "no_face", ""),
    ]
    assert "truncated" in rows[3]["message"]
    faces = mien.analyze(photos / "a.jpg")
    np.testing.assert_allclose(
        [float(rows[0][f"p_{name}"]) for name in faces.classes], faces.probabilities[0], atol=1e-6
    )
    assert sorted(path.name for path in (tmp_path / "out").rglob("*.jpg")) == ["a.jpg", "b.png.jpg", "c.jpg"]


def test_a_pipe_gets_the_same_csv_on_any_number_of_jobs(photos):
    one, four = (run_mien("predict", photos, "--jobs", jobs) for jobs in (1, 4))
    assert (one.returncode, len(read_rows(one.stdout))) == (0, 4)
    assert one.stdout == four.stdout


@posix_only
def test_a_terminal_gets_a_readable_table(photos):
    ours, theirs = os.openpty()
    subprocess.run([*MIEN, "predict", photos / "a.jpg"], stdout=theirs, check=True)
    header, row = os.read(ours, 4000).decode().splitlines()
    assert header.index("expression") == row.index("happy")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "faces.xlsx"], ".csv"),
        (["--model", "nothing"], "default"),
        (["--resume"], "--out"),
        (["--jobs", "0"], "--jobs"),
        (["--device", "abacus"], "cpu"),
    ],
)
def test_a_wrong_call_exits_with_2(photos, tmp_path, arguments, cause):
    result = run_mien("predict", photos, *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_model_without_a_face_reader_has_its_columns_empty(photos, tmp_path):
    load_model("default").with_card(reader=None).save(tmp_path / "plain.mien")
    result = run_mien("predict", photos / "a.jpg", "--model", tmp_path / "plain.mien", "--points")
    (row,) = read_rows(result.stdout)
    names = ["usable", "pitch", "gaze_x", "gaze_y", "au01", "au12", "au43", "x_0", "y_67"]
    assert (row["status"], {row[name] for name in names}) == ("ok", {""})
    assert "measures no points" in result.stderr


def test_a_missing_file_is_an_error_row():
    result = run_mien("predict", "nowhere.jpg")
    assert (result.returncode, read_rows(result.stdout)[0]["status"]) == (1, "error")


@posix_only
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_a_killed_run_resumes_to_the_same_table(photos, tmp_path, signal_name):
    for index in range(40):
        shutil.copy(photos / "a.jpg", photos / f"{index:02}.jpg")
    command = ["predict", photos, "--out", tmp_path / "faces.csv", "--annotate", tmp_path / "out", "--jobs", "1"]
    # A suite run in the background inherits an ignored SIGINT.
    with subprocess.Popen(
        [*MIEN, *command], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while not (tmp_path / "out" / "05.jpg").exists() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(getattr(signal, signal_name))
    assert process.returncode == {"SIGKILL": -9, "SIGINT": 130}[signal_name]
    assert run_mien(*command, "--resume").returncode == 0
    assert read_rows(tmp_path / "faces.csv") == read_rows(run_mien("predict", photos).stdout)
    assert len([path for path in (tmp_path / "out").rglob("*.jpg") if not path.name.startswith(".")]) == 43


def test_models_lists_and_shows_cards():
    assert "detector + verifier + reader" in run_mien("models").stdout
    assert "Non-commercial" in run_mien("models", "default").stdout
    assert json.loads(run_mien("models", "measures", "--json").stdout)["format"] == 5


def test_a_missing_extra_gets_its_install_command():
    program = "import sys; sys.modules['torch'] = None; from mien.__main__ import main; main()"
    result = subprocess.run([MIEN[0], "-c", program, "export", "run"], capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "pip install '.[train]'" in result.stderr
