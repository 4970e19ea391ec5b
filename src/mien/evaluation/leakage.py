"""Which part of a data set says something about a model."""

from collections.abc import Sequence
from typing import Any

from mien.datasets.layouts import Dataset
from mien.datasets.samples import Sample, on_disk
from mien.datasets.sources import fingerprint
from mien.datasets.splits import VAL_SHARE, Splits
from mien.inference.card import Card, Training
from mien.wording import counted

SEEN = "The model learnt from these very faces, so these scores are too high; its card has fair ones."
MAYBE_SEEN = "The model trained on data of this name, so only the validation part counts. If that changed, it saw some."
MAYBE_ADAPTED = "The model was adapted on other data of this name. If some faces are the same, scores are too high."
NO_SPLITS = "The data names no splits, so all of it is scored."
BY_PICTURE = "The data names no subjects, so a person may be on both sides, which flatters a model."
VALIDATED = "These faces were held out of training. They did set the model's confidence and thresholds."


def part_to_score(card: Card, data: Dataset, name: str, split: Any = None) -> tuple[list[Sample], str, str]:
    """The samples, the name of their split, and what a reader of the scores should know."""
    named = data.named_parts  # dividing it further takes a look at every picture
    if named["test"] and split in (None, "test"):
        return named["test"], "test", leak_note(named["train"], named["test"])
    stages, head = [stage.training for stage in card.stages.values()], card.reader and card.reader.head
    exact = [each for each in stages if fingerprint(_parts(data, each)["train"]) == each.fingerprint]
    trained = exact or [each for each in stages if name in each.data]
    parts = _parts(data, trained[0]) if trained else data.parts()
    if head and ((is_same := head.fingerprint == fingerprint(data.without_test)) or name in head.data):
        note = SEEN if is_same else MAYBE_ADAPTED
        return (parts[split], split, note) if split in ("train", "val") else (data.without_test, "whole", note)
    if split == "train" or (split == "test" and data.named_splits):
        return parts[split], split, SEEN if trained else ""
    if trained or split == "val" or "val" in data.named_splits:
        note = "" if not trained else validation_note(parts["train"], parts["val"]) if exact else MAYBE_SEEN
        return parts["val"], "val", note
    return data.samples, "whole", NO_SPLITS if split else ""


def validation_note(train: Sequence[Sample], val: Sequence[Sample]) -> str:
    is_by_picture = any(photo.expression and not photo.has_group for photo in on_disk(val))
    return f"{VALIDATED} {BY_PICTURE if is_by_picture else leak_note(train, val)}".strip()


def leak_note(train: Sequence[Sample], held_out: Sequence[Sample]) -> str:
    one, other = ({photo.group for photo in part if photo.has_group} for part in (train, held_out))
    both = sorted(one & other)
    leak = counted(len(both), "held-out subject or recording also trains", "held-out subjects or recordings also train")
    return f"{leak}, such as {both[0]}, which flatters a model." if both else ""


def _parts(data: Dataset, training: Training) -> Splits:
    return data.parts(training.recipe.get("val_share", VAL_SHARE))
