"""Finished runs to a model file."""

from collections.abc import Sequence
from dataclasses import replace as replace_field
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from mien.datasets.samples import Samples
from mien.datasets.sources import data_name, manifest_file, names_splits, read_split, read_training_data
from mien.errors import ModelError, UsageError
from mien.evaluation import Tracker, evaluate, untracked
from mien.inference.card import Blend, Calibration, Card, DetectorCard, ReaderCard, Score, Training
from mien.inference.model import Model
from mien.inference.pipeline import Pipeline
from mien.media.frame import Modality
from mien.nets.dbmda.net import DetectorNet
from mien.training.calibration import calibrate, choose_min_score
from mien.training.graph import detector_graph, reader_graph
from mien.training.mining import find_boxes
from mien.training.recipes import DetectorRecipe, FrameRecipe, GanRecipe, ReaderRecipe, Recipe, stage_of
from mien.training.run import Plan, Run
from mien.training.scenes import LARGEST_FACE_SHARE
from mien.training.tasks import task_of
from mien.training.weights import pack, trained_weights, unpack_into

# On a test split, answers that are not uncertain must be right this often, and be this many, in percent.
PROMISED_ACCURACY, PROMISED_SHARE = 70, 15


def export(
    runs: Sequence[Run], name: str, base: Model | None, track: Tracker = untracked, *, test: bool = False
) -> Model:
    """A calibrated and scored model of the runs' stages. A stage that no run has is kept from `base`."""
    plans = {stage_of(plan.recipe): (run, plan) for run in runs for plan in [run.plan()]}
    if len(plans) < len(runs):
        raise UsageError("give at most one run of a detector and one of a reader")
    if "gan" in plans:
        raise UsageError("a GAN reads no faces, so it has no model file; use mien thermal generate")
    modality, *others = {plan.recipe.modality for _, plan in plans.values()}
    if others:
        raise UsageError("one of these runs is of thermal images, and the other is not")
    if any(isinstance(plan.recipe, FrameRecipe) for _, plan in plans.values()):
        base, plans = None, {"reader": plans["reader"]}  # it takes whole frames, not a detector's faces
    splits = {path: read_training_data([Path(path)], modality) for _, plan in plans.values() for path in plan.data}
    validation = {path: val for path, (_, val) in splits.items()}
    stages: dict[str, DetectorCard | ReaderCard] = dict(base.card.stages) if base else {}
    graphs, weights = (dict(base.graphs), dict(base.weights)) if base else ({}, {})
    for stage, (run, plan) in plans.items():
        weights[stage] = pack(trained_weights(run.result))
        stages[stage] = _stage_card(plan, [splits[path][0] for path in plan.data])
        graphs[stage] = graph_of(stages[stage].training, weights[stage])

    labelled = [stages[stage].training.classes for stage in ("reader", "detector") if stage in plans]
    classes = next(filter(None, [*labelled, base.card.classes if base else ()]), None)
    if "reader" in stages and stages["reader"].training.classes != classes:
        del stages["reader"]  # it would answer another question
    if not classes or all(stage.training.classes != classes for stage in stages.values()):
        raise UsageError("this detector learnt no expressions, so it needs a reader: add a reader's run, or a --base")
    detector, reader = stages.get("detector"), stages.get("reader")
    assert not isinstance(detector, ReaderCard) and not isinstance(reader, DetectorCard)
    model = Model(
        Card(name=name, modality=modality, classes=classes, detector=detector, reader=reader), graphs, weights
    )

    if detector and "detector" in plans:
        # Each data set must reach the precision, or an easy one would hide the false boxes on a hard one.
        sets = [validation[path].photos for path in plans["detector"][1].data]
        with_faces = [photos for photos in sets if any(len(photo.boxes) for photo in photos)]
        min_score = max(choose_min_score(Pipeline(model), photos, track) for photos in with_faces)
        model = _with(model, detector=replace(detector, min_score=min_score))
    everything = Samples(
        photos=[photo for samples in validation.values() for photo in samples.photos],
        faces=[face for samples in validation.values() for face in samples.faces],
    )
    if detector:
        everything.photos = find_boxes(everything.photos, model, track)
    inherited = _inherited(model.card, base if reader and "reader" not in plans else None)
    model = _with(model, calibration=calibrate(Pipeline(model), everything, inherited, track))
    if test and (held_out := _test_sets(list(splits), modality)):
        model = _judged_on(model, held_out, track)
    return _with(model, scores=(*model.card.scores, *_scores(model, validation, "val", track)))


