import json
import os
import shutil

import numpy as np
import pytest
import torch
from support import run_mien, write_coco

import mien
from mien.errors import MienError, ModelError, UsageError
from mien.training import loop
from mien.training.recipes import load_recipe
from mien.training.run import Run
from mien.training.tasks import ReaderTask
from mien.training.train import train
from mien.training.weights import read_checkpoint

QUICK = ["pretrained=false", "epochs=3", "epoch_samples=8", "batch=4"]
RECIPES = {"reader": [*QUICK, "net.depths=[2,2,1,1]"], "db-mda-n": [*QUICK, "side=64"]}
READER = load_recipe("reader", RECIPES["reader"])


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    return write_coco(tmp_path_factory.mktemp("bars"))


def stop_at(monkeypatch, step):
    def rate(schedule, now, steps, usual=loop.learning_rate):
        if now == step:
            raise TimeoutError
        return usual(schedule, now, steps)

    monkeypatch.setattr(loop, "learning_rate", rate)


@pytest.mark.parametrize("name", RECIPES)
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(name, coco, tmp_path, monkeypatch):
    recipe, whole, broken = load_recipe(name, RECIPES[name]), Run(tmp_path / "whole"), Run(tmp_path / "broken")
    train(recipe, [coco], whole)
    with monkeypatch.context() as patch, pytest.raises(TimeoutError):
        stop_at(patch, 3)
        train(recipe, [coco], broken)
    assert read_checkpoint(broken.checkpoint)["global_step"] == 2
    train(recipe, [coco], broken)
    torch.testing.assert_close(*(read_checkpoint(run.checkpoint)["state_dict"] for run in (whole, broken)))
    assert (broken.folder / "metrics.csv").read_text() == (whole.folder / "metrics.csv").read_text()


def test_a_run_can_grow_longer_but_not_change(coco, tmp_path, monkeypatch):
    run = Run(tmp_path)
    train(READER, [coco], run)
    with pytest.raises(UsageError, match="differs in recipe"):
        train(load_recipe("reader", [*RECIPES["reader"], "rate=0.1"]), [coco], run)
    longer = load_recipe("reader", [*RECIPES["reader"], "epochs=4"])
    train(longer, [coco], run)
    assert read_checkpoint(run.checkpoint)["global_step"] == 8
    with pytest.raises(UsageError, match="4 epochs already"):
        train(READER, [coco], run)
    assert run.plan().recipe == longer


def test_a_nan_loss_never_replaces_a_checkpoint(coco, tmp_path, monkeypatch):
    run = Run(tmp_path)
    train(READER, [coco], run)
    before = run.checkpoint.read_bytes()
    monkeypatch.setattr(ReaderTask, "measure", lambda self, net, batch: {"loss": net(batch[0]).sum() * torch.nan})
    with pytest.raises(MienError, match="diverged"):
        train(load_recipe("reader", [*RECIPES["reader"], "epochs=5"]), [coco], run)
    assert run.checkpoint.read_bytes() == before


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": Payload()}, tmp_path / "last.ckpt")
    with pytest.raises(ModelError):
        read_checkpoint(tmp_path / "last.ckpt")
    assert not (tmp_path / "ran").exists()


def test_a_reader_learns_a_users_own_classes_and_keeps_the_shipped_detector(coco, tmp_path, astronaut):
    settings = [f"--set={setting}" for setting in ("epochs=2", "epoch_samples=240", "batch=8")]
    result = run_mien("train", "reader", "--data", coco, "--out", tmp_path / "bars", "--init", "default", *settings)
    assert result.returncode == 0, result.stderr
    model = tmp_path / "bars" / "model.mien"
    faces = mien.Analyzer(model)(astronaut)
    assert faces.classes == ("dark", "light")
    np.testing.assert_array_equal(faces.boxes, mien.analyze(astronaut).boxes)
    assert faces.uncertain.all()  # two validation faces prove nothing
    for shade, name in ((5, "dark"), (250, "light")):
        crop = np.pad(np.full((40, 30), shade, np.uint8), ((0, 0), (5, 5)), constant_values=115)
        assert mien.Analyzer(model, crops=True)(crop).expressions == [name]
    assert "Non-commercial" in mien.Analyzer(model).model.card.reader.training.terms
    assert str(tmp_path.parent).encode() not in model.read_bytes()
    assert "--overwrite" in run_mien("export", tmp_path / "bars").stderr


def test_a_detector_learns_boxes_and_classes_from_nothing(coco, tmp_path):
    shutil.copytree(coco.parent, tmp_path / "data")
    settings = ["pretrained=false", "view=photos", "side=96", "epochs=1", "epoch_samples=1600", "batch=8", "rate=4e-3"]
    result = run_mien(
        "train",
        "db-mda-n",
        "--data",
        "data/train.json",
        "--out=run",
        *(f"--set={each}" for each in settings),
        cwd=tmp_path,
    )
    assert result.returncode == 0, result.stderr
    report = json.loads(run_mien("evaluate", "run/model.mien", "--data", coco, "--json", cwd=tmp_path).stdout)
    scores = {score["metric"]: score["value"] for score in report["scores"]}
    assert min(scores["found"], scores["right"], scores["mAP"]) > 85, scores
    assert "has no reader" in run_mien("predict", "data", "--crops", "--model", "run/model.mien", cwd=tmp_path).stderr


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("name", RECIPES)
def test_training_runs_on_cuda(name, coco, tmp_path):
    train(load_recipe(name, [*RECIPES[name], "precision=bf16-mixed"]), [coco], Run(tmp_path), device="cuda")
    assert read_checkpoint(Run(tmp_path).checkpoint)["global_step"] == 6
