"""Finished runs to a model file."""

from collections.abc import Sequence
from dataclasses import replace as replace_field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from torch import Tensor, nn

from mien.datasets.samples import Samples
from mien.datasets.sources import data_name, read_parts
from mien.errors import UsageError
from mien.evaluation.labelling import boxed_by, find_boxes, teacher_for
from mien.evaluation.scoring import Evaluation, evaluate
from mien.inference.card import (
    Blend,
    Calibration,
    Card,
    DetectorCard,
    ReaderCard,
    Score,
    StageCard,
    Training,
    VerifierCard,
)
from mien.inference.model import Model
from mien.inference.parallel import Progress, untracked
from mien.inference.pipeline import Pipeline
from mien.nets.dbmda.net import DetectorNet
from mien.nets.verifier import VerifierNet
from mien.training.calibration import calibrate, choose_min_score
from mien.training.graph import detector_graph, reader_graph, verifier_graph
from mien.training.recipes import (
    DetectorRecipe,
    FieldRecipe,
    FrameRecipe,
    GanRecipe,
    ReaderRecipe,
    Recipe,
    VerifierRecipe,
    data_modality,
    stage_of,
    stored_recipe,
)
from mien.training.run import Plan, Run
from mien.training.scenes import LARGEST_FACE_SHARE
from mien.training.tasks import task_of
from mien.training.weights import pack, trained_weights, unpack_into

# On a test split, answers that are not uncertain must be right this often, and be this many, in percent.
PROMISED_ACCURACY, PROMISED_SHARE = 70, 15
ANSWERING = ("reader", "detector")  # the stages that have classes
MIRROR_BELOW = 0.6
MOST_VALIDATED, MOST_RENDERED = 5000, 900  # of each data set; more would only take longer


def export(
    runs: Sequence[Run], name: str, base: Model | None, track: Progress = untracked, *, test: bool = False
) -> tuple[Model, list[Evaluation]]:
    """A calibrated model of the runs' stages, and how it did. A stage that no run has is kept from `base`."""
    trained = _by_stage(runs)
    plans = {stage: plan for stage, (plan, _) in trained.items()}
    modality, *others = {plan.recipe.modality for plan in plans.values()}
    if others:
        raise UsageError("these runs are of different modalities")
    if any(isinstance(plan.recipe, FrameRecipe) for plan in plans.values()):
        base, plans = None, {"reader": plans["reader"]}  # it takes whole frames, not a detector's faces
    splits = {
        str(path): parts
        for plan in plans.values()
        for path, parts in read_parts(map(Path, plan.data), modality, plan.recipe.val_share, crops=plan.crops).items()
    }
    most = MOST_RENDERED if modality == "lightfield" else MOST_VALIDATED
    # Beside another modality's own data, voted faces only help to train.
    has_own = modality != "visible" and any(parts["val"].photos for parts in splits.values())
    judging = {path: parts for path, parts in splits.items() if parts["val"].photos or not has_own}
    validation = {path: parts["val"].thinned(most) for path, parts in judging.items()}
    stages: dict[str, Any] = dict(base.card.stages) if base else {}
    if "detector" in plans:
        stages.pop("verifier", None)  # it knows the mistakes of another detector, which may have had other faces
    graphs, weights = (dict(base.graphs), dict(base.weights)) if base else ({}, {})
    for stage, plan in plans.items():
        weights[stage] = pack(trained[stage][1])
        stages[stage] = stage_card(plan, [splits[path]["train"] for path in plan.data])
        graphs[stage] = graph_of(stages[stage].training, weights[stage])

    if "verifier" in plans and "detector" not in stages:
        raise UsageError("a verifier needs a detector: add a detector's run, or a --base")
    labelled = [plans[stage].classes for stage in ANSWERING if stage in plans]
    classes = next(filter(None, [*labelled, base.card.classes if base else ()]), None)
    if "reader" in stages and stages["reader"].classes != classes:
        del stages["reader"]  # it would answer another question
    if not classes or all(stage.classes != classes for stage in map(stages.get, ANSWERING) if stage):
        raise UsageError("this detector learnt no expressions, so it needs a reader: add a reader's run, or a --base")
    if (plan := plans.get("verifier")) and isinstance(plan.recipe, VerifierRecipe):
        stages["detector"] = replace(stages["detector"], native_side=plan.recipe.native_side, size_penalty=0)
    model = Model(Card(name=name, modality=modality, classes=classes, **stages), graphs, weights)
    detector, reader = model.card.detector, model.card.reader

    if detector and (finder := plans.get("verifier") or plans.get("detector")):
        # Each data set must reach the precision, or an easy one would hide the false boxes on a hard one.
        sets = [validation[path].photos for path in finder.data]
        with_faces = [photos for photos in sets if any(len(photo.boxes) for photo in photos)] or [
            boxed_by(teacher_for(modality, base), [photo for photos in sets for photo in photos], track)
        ]
        min_score = max(choose_min_score(Pipeline(model), photos, track) for photos in with_faces)
        model = _with(model, detector=replace(detector, min_score=min_score))
    everything = Samples(
        photos=[photo for samples in validation.values() for photo in samples.photos],
        faces=[face for samples in validation.values() for face in samples.faces],
    )
    if detector:
        everything.photos = find_boxes(everything.photos, model, track, reframe=modality == "lightfield")
    inherited = _inherited(model.card, base, keeps_reader=bool(reader) and "reader" not in plans)
    if base and set(plans) == {"verifier"}:  # the stages that answer are as they were
        model = _with(model, calibration=base.card.calibration)
    else:
        model = _with(model, calibration=calibrate(Pipeline(model), everything, inherited, track))
    tests = {path: parts["test"] for path, parts in judging.items() if test and len(parts["test"])}
    model, tested = _judged_on(model, tests, track)
    validated = _evaluations(model, validation, "val", track)
    return _with(model, scores=(*model.card.scores, *_scores(validated))), [*tested, *validated]


