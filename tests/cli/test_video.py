import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import MIEN, read_rows, run_mien

from benchmarks.clips import write_video
from mien.media.frame import Sampling
from mien.media.video import read_video

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def test_a_kill_at_any_moment_resumes_to_the_same_tables(talk, tmp_path):
    images = [frame.image for frame in read_video(str(talk), Sampling())]
    (tmp_path / "clips").mkdir()
    shutil.copy(write_video(tmp_path / "clips" / "a.mkv", images + images[::-1] + images), tmp_path / "clips" / "b.mkv")
    assert run_mien("predict", "clips", "--out", "whole/", "--jobs", 1, cwd=tmp_path).returncode == 0
    command, log = (
        ["predict", "clips", "--out", "out/", "--resume", "--jobs", "2"],
        tmp_path / "out" / "mien.journal-wal",
    )
    with subprocess.Popen([*MIEN, *command], cwd=tmp_path) as process:
        while process.poll() is None and not (log.exists() and log.stat().st_size > 200_000):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert run_mien(*command, cwd=tmp_path).returncode == 0
    for name in ("a.csv", "b.csv"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_ctrl_c_ends_a_camera_with_complete_outputs(talk, tmp_path):
    camera = [sys.executable, Path(__file__).parents[1] / "paced_camera.py", talk]
    arguments = ["predict", "camera:0", "--annotate", "out", "--report", "r.html"]
    with subprocess.Popen([*camera, *arguments], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        lines = [process.stdout.readline() for _ in range(12)]
        process.send_signal(signal.SIGINT)
        rows = read_rows("".join(lines) + process.stdout.read())
    assert process.returncode == 0
    assert {row["track"] for row in rows} == {"0", "1"}
    filmed = [frame.time_s for frame in read_video(str(tmp_path / "out" / "camera-0.mp4"), Sampling())]
    times = sorted({float(row["time_s"]) for row in rows})
    assert [at - filmed[0] for at in filmed] == pytest.approx([at - times[0] for at in times], abs=2e-3)
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("data:image/jpeg") >= 2


def test_both_commands_report_with_pictures_and_settings(talk, photos, tmp_path):
    shutil.copy(talk, photos)
    arguments = ["photos", "--out", "faces.csv", "--fps", 7, "--start", "0:00.5", "--report", "one.html"]
    assert "3 photos and 11 frames" in run_mien("predict", *arguments, cwd=tmp_path).stderr
    assert run_mien("summarize", tmp_path / "faces.csv", "--report", tmp_path / "two.html").returncode == 0
    for name in ("one.html", "two.html"):
        page = (tmp_path / name).read_text(encoding="utf-8")
        assert page.count('<img src="data:image/jpeg') >= 3 + 2 * 3
        assert "<dt>fps</dt><dd>7.0</dd>" in page


def test_a_terminal_gets_a_bar_with_the_time_left(talk, tmp_path):
    ours, theirs = os.openpty()
    command = [*MIEN, "predict", talk, "--out", tmp_path / "faces.csv"]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}):
        shown = b""
        while b"faces in" not in shown and b"mien:" not in shown:
            shown += os.read(ours, 4000)
    assert all(word in shown for word in (b"100%", b"60 frames", b"left"))
