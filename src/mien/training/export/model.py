"""Finished runs to a model file."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace
from torch import Tensor

from mien.concurrency import Progress, untracked
from mien.datasets.samples import Sample, joined, on_disk, thinned
from mien.datasets.screening import Screening
from mien.datasets.sources import data_name, read_parts
from mien.datasets.splits import Splits
from mien.errors import UsageError
from mien.evaluation.labelling import box_labeller, boxed_by, find_boxes
from mien.evaluation.scoring import Evaluation
from mien.inference.card import Blend, Calibration, Card, StageCard, Training
from mien.inference.model import INT8, Model
from mien.inference.pipeline import Pipeline
from mien.modalities import modality_named
from mien.training.engine.run import Plan, Run
from mien.training.engine.task import Task
from mien.training.engine.weights import pack, trained_weights
from mien.training.export.calibration import calibrate, choose_min_score
from mien.training.export.graph import onnx_graph
from mien.training.export.int8_stages import with_int8
from mien.training.export.scores import evaluations_of, scores_of, with_test_scores
from mien.training.tasks.registry import stored_task

ANSWERING = ("reader", "detector")  # the stages that have classes
MOST_VALIDATED, MOST_RENDERED = 5000, 900  # of each data set; more would only take longer


class _Result(NamedTuple):
    """Of a stage's run, or of several that were joined."""

    task: Task
    plan: Plan
    weights: dict[str, Tensor]


def export(
    runs: Sequence[Run],
    name: str,
    base: Model | None,
    track: Progress = untracked,
    *,
    test: bool = False,
    say: Callable[[str], object] = lambda note: None,
) -> tuple[Model, list[Evaluation]]:
    """A calibrated model of the runs' stages, and how it did. A stage that no run has is kept from `base`."""
    results, screening = _by_stage(runs), Screening(track, say)
    modality, *others = {modality_named(each.task.recipe.modality) for each in results.values()}
    if others:
        raise UsageError("these runs are of different modalities")
    if alone := {stage: each for stage, each in results.items() if each.task.stands_alone}:
        base, results = None, alone
    splits = {
        str(path): parts
        for task, plan, _ in results.values()
        for path, parts in read_parts(
            map(Path, plan.data), modality.name, task.recipe.val_share, crops=plan.crops, screening=screening
        ).items()
    }
    most = MOST_RENDERED if modality.renders_faces else MOST_VALIDATED
    # Beside another modality's own data, photos only help to train.
    own = {path for path, parts in splits.items() if any(each.modality == modality.name for each in parts["val"])}
    judging: dict[str, Splits] = {
        path: {
            **parts,
            "val": screening.readable(thinned(parts["val"], most)),
            "test": screening.readable(parts["test"] if test else []),
        }
        for path, parts in splits.items()
        if path in own or not own
    }
    plans = {stage: each.plan for stage, each in results.items()}
    stages = {
        stage: stage_card(task, plan, joined(splits[path]["train"] for path in plan.data))
        for stage, (task, plan, _) in results.items()
    }
    model = _assembled(
        name, modality.name, stages, {stage: pack(each.weights) for stage, each in results.items()}, base
    )
    validation = {path: parts["val"] for path, parts in judging.items()}
    model = with_int8(model, plans, joined(validation.values()), track)
    model = _calibrated(model, plans, validation, base, track)
    model, tested = with_test_scores(model, judging if test else {}, track)
    validated = evaluations_of(model, judging, "val", track)
    return model.with_card(scores=(*model.card.scores, *scores_of(validated))), [*tested, *validated]


def stage_card(task: Task, plan: Plan, samples: Sequence[Sample]) -> StageCard:
    assert plan.samples is not None
    training = Training(
        classes=plan.classes,
        recipe=task.public_recipe().stored(),
        data=tuple(data_name(Path(path)) for path in plan.data),
        samples=plan.samples,
        fingerprint=plan.fingerprint,
        terms=task.recipe.terms,
        init=plan.init and Path(plan.init).name,
        version=plan.version or None,
    )
    return task.card(training, samples)


