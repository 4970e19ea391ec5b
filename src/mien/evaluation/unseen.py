"""Which part of a data set says something about a model."""

from typing import Any

from mien.datasets.layouts import Dataset
from mien.datasets.samples import Samples
from mien.datasets.sources import fingerprint
from mien.datasets.splits import VAL_SHARE
from mien.inference.card import Card

ADAPTED = "The model was adapted on these very faces, so these scores are too high; its card has fair ones."
VALIDATED = "These faces were held out of training. They did set the model's confidence and thresholds."


def part_to_score(card: Card, data: Dataset, split: Any = None) -> tuple[Samples, str, str]:
    """The samples, the name of their split, and what a reader of the scores should know."""
    stages = [stage.training for stage in card.stages.values()]
    shares = {stage.fingerprint: stage.recipe.get("val_share", VAL_SHARE) for stage in stages}
    by_share = {share: data.parts(share) for share in {VAL_SHARE, *shares.values()}}
    trained = next(
        (parts for share, parts in by_share.items() if shares.get(fingerprint(parts["train"])) == share), None
    )
    parts = trained or by_share[VAL_SHARE]
    head, is_tested = card.reader and card.reader.head, len(parts["test"]) and split in (None, "test")
    if head and not is_tested and head.fingerprint == fingerprint(without_test(data)):
        return (parts[split], split, ADAPTED) if split in ("train", "val") else (without_test(data), "whole", ADAPTED)
    if split in ("train", "val") or len(parts["test"]) or (split == "test" and data.named_splits):
        return parts[split or "test"], split or "test", VALIDATED if trained and split == "val" else ""
    if trained or "val" in data.named_splits:
        return parts["val"], "val", VALIDATED if trained else ""
    return Samples(data.photos), "whole", ""


def without_test(data: Dataset) -> Samples:
    faces = [face for split, own in data.faces.items() if split != "test" for face in own]
    return Samples([photo for photo in data.photos if photo.tags.get("split") != "test"], faces)