def _by_stage(runs: Sequence[Run]) -> dict[str, tuple[Plan, dict[str, Tensor]]]:
    """Light-field runs of different parts become one model, which fuses their frozen branches."""
    trained: dict[str, tuple[Plan, dict[str, Tensor]]] = {}
    for run in runs:
        plan, stage = run.plan(), stage_of(run.plan().recipe)
        if not is_exportable(plan.recipe):
            raise UsageError(f"{run.folder} has no model file: it is a GAN, or only pre-trains, for --init")
        weights = trained_weights(run.result)
        if stage in trained:
            plan, weights = _fused(trained[stage][0], plan), trained[stage][1] | weights
        trained[stage] = plan, weights
    return trained


def _fused(first: Plan, second: Plan) -> Plan:
    one, other = first.recipe, second.recipe
    if not (isinstance(one, FieldRecipe) and isinstance(other, FieldRecipe)):
        raise UsageError("give at most one run for each stage")
    kept = {(each.side, each.margin, each.net.backbone, each.net.width, each.net.level) for each in (one, other)}
    if len(kept) > 1 or one.net.level != "decision" or set(one.net.parts) & set(other.net.parts):
        raise UsageError("to fuse light-field runs, they must have different parts and the same network otherwise")
    if (first.fingerprint, first.classes) != (second.fingerprint, second.classes):
        raise UsageError("to fuse light-field runs, they must have trained on the same data")
    return replace(first, recipe=replace(one, net=replace(one.net, parts=one.net.parts + other.net.parts)))


def is_exportable(recipe: Recipe) -> bool:
    return not isinstance(recipe, GanRecipe) and data_modality(recipe) == recipe.modality


def net_of(training: Training, weights: bytes) -> nn.Module:
    net = task_of(stored_recipe(training), training.classes).build(pretrained=False)
    unpack_into(net, weights)
    return net.eval()


def graph_of(training: Training, weights: bytes) -> bytes:
    """Made from the stored, rounded weights, so that a model file exports again to the same answers."""
    net = net_of(training, weights)
    if isinstance(net, DetectorNet):
        return detector_graph(net)
    return (verifier_graph if isinstance(net, VerifierNet) else reader_graph)(net, training.recipe["side"])


