import dataclasses
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch
from support import write_ferplus
from torch import nn
from torch.export import Dim

from mien.errors import ModelError, UsageError
from mien.inference.card import ReaderCard
from mien.inference.model import load_model
from mien.inference.runtime import Graph
from mien.training.engine.recipe import Recipe
from mien.training.engine.run import Plan, Run
from mien.training.engine.task import Task
from mien.training.engine.weights import trained_weights
from mien.training.export.model import export
from mien.training.tasks import registry
from mien.training.tasks.registry import RECIPES, stored_task, task_of
from mien.training.train import train

STORED_RUN = Path(__file__).parents[2] / "stored" / "run-1.json"


class PupilRecipe(Recipe, frozen=True, kw_only=True, tag="pupil"):
    pass


@dataclasses.dataclass
class Pictures:
    samples: list

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        return {"crop": torch.tensor(self.samples[index].pixels)}

    def draw(self, random, place):
        return self[int(place * len(self))]


class PupilTask(Task):
    """A linear reader that follows the shipped one."""

    recipe_type, stage = PupilRecipe, "reader"

    def load_sources(self, load, *, has_init):
        teacher = load("default", ["reader"])
        self.frozen_nets.append(teacher.task.trained_net(teacher.weights))
        return [teacher]

    def pool(self, samples, context):
        return Pictures(samples)

    def build(self, *, pretrained):
        return nn.Linear(48 * 48, len(self.classes))

    def measure(self, net, batch):
        wanted = self.frozen_nets[0].grey(batch["crop"])
        assert not wanted.requires_grad
        return {"loss": nn.functional.mse_loss(self.graph_outputs(net, batch["crop"])["logits"], wanted)}

    def card(self, training, samples):
        return ReaderCard(training=training, side=48, margin=1.2)

    def graph_input(self):
        return [(3, 48, 48), (1, 48, 48)], {0: Dim("faces")}

    def graph_outputs(self, net, pixels):
        values = pixels.flatten(1) / 255
        return {"brightness": values.mean(dim=1), "logits": net(values)}


def test_a_new_task_trains_and_exports_once_it_is_registered(tmp_path, monkeypatch):
    recipe, run = PupilRecipe(epochs=1, batch=4, rate=1e-3), Run(tmp_path / "run")
    rows = [("Training" if seed < 8 else "PublicTest", seed, [10] + [0] * 9) for seed in range(11)]
    data = write_ferplus(tmp_path / "fer", rows)
    with pytest.raises(TypeError, match="PupilRecipe"):
        train(recipe, [data], run)
    monkeypatch.setattr(registry, "TASKS", (*registry.TASKS, PupilTask))
    train(recipe, [data], run)
    assert (run.history()["train_samples"], run.history()["val_samples"]) == ([8], [3])
    assert set(trained_weights(run.checkpoint)) == {"weight", "bias"}
    model, _ = export([run], "pupil", None)
    assert "Non-commercial" in model.card.reader.training.terms
    outputs = Graph(model.graphs["reader"], 1, "cpu")(np.full((2, 48, 48), 51, np.uint8))
    assert outputs["brightness"] == pytest.approx([0.2, 0.2], abs=1e-4)
    assert outputs["logits"].shape == (2, 7)


def test_a_stored_recipe_of_an_unknown_task_is_an_error():
    training = load_model("default").card.reader.training
    with pytest.raises(ModelError, match="later"):
        stored_task(msgspec.structs.replace(training, recipe=training.recipe | {"stage": "later"}))


@pytest.mark.parametrize("name", RECIPES)
def test_a_named_recipe_comes_back_from_its_stored_form(name):
    plan = Plan(recipe=RECIPES[name].stored(), classes=(), data=(), fingerprint="", init=None)
    task = stored_task(plan)
    assert (type(task), task.recipe) == (type(task_of(RECIPES[name])), RECIPES[name])


def test_a_stored_run_resumes_though_recipes_have_gained_keys(tmp_path):
    (run := Run(tmp_path)).plan_file.write_bytes(STORED_RUN.read_bytes())
    run.checkpoint.touch()
    recipe = stored_task(plan := run.plan()).recipe
    run.require_same(msgspec.structs.replace(plan, recipe=recipe.stored()), type(recipe))
    with pytest.raises(UsageError, match="differs in stage"):
        run.require_same(msgspec.structs.replace(plan, recipe=(other := RECIPES["verifier"]).stored()), type(other))
