"""Studies and thermal recordings on the page."""

import cv2
import numpy as np
import pytest
from support import call_mien, read_rows, save

from benchmarks.clips import write_video


def test_videos_and_events_give_the_commands_tables_and_a_report(page, astronaut, hopper, tmp_path, monkeypatch):
    poster = np.pad(hopper[60:420:6, 100:400:6], [(30, 38), (0, 14), (0, 0)])
    for number in (1, 2):
        frames = (np.hstack([astronaut[:256:2, 90 + 3 * at * number :: 2][:, :128], poster]) for at in range(12))
        write_video(tmp_path / f"p{number}.mp4", frames, fps=6)
    events = tmp_path / "stimuli & times.csv"
    events.write_text("participant,onset,duration,trial_type\np1,1000,500,joke\np2,1000,500,joke\np3,1000,500,joke\n")
    page.read(tmp_path / "p1.mp4")
    page.shows(".title", "2 tracks")
    page.read(tmp_path / "p2.mp4", events)
    page.shows("#fault", "“Unit of time”")
    page.look("study-question")
    page.set(unit="ms")
    page.click("Apply")
    page.click("Read again for the study")
    page.shows(".result:last-child .about", "every frame; only the main face")
    page.shows("#remarks", "'p3' in stimuli & times.csv")
    page.look("study")
    monkeypatch.chdir(tmp_path)
    call_mien("predict", "p1.mp4", "p2.mp4", "--main-face", "--out=faces.csv")
    call_mien(
        "summarize", "faces.csv", "--events", events.name, "--unit=ms", "--trials=trials.csv", "--curves=curves.csv"
    )
    for table in ("trials", "curves"):
        page.click(f"Save the {table} table")
        rows = read_rows(page.saved(f"{table}.csv"))
        assert rows and rows == read_rows(tmp_path / f"{table}.csv")
    page.click("Save the report")
    report = page.saved("report.html")
    assert "p2.mp4" in report and "stimuli &amp; times.csv" in report and "mien-" not in report


def test_thermal_frames_and_a_rate_give_regions_and_their_curves(page, warm_face, tmp_path):
    large = cv2.resize(warm_face, None, fx=2, fy=2)
    for number in range(4):
        save(tmp_path / "heat" / f"{number}.png", np.uint16(100 * (large + 273.15 - number / 2)))
    page.set(units="centikelvin", rate="2")
    assert page.read(tmp_path / "heat") == "1 file read."
    page.shows(".title", "4 frames, 1 track")
    rows, nose = page.table(), "[aria-label=Temperatures] .strip:nth-of-type(3)"
    assert float(rows[0]["nose_celsius"]) - float(rows[3]["nose_celsius"]) == pytest.approx(1.5, abs=0.3)
    page.tap(f"{nose} canvas", across=0.9)
    page.shows(nose, f"nose\n{float(rows[3]['nose_celsius']):.1f} °C")
    assert page.each(".regions", "it.getAttribute('d').split('M').length")[0] > 5
    page.look("thermal-recording")