def graph_of(training: Training, weights: bytes) -> bytes:
    """Made from the stored, rounded weights, so that a model file exports again to the same answers."""
    try:
        recipe: Recipe = msgspec.convert(training.recipe, Recipe)
    except msgspec.ValidationError as error:
        raise ModelError(f"the card's recipe cannot be built: {error}") from error
    net = task_of(recipe, training.classes).build(pretrained=False)
    unpack_into(net, weights)
    assert not isinstance(recipe, GanRecipe)
    return detector_graph(net) if isinstance(net, DetectorNet) else reader_graph(net, recipe.side)


def _stage_card(plan: Plan, trained_on: list[Samples]) -> DetectorCard | ReaderCard:
    recipe = plan.recipe
    if isinstance(recipe, DetectorRecipe) and recipe.backbone_weights:
        recipe = replace(recipe, backbone_weights=Path(recipe.backbone_weights).name)  # cards travel; paths are private
    training = Training(
        classes=plan.classes,
        recipe=msgspec.json.decode(msgspec.json.encode(recipe)),
        data=tuple(data_name(Path(path)) for path in plan.data),
        samples=plan.samples,
        fingerprint=plan.fingerprint,
        terms=recipe.terms,
        init=plan.init and Path(plan.init).name,
    )
    if isinstance(recipe, ReaderRecipe | FrameRecipe):
        margin = recipe.margin if isinstance(recipe, ReaderRecipe) else 1
        return ReaderCard(training=training, side=recipe.side, margin=margin, filters=recipe.filters or msgspec.UNSET)
    assert isinstance(recipe, DetectorRecipe)
    landmarks = any(np.isfinite(photo.landmarks).any() for samples in trained_on for photo in samples.photos)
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


def _inherited(card: Card, readers_model: Model | None) -> Calibration:
    """What holds before validation data is seen: a kept reader's own calibration, or else that all is uncertain."""
    if readers_model:
        return replace(readers_model.card.calibration, photos=readers_model.card.calibration.crops)
    blend = Blend(reader=1) if card.reader else Blend(detector=1)
    return Calibration(photos=blend, crops=blend)


def _test_sets(paths: Sequence[str], modality: Modality) -> dict[str, Samples]:
    named = [path for path in paths if manifest_file(Path(path)) and names_splits(Path(path))]
    return {path: samples for path in named if (samples := read_split(Path(path), "test", modality)).photos}


def _judged_on(model: Model, tests: dict[str, Samples], track: Tracker) -> Model:
    """Test data never moves a threshold. It can only show that the one from validation data is not to be trusted."""
    scores = _scores(model, tests, "test", track)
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
        scores = _scores(model, tests, "test", track)
    return _with(model, note=note, scores=tuple(scores))


def _scores(model: Model, data: dict[str, Samples], split: str, track: Tracker) -> list[Score]:
    card, scores = model.card, []
    for path, samples in data.items():
        has_boxes = any(len(photo.boxes) for photo in samples.photos)
        readable = card.reader if samples.faces else card.detector if has_boxes else samples.classes()
        if readable and set(samples.classes()) <= set(card.classes):
            scores += evaluate(model, samples, data_name(Path(path)), split, track=track)
    return scores


def _with(model: Model, **changes: object) -> Model:
    return replace_field(model, card=replace(model.card, **changes))
