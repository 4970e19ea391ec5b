import numpy as np
import pytest
import scipy.stats
import torch
from support import read_rows, succeed, write_coco

from mien.datasets.samples import Sample
from mien.nets.dbmda.gates import GraphChannelAttention
from mien.training.engine.run import Run
from mien.training.settings import load_recipe
from mien.training.studies import dbmda
from mien.training.studies.study import Cost, Study
from mien.training.tasks.detector.labels import Labels
from mien.training.tasks.detector.loss import Truth
from mien.training.tasks.registry import stored_task, task_of


def test_the_study_runs_each_row_and_seed_and_resumes_without_training(tmp_path, monkeypatch):
    monkeypatch.setattr(dbmda.DetectorStudy, "_cost", lambda *_: Cost(1, 2, 3))  # seven exports take long
    settings = [f"--set={each}" for each in ("side=64", "epochs=1", "epoch_samples=2", "batch=2", 'net.fused=["x1"]')]
    command = ["study", "db-mda", "--data", write_coco(tmp_path, 12), "--out", tmp_path / "out", "--seeds=2", *settings]
    first = succeed(*command).stdout
    assert [(row["kept"], row["seed"]) for row in read_rows(tmp_path / "out" / "scores.csv")] == [
        (row, seed) for row in dbmda.ROWS for seed in "01"
    ]
    shapes = {stored_task(Run(folder).plan()).recipe.net for folder in (tmp_path / "out").glob("*/seed-1")}
    assert len(shapes) == 7
    assert "undetected" in (tmp_path / "out" / "report.md").read_text(encoding="utf-8")
    monkeypatch.setattr(Study, "train", None)
    assert succeed(*command).stdout == first


@pytest.mark.parametrize("count", [2, 3, 5, 10])
def test_the_interval_of_a_gap_is_students(count):
    gaps = np.random.default_rng(count).normal(size=count)
    mean, reach = dbmda.mean_and_reach(gaps)
    assert (mean - reach, mean + reach) == pytest.approx(
        scipy.stats.ttest_1samp(gaps, 0).confidence_interval(), abs=0.01
    )


def test_the_regulariser_on_a2_adds_its_size_and_ten_times_its_diagonal():
    plain, regular = (task_of(load_recipe("db-mda-n", [f"adjacency_weight={each}"]), "ab") for each in (0, 0.5))
    net = plain.build(pretrained=False).eval()
    gate = next(each for each in net.modules() if isinstance(each, GraphChannelAttention))
    gate.adjacency.data[0, :2] = torch.tensor([2.0, 3.0])
    nothing = Truth.of([Labels.of(Sample(), "ab")])
    batch = torch.zeros(1, 64, 64, 3, dtype=torch.uint8), nothing
    gap = regular.measure(net, batch)["loss"] - plain.measure(net, batch)["loss"]
    assert gap.item() == pytest.approx(0.5 * (10 * 4 + 9), abs=1e-3)
