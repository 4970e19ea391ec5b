"""The shipped model on the research data sets. The floors guard against regressions; benchmarks/ reports."""

import json
import subprocess
import sys

import pytest
from support import SHARED, read_rows, run_mien


def evaluate(data):
    report = json.loads(run_mien("evaluate", "default", "--data", data, "--json").stdout)
    return {score["metric"]: score["value"] for score in report["scores"]}


def outside_scores(truth, table):
    assert run_mien("predict", truth.with_suffix(""), "--out", table).returncode == 0
    return json.loads(subprocess.check_output([sys.executable, SHARED / "score", truth, table]))


def test_ferplus(real_data):
    scores = evaluate(real_data / "fer2013")
    assert scores["accuracy"] >= 90.5
    assert scores["accuracy when not uncertain"] >= 95
    assert scores["calibration error"] <= 3


@pytest.mark.parametrize(
    ("name", "floors"), [("wider", {"found": 84.5, "precision": 92.5, "iou": 73}), ("expw", {"right": 38})]
)
def test_photos_and_that_evaluate_agrees_with_the_outside_scorer(real_data, tmp_path, name, floors):
    truth = real_data / name / "test.json"
    outside, ours = outside_scores(truth, tmp_path / "faces.csv"), evaluate(truth)
    for metric, floor in floors.items():
        assert outside[metric] >= floor
        assert ours[metric] == pytest.approx(outside[metric], abs=0.31)


def test_london(real_data):
    rows = read_rows(run_mien("predict", real_data / "london").stdout)
    assert (
        sum(row["expression"] in row["source"].split("london")[-1] for row in rows if row["status"] == "ok")
        >= 0.78 * 204
    )


def test_few_boxes_on_held_out_photos_without_people(real_data):
    rows = read_rows(run_mien("predict", *sorted((real_data / "no-people").iterdir())[-30:]).stdout)
    assert len({row["source"] for row in rows}) == 30
    assert sum(row["status"] == "ok" for row in rows) <= 4
