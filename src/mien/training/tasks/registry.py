"""Every task, and the way to it from a recipe, a card, a run or a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Union

import msgspec

from mien.errors import ModelError
from mien.inference.card import Training
from mien.inference.model import load_model, shipped_names
from mien.training.engine.recipe import Recipe
from mien.training.engine.run import Plan, Run
from mien.training.engine.task import Task, TrainedStage
from mien.training.engine.weights import pack, trained_weights
from mien.training.tasks.detector.task import DetectorTask
from mien.training.tasks.face_reader.task import FaceTask
from mien.training.tasks.gan.task import GanTask
from mien.training.tasks.lightfield.stored_fusion import FusionTask
from mien.training.tasks.lightfield.task import FieldTask
from mien.training.tasks.reader.task import ReaderTask
from mien.training.tasks.thermal.task import FrameTask
from mien.training.tasks.thermal_face.task import ThermalFaceTask
from mien.training.tasks.verifier.task import VerifierTask

TASKS: tuple[type[Task], ...] = (
    DetectorTask,
    VerifierTask,
    FaceTask,
    ThermalFaceTask,
    ReaderTask,
    FusionTask,
    FieldTask,
    FrameTask,
    GanTask,
)
RECIPES = {name: recipe for task in TASKS for name, recipe in task.named_recipes.items()}


def task_of(recipe: Recipe, classes: Sequence[str] = ()) -> Task:
    for task in TASKS:
        if type(recipe) is task.recipe_type:
            return task(recipe, classes)
    raise TypeError(f"no task in TASKS trains a {type(recipe).__name__}")


def stored_task(stored: Training | Plan) -> Task:
    try:
        recipe = msgspec.convert(stored.recipe, Union[*(task.recipe_type for task in TASKS)])
    except msgspec.ValidationError as error:
        raise ModelError(f"the stored recipe cannot be built: {error}") from error
    return task_of(recipe, stored.classes)


def load_stage(source: str, stages: Sequence[str]) -> TrainedStage:
    """A run's network, or the first of these stages that a model has."""
    if source not in shipped_names() and Path(source).is_dir():
        run = Run(Path(source))
        return TrainedStage(run.folder.resolve().name, stored_task(run.plan()), pack(trained_weights(run.result)))
    card = (model := load_model(source)).card
    if not (stage := next((each for each in stages if each in card.stages), None)):
        raise ModelError(f"the model {card.name} has no {stages[-1]}")
    return TrainedStage(card.name, stored_task(card.stages[stage].training), model.weights[stage], model)