def _assembled(
    name: str, modality: str, new: dict[str, StageCard], weights: dict[str, bytes], base: Model | None
) -> Model:
    stages: dict[str, Any] = dict(base.card.stages) if base else {}
    if "detector" in new:
        stages.pop("verifier", None)  # it knows the mistakes of another detector, which may have had other faces
    stages |= new
    for each in new.values():
        stored_task(each.training).adjust(stages)
    labelled = [new[stage].training.classes for stage in ANSWERING if stage in new]
    classes = next(filter(None, [*labelled, base.card.classes if base else ()]), None)
    if "reader" in stages and stages["reader"].classes != classes:
        del stages["reader"]  # it would answer another question
    if not classes or all(stages[stage].classes != classes for stage in ANSWERING if stage in stages):
        raise UsageError("this detector learnt no expressions, so it needs a reader: add a reader's run, or a --base")
    graphs = {stage: graph_of(card.training, weights[stage]) for stage, card in new.items()}
    card = Card(name=name, modality=modality, classes=classes, **stages)
    if not base:
        return Model(card, graphs, weights)
    kept = {name: graph for name, graph in base.graphs.items() if name.removesuffix(INT8) not in new}
    return Model(card, kept | graphs, base.weights | weights)


def _calibrated(
    model: Model, plans: dict[str, Plan], validation: dict[str, list[Sample]], base: Model | None, track: Progress
) -> Model:
    card = model.card
    if card.detector and (finder := plans.get("verifier") or plans.get("detector")):
        # Each data set must reach the precision, or an easy one would hide the false boxes on a hard one.
        sets = [[photo for photo in on_disk(validation[path]) if not photo.measures] for path in finder.data]
        with_faces = [photos for photos in sets if any(len(photo.boxes) for photo in photos)] or [
            boxed_by(box_labeller(card.modality, base), [photo for photos in sets for photo in photos], track)
        ]
        min_score = max(choose_min_score(Pipeline(model), photos, track) for photos in with_faces)
        model = model.with_card(detector=replace(card.detector, min_score=min_score))
    if base and set(plans) == {"verifier"}:  # the stages that answer are as they were
        return model.with_card(calibration=base.card.calibration)
    everything = joined(validation.values())
    if card.detector:
        everything = find_boxes(everything, model, track, reframe=not model.modality.is_flat)
    inherited = _inherited(card, base, keeps_reader=bool(card.reader) and "reader" not in plans)
    return model.with_card(calibration=calibrate(Pipeline(model), everything, inherited, track))


def _by_stage(runs: Sequence[Run]) -> dict[str, _Result]:
    results: dict[str, _Result] = {}
    for run in runs:
        task = stored_task(plan := run.plan())
        if task.use_without_model(run):
            raise UsageError(f"{run.folder} has no model file: it is a GAN or a teacher, or only pre-trains")
        result = _Result(task, plan, trained_weights(run.result))
        if first := results.get(task.stage):
            result = _Result(first.task.joined(task), first.plan, first.weights | result.weights)
            if (first.plan.fingerprint, first.plan.classes) != (plan.fingerprint, plan.classes):
                raise UsageError("to join runs, they must have trained on the same data")
        results[task.stage] = result
    return results


def graph_of(training: Training, weights: bytes) -> bytes:
    """Made from the stored, rounded weights, so that a model file exports again to the same answers."""
    task = stored_task(training)
    return onnx_graph(task, task.trained_net(weights))


def _inherited(card: Card, base: Model | None, *, keeps_reader: bool) -> Calibration:
    """What holds before validation data is seen: the base's limits, and a kept reader's blend or else no trust."""
    is_alike = base and base.modality.finder == modality_named(card.modality).finder
    limits = base.card.calibration if base and is_alike else Calibration()
    blend = limits.crops if keeps_reader and is_alike else Blend(reader=1) if card.reader else Blend(detector=1)
    return replace(limits, photos=blend, crops=blend)
