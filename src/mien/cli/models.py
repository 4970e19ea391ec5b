"""mien models, mien evaluate"""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option

from mien.cli.messages import track
from mien.cli.predict import Device
from mien.inference.card import Score
from mien.inference.model import Model, load_model, shipped_names
from mien.outputs.terminal import printable

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


class SplitName(StrEnum):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"


def models(
    model: Annotated[str | None, Argument(help="A shipped model or a .mien file.", metavar="[NAME|FILE]")] = None,
    as_json: AsJson = False,
) -> None:
    """List the shipped models, or show one model's card."""
    chosen = [load_model(name) for name in ([model] if model else shipped_names())]
    if as_json:
        _print_json(chosen[0].card if model else [each.card for each in chosen])
    elif model:
        _print_card(chosen[0])
    else:
        rows = [
            (each.card.name, each.label, each.card.modality, " + ".join(each.card.stages), " ".join(each.card.classes))
            for each in chosen
        ]
        _print_table([("name", "label", "modality", "stages", "classes"), *rows])


def evaluate(
    model: Annotated[str, Argument(help="A shipped model or a .mien file.", metavar="MODEL")],
    data: Annotated[Path, Option(help="A COCO .json file, or the folder of FER+.", metavar="PATH")],
    split: Annotated[SplitName, Option(help="test is FER+'s PrivateTest, or a whole COCO file.")] = SplitName.TEST,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Score a model on labelled data.

    Example: mien evaluate default --data expw/test.json
    """
    from mien import evaluation
    from mien.datasets.sources import data_name, read_split

    loaded, samples = load_model(model), read_split(data, split.value)
    part = "whole" if samples.photos and split == SplitName.TEST else split.value
    scores = evaluation.evaluate(loaded, samples, data_name(data), part, device=device, track=track)
    if as_json:
        _print_json({"model": loaded.label, "scores": scores})
    else:
        print_scores(scores)


def print_scores(scores: Sequence[Score]) -> None:
    rows = [
        (
            each.data,
            each.split,
            each.metric,
            f"{each.value:5.1f}",
            f"{each.low:.1f} to {each.high:.1f}",
            f"{each.samples:,}",
        )
        for each in scores
    ]
    _print_table([("data", "split", "metric", "    %", "95% interval", "samples"), *rows])


def _print_card(model: Model) -> None:
    card, limits = model.card, model.card.calibration
    blend = limits.photos if card.detector else limits.crops
    rows = [("model", model.label), ("modality", card.modality), ("classes", " ".join(card.classes))]
    for name, stage in card.stages.items():
        rows.append((name, f"trained on {stage.training.samples:,} samples of {', '.join(stage.training.data)}"))
        rows.append(("", f"terms: {stage.training.terms}"))
    rows.append(
        (
            "uncertain",
            f"confidence up to {blend.min_confidence:.2f}, size under {limits.min_size:.0f} px, "
            f"sharpness under {limits.min_sharpness:.2f}, or yaw over {limits.max_yaw:.0f} degrees",
        )
    )
    _print_table(rows)
    print()
    print_scores(card.scores)


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()))


def _print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())
