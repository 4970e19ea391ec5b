"""mien models, mien evaluate"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mien.cli.messages import track
from mien.cli.options import PATH, device_option, json_option
from mien.outputs.terminal import print_table, printable

if TYPE_CHECKING:
    from mien.datasets.samples import Split
    from mien.inference.card import Score
    from mien.inference.model import Model


@click.command()
@click.argument("model", required=False, metavar="[NAME|FILE]")
@json_option
def models(model: str | None, as_json: bool) -> None:
    """List the shipped models, or show one model's card."""
    from mien.inference.model import load_model, shipped_names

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
        print_table([("name", "label", "modality", "stages", "classes"), *rows])


@click.command()
@click.argument("model")
@click.option("--data", type=PATH, required=True, help="A COCO .json file, a .csv manifest, or the folder of FER+.")
@click.option(
    "--split",
    type=click.Choice(["train", "val", "test"]),
    default="test",
    help="test, the default, is FER+'s PrivateTest, or all of a file that names no splits.",
)
@device_option
@json_option
def evaluate(model: str, data: Path, split: "Split", device: str, as_json: bool) -> None:
    """Score a model on labelled data.

    Example: mien evaluate default --data expw/test.json
    """
    from mien import evaluation
    from mien.datasets.sources import data_name, names_splits, read_split
    from mien.inference.model import load_model
    from mien.media.photo import lift_pillows_limit

    lift_pillows_limit()
    loaded = load_model(model)
    samples = read_split(data, split, loaded.card.modality)
    part = "whole" if split == "test" and not names_splits(data) else split
    scores = evaluation.evaluate(loaded, samples, data_name(data), part, device=device, track=track)
    if as_json:
        _print_json({"model": loaded.label, "scores": scores})
    else:
        print_scores(scores)


def print_scores(scores: Sequence["Score"]) -> None:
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
    print_table([("data", "split", "metric", "    %", "95% interval", "samples"), *rows])


def _print_card(model: "Model") -> None:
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
    if card.note:
        print(printable(card.note), end="\n\n")
    print_table(rows)
    print()
    print_scores(card.scores)


def _print_json(value: object) -> None:
    import msgspec

    print(msgspec.json.format(msgspec.json.encode(value)).decode())