def stage_card(plan: Plan, trained_on: list[Samples]) -> StageCard:
    recipe = plan.recipe
    if isinstance(recipe, DetectorRecipe) and recipe.backbone_weights:
        recipe = replace(recipe, backbone_weights=Path(recipe.backbone_weights).name)  # cards travel; paths are private
    if isinstance(recipe, ReaderRecipe):
        recipe = replace(recipe, teachers=tuple(Path(name).name for name in recipe.teachers))
    training = Training(
        classes=plan.classes,
        recipe=msgspec.json.decode(msgspec.json.encode(recipe)),
        data=tuple(data_name(Path(path)) for path in plan.data),
        samples=plan.samples,
        fingerprint=plan.fingerprint,
        terms=recipe.terms,
        init=plan.init and Path(plan.init).name,
        version=plan.version or msgspec.UNSET,
    )
    if isinstance(recipe, FieldRecipe):
        return ReaderCard(training=training, side=recipe.side, margin=recipe.margin, parts=recipe.net.parts)
    if isinstance(recipe, ReaderRecipe | FrameRecipe):
        card = ReaderCard(training=training, side=recipe.side, margin=1, filters=recipe.filters or msgspec.UNSET)
        return (
            replace(card, margin=recipe.margin, mirror_below=MIRROR_BELOW) if isinstance(recipe, ReaderRecipe) else card
        )
    landmarks = any(np.isfinite(photo.landmarks).any() for samples in trained_on for photo in samples.photos)
    if isinstance(recipe, VerifierRecipe):
        return VerifierCard(training=training, landmarks=landmarks, side=recipe.side, margin=recipe.margin)
    assert isinstance(recipe, DetectorRecipe)
    if recipe.view == "photos":
        return DetectorCard(training=training, landmarks=landmarks, fixed_side=recipe.side, largest_face=recipe.side)
    largest_face = round(0.85 * LARGEST_FACE_SHARE * recipe.side)
    return DetectorCard(
        training=training,
        landmarks=landmarks,
        largest_face=largest_face,
        native_side=recipe.native_side,
        size_penalty=recipe.size_penalty,
    )


def _inherited(card: Card, base: Model | None, *, keeps_reader: bool) -> Calibration:
    """What holds before validation data is seen: the base's limits, and a kept reader's blend or else no trust."""
    is_alike = base and (base.card.modality == "thermal") == (card.modality == "thermal")
    limits = base.card.calibration if base and is_alike else Calibration()
    blend = limits.crops if keeps_reader and is_alike else Blend(reader=1) if card.reader else Blend(detector=1)
    return replace(limits, photos=blend, crops=blend)


def _judged_on(model: Model, tests: dict[str, Samples], track: Progress) -> tuple[Model, list[Evaluation]]:
    """Test data never moves a threshold. It can only show that the one from validation data is not to be trusted."""
    evaluations = _evaluations(model, tests, "test", track)
    scores = _scores(evaluations)
    if "accuracy" not in (score.metric for score in scores):
        return _with(model, scores=scores), evaluations
    first = {score.metric: score for score in reversed(scores)}
    accuracy, share, sure = first["accuracy"], first["not uncertain"].value, first.get("accuracy when not uncertain")
    note = (
        f"On the {accuracy.samples:,} held-out pictures of {accuracy.data} it is right {accuracy.value}% of the time "
        f"({accuracy.low} to {accuracy.high}); chance is {100 / len(model.card.classes):.0f}%."
    )
    if not sure or sure.value < PROMISED_ACCURACY or share < PROMISED_SHARE:
        found = f"passed {share}% of them, {sure.value}% right" if sure else "passed none of them"
        note += (
            f" Every answer is marked uncertain: the limits from validation data {found}, "
            f"short of {PROMISED_SHARE}% at {PROMISED_ACCURACY}%."
        )
        limits = model.card.calibration
        never = {name: replace(getattr(limits, name), min_confidence=1) for name in ("photos", "crops")}
        model = _with(model, calibration=replace(limits, **never))
        scores = _scores(evaluations := _evaluations(model, tests, "test", track))
    return _with(model, note=note, scores=scores), evaluations


def _evaluations(model: Model, data: dict[str, Samples], split: str, track: Progress) -> list[Evaluation]:
    card, evaluations = model.card, []
    for path, samples in data.items():
        has_boxes = any(len(photo.boxes) for photo in samples.photos)
        readable = card.reader if samples.faces else card.detector if has_boxes else samples.classes()
        if readable and (not samples.classes() or set(samples.classes()) & set(card.classes)):
            evaluations.append(evaluate(model, samples, data_name(Path(path)), split, track=track))
    return evaluations


def _scores(evaluations: Sequence[Evaluation]) -> tuple[Score, ...]:
    return tuple(score for evaluation in evaluations for score in evaluation.scores(by_class=False))


def _with(model: Model, **changes: object) -> Model:
    return replace_field(model, card=replace(model.card, **changes))
