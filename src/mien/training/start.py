"""A trained stage, from a model or a run, for another run to start or learn from."""

from pathlib import Path
from typing import NamedTuple

from torch import nn

from mien.errors import ModelError
from mien.inference.card import Training
from mien.inference.model import Model, load_model, shipped_names
from mien.training.recipes import Recipe, stored_recipe
from mien.training.run import Run
from mien.training.tasks import task_of
from mien.training.weights import pack, trained_weights, unpack_into


class Start(NamedTuple):
    name: str
    weights: bytes
    classes: tuple[str, ...]
    recipe: Recipe
    model: Model | None


def start_from(source: str, stage_name: str) -> Start:
    if source not in shipped_names() and Path(source).is_dir():
        plan = (run := Run(Path(source))).plan()
        return Start(Path(source).resolve().name, pack(trained_weights(run.result)), plan.classes, plan.recipe, None)
    model = load_model(source)
    if stage_name == "verifier" and stage_name not in model.card.stages:
        stage_name = "detector"  # for its backbone
    if (stage := model.card.stages.get(stage_name)) is None:
        raise ModelError(f"the model {model.card.name} has no {stage_name}")
    return Start(
        model.card.name, model.weights[stage_name], stage.training.classes, stored_recipe(stage.training), model
    )


def net_of(training: Training, weights: bytes) -> nn.Module:
    net = task_of(stored_recipe(training), training.classes).build(pretrained=False)
    unpack_into(net, weights)
    return net.eval()
