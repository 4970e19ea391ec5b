import json
import os
import shutil
import struct
import tracemalloc
from importlib.metadata import version

import numpy as np
import pytest
import torch
from safetensors.torch import load as load_weights
from support import call_mien, run_mien, succeed, write_coco, write_patches

import mien
from mien.errors import MienError, ModelError, UsageError
from mien.inference.model import load_model
from mien.training.engine import loop
from mien.training.engine.disk_arrays import stack_on_disk
from mien.training.engine.processes import Hardware
from mien.training.engine.run import Run
from mien.training.engine.weights import read_checkpoint
from mien.training.settings import load_recipe
from mien.training.tasks.reader.task import ReaderTask
from mien.training.tasks.registry import stored_task
from mien.training.train import train

QUICK = ["pretrained=false", "epochs=3", "epoch_samples=8", "batch=4"]
RECIPES = {"reader": [*QUICK, "net.depths=[2,2,1,1]"], "db-mda-n": [*QUICK, "side=64"]}
READER = load_recipe("reader", RECIPES["reader"])


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    return write_coco(tmp_path_factory.mktemp("bars"))


def stop_at(monkeypatch, step):
    def rate(schedule, now, steps, history, usual=loop.learning_rate):
        if now == step:
            raise TimeoutError
        return usual(schedule, now, steps, history)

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
    with pytest.raises(UsageError, match="differs in rate"):
        train(load_recipe("reader", [*RECIPES["reader"], "rate=0.1"]), [coco], run)
    with pytest.raises(UsageError, match="differs in its data"):
        train(READER, [write_coco(tmp_path / "fewer", 16)], run)
    longer = load_recipe("reader", [*RECIPES["reader"], "epochs=4"])
    train(longer, [coco], run)
    assert read_checkpoint(run.checkpoint)["global_step"] == 8
    with pytest.raises(UsageError, match="4 epochs already"):
        train(READER, [coco], run)
    assert stored_task(run.plan()).recipe == longer


def test_unreadable_pictures_are_skipped_and_named_and_the_run_resumes(tmp_path):
    data, said = write_coco(tmp_path / "data"), []
    (data.with_suffix("") / "3.png").write_text("no picture")
    (data.with_suffix("") / "4.png").unlink()
    train(READER, [data], run := Run(tmp_path / "run"), say=said.append)
    assert [line.split(": ")[0][-5:] for line in said if line.startswith("  ")] == ["4.png", "3.png"]
    train(load_recipe("reader", [*RECIPES["reader"], "epochs=4"]), [data], run)
    assert read_checkpoint(run.checkpoint)["global_step"] == 8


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


def test_finetuning_learns_a_users_own_classes_and_keeps_the_shipped_detector(tmp_path, astronaut):
    data, run = write_patches(tmp_path / "patches"), tmp_path / "run"
    succeed(
        "train",
        "finetune",
        "--init=measures",
        "--data",
        data,
        "--out",
        run,
        "--set=epochs=2",
        "--set=fewest_samples=240",
        "--set=batch=8",
        "--set=rate=1e-3",
    )
    faces, card = mien.Analyzer(model := run / "model.mien")(astronaut), load_model(model).card
    assert faces.classes == ("high", "low")
    shipped = mien.Analyzer()(astronaut)
    np.testing.assert_array_equal(faces.boxes, shipped.boxes)
    # Only one of the two runs in int8.
    for name, slack in {"points": 1.5, "pitch": 1.5, "gaze": 0.15, "actions": 0.15}.items():
        np.testing.assert_allclose(getattr(faces, name), getattr(shipped, name), atol=slack)
    tuned, before = (load_weights(load_model(each).weights["reader"]) for each in (model, "default"))
    changed = {name for name in tuned if not torch.equal(tuned[name], before[name])}
    assert {name.split(".")[name.startswith("backbone")] for name in changed} == {"expression", "classifier", "grey"}
    assert faces.uncertain.all()  # eight validation faces prove nothing
    assert (card.scores[0].metric, card.scores[0].value, card.scores[0].samples) == ("accuracy", 100, 8)
    assert card.scores[0].low < 50  # they are of two people
    assert "Non-commercial" in card.reader.training.terms
    assert str(tmp_path.parent).encode() not in model.read_bytes()
    assert "2 subjects" in (run / "report.html").read_text(encoding="utf-8")
    assert "--overwrite" in call_mien("export", run).stderr
    # Asked about the data that it trained on, it is scored on the people that it never saw.
    found = json.loads(succeed("evaluate", model, "--data", data, "--json").stdout)
    assert (found["split"], found["samples"]) == ("val", 8)

    plan, (log, *_) = json.loads((run / "run.json").read_text()), sorted((run / "tensorboard").iterdir())
    assert (plan["version"], plan["recipe"]["seed"], plan["fingerprint"]) == (
        version("mien"),
        0,
        card.reader.training.fingerprint,
    )
    first = Run(run).history()["val_loss"][0]
    assert all(
        part in log.read_bytes() for part in (b"val/loss", struct.pack("<f", first), plan["fingerprint"].encode())
    )


def test_a_folder_with_anothers_files_is_no_place_for_a_run(coco, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(UsageError, match=r"report\.html exists"):
        train(READER, [coco], Run(tmp_path))


def test_samples_wait_on_disk_and_leave_no_file(tmp_path):
    tracemalloc.start()
    stack = stack_on_disk((np.full((500, 500), number, np.uint8) for number in range(200)), tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (stack.shape, stack[137].mean()) == ((200, 500, 500), 137)
    assert peak < stack.nbytes / 20
    assert os.name == "nt" or not list(tmp_path.iterdir())


def test_a_detector_learns_boxes_and_classes_from_nothing(coco, tmp_path, monkeypatch):
    shutil.copytree(coco.parent, tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    settings = ["pretrained=false", "view=photos", "side=96", "epochs=1", "epoch_samples=1600", "batch=8", "rate=4e-3"]
    succeed("train", "db-mda-n", "--data", "data/train.json", "--out=run", *(f"--set={each}" for each in settings))
    report = json.loads(succeed("evaluate", "run/model.mien", "--data", coco, "--split=train", "--json").stdout)
    scores = {score["metric"]: score["value"] for score in report["scores"]}
    assert min(scores["found"], scores["right"], scores["mAP"]) > 85, scores
    assert "has no reader" in run_mien("predict", "data", "--crops", "--model", "run/model.mien", cwd=tmp_path).stderr


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("name", RECIPES)
def test_training_runs_on_cuda(name, coco, tmp_path):
    train(load_recipe(name, [*RECIPES[name], "precision=bf16-mixed"]), [coco], Run(tmp_path), hardware=Hardware("cuda"))
    assert read_checkpoint(Run(tmp_path).checkpoint)["global_step"] == 6
