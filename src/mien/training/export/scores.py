"""Scoring a new model for its card, and withdrawing trust that test data does not bear out."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from mien.concurrency import Progress
from mien.datasets.samples import Split, classes_of, in_memory, on_disk
from mien.datasets.sources import data_name
from mien.datasets.splits import Splits
from mien.evaluation.leakage import leak_note, validation_note
from mien.evaluation.measures import measure_metrics
from mien.evaluation.scoring import Evaluation, evaluate
from mien.inference.card import Score
from mien.inference.model import Model
from mien.wording import counted

# On a test split, answers that are not uncertain must be right this often, and be this many, in percent.
PROMISED_ACCURACY, PROMISED_SHARE = 70, 15


def with_test_scores(model: Model, tests: dict[str, Splits], track: Progress) -> tuple[Model, list[Evaluation]]:
    """Test data never moves a threshold. It can only show that the one from validation data is not to be trusted."""
    evaluations = evaluations_of(model, tests, "test", track)
    scores = scores_of(evaluations)
    if "accuracy" not in (score.metric for score in scores):
        return model.with_card(scores=scores), evaluations
    first = {score.metric: score for score in reversed(scores)}
    accuracy, share, sure = first["accuracy"], first["not uncertain"].value, first.get("accuracy when not uncertain")
    note = (
        f"On the {counted(accuracy.samples, 'held-out picture')} of {accuracy.data} it is right {accuracy.value}% "
        f"of the time ({accuracy.low} to {accuracy.high}); chance is {100 / len(model.card.classes):.0f}%."
    )
    if not sure or sure.value < PROMISED_ACCURACY or share < PROMISED_SHARE:
        found = f"passed {share}% of them, {sure.value}% right" if sure else "passed none of them"
        note += (
            f" Every answer is marked uncertain: the limits from validation data {found}, "
            f"short of {PROMISED_SHARE}% at {PROMISED_ACCURACY}%."
        )
        limits = model.card.calibration
        never = {name: replace(getattr(limits, name), min_confidence=1) for name in ("photos", "crops")}
        model = model.with_card(calibration=replace(limits, **never))
        scores = scores_of(evaluations := evaluations_of(model, tests, "test", track))
    return model.with_card(note=note, scores=scores), evaluations


def evaluations_of(model: Model, data: dict[str, Splits], split: Split, track: Progress) -> list[Evaluation]:
    card, evaluations = model.card, []
    for path, parts in data.items():
        classes = classes_of(samples := parts[split])
        has_boxes = any(len(photo.boxes) for photo in samples)
        readable = card.reader if in_memory(samples) else card.detector if has_boxes else classes
        if samples and readable and (not classes or set(classes) & set(card.classes)):
            evaluation = evaluate(model, samples, data_name(Path(path)), split, track=track)
            train = parts["train"]
            note = validation_note(train, samples) if split == "val" else leak_note(on_disk(train), on_disk(samples))
            evaluations.append(dataclasses.replace(evaluation, note=note))
    return evaluations


def scores_of(evaluations: Sequence[Evaluation]) -> tuple[Score, ...]:
    return tuple(
        score
        for each in evaluations
        for score in each.scores(by_class=False) + each.scored(measure_metrics(each.answers, each.min_score))
    )
