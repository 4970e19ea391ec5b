"""Training one stage, from the data to the last checkpoint."""

from collections.abc import Sequence
from pathlib import Path

import filelock
import torch
from msgspec.structs import replace

from mien.datasets.sources import fingerprint, read_training_data
from mien.errors import ModelError, UsageError
from mien.evaluation import Tracker, untracked
from mien.inference.model import load_model, shipped_names
from mien.training.loop import fit
from mien.training.mining import find_boxes, mine
from mien.training.recipes import DetectorRecipe, Recipe, needs_boxes, stage_of
from mien.training.run import Plan, Run
from mien.training.tasks import task_of
from mien.training.weights import unpack_into


def train(
    recipe: Recipe,
    data: Sequence[Path],
    run: Run,
    *,
    init: str | None = None,
    device: str = "cpu",
    workers: int = 0,
    track: Tracker = untracked,
) -> None:
    """Start the run, or go on from its checkpoint."""
    start = load_model(init) if init else None
    if start:
        if (stage := start.card.stages.get(stage_of(recipe))) is None:
            raise ModelError(f"the model {start.card.name} has no {stage_of(recipe)} to start from")
        recipe = replace(recipe, terms=f"{recipe.terms} Started from {start.card.name}: {stage.training.terms}")
    train_samples, val_samples = read_training_data(data, recipe.modality)
    finds_only = isinstance(recipe, DetectorRecipe) and not recipe.class_weight
    classes, data_fingerprint = () if finds_only else train_samples.classes(), fingerprint(train_samples)
    if needs_boxes(recipe) and any(photo.expression for photo in train_samples.photos):
        teacher = start or load_model("thermal" if recipe.modality == "thermal" else "default")
        for samples in (train_samples, val_samples):
            samples.photos = find_boxes(samples.photos, teacher, track)
    if isinstance(recipe, DetectorRecipe) and recipe.mine:
        if not start:
            raise UsageError("this recipe learns from a model's mistakes; name that model with --init")
        train_samples.photos = mine(train_samples.photos, start, track)
    task = task_of(recipe, classes)
    train_pool, val_pool = task.pool(train_samples), task.pool(val_samples)
    plan = Plan(
        recipe=recipe,
        classes=classes,
        data=tuple(str(path.absolute()) for path in data),
        fingerprint=data_fingerprint,
        samples=len(train_pool),
        init=init if not init or init in shipped_names() else str(Path(init).absolute()),
    )
    torch.manual_seed(recipe.seed)
    net = task.build(pretrained=recipe.pretrained and not start and not run.checkpoint.exists())
    if start and stage:
        unpack_into(net, start.weights[stage_of(recipe)], stored_classes=stage.training.classes, classes=classes)
    run.folder.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(run.folder / ".lock", blocking=False):
            fit(task, net, train_pool, val_pool, run, plan, device, workers)
    except filelock.Timeout as error:
        raise UsageError(f"another mien is training in {run.folder}") from error
