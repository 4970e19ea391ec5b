"""mien models"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from mien.cli.options import json_option
from mien.outputs.terminal import print_table, printable
from mien.wording import counted

if TYPE_CHECKING:
    from mien.inference.card import Score
    from mien.inference.model import Model


@click.command()
@click.argument("model", required=False, metavar="[NAME|FILE]")
@json_option
def models(model: str | None, prints_json: bool) -> None:
    """List the shipped models, or show one model's card.

    Example: mien models thermal
    """
    from mien.inference.model import load_model, shipped_names

    loaded = map(load_model, [model] if model else shipped_names())
    chosen = list({each.label: each for each in loaded}.values())  # a model may have two names
    if prints_json:
        print(as_json(chosen[0].card if model else [each.card for each in chosen]))
    elif model:
        _print_card(chosen[0])
    else:
        rows = [
            (each.card.name, each.label, each.card.modality, " + ".join(each.card.stages), " ".join(each.card.classes))
            for each in chosen
        ]
        print_table([("name", "label", "modality", "stages", "classes"), *rows])


def print_scores(scores: Sequence[Score], unit: str = "%") -> None:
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
    print_table([("data", "split", "metric", f"{unit:>5}", "95% interval", "samples"), *rows])


def _print_card(model: Model) -> None:
    card, limits = model.card, model.card.calibration
    blend = limits.photos if card.detector else limits.crops
    rows = [("model", model.label), ("modality", card.modality), ("classes", " ".join(card.classes))]
    if card.measures_points:
        rows.append(("measures", " ".join(("points", "pose", "gaze", *card.action_names))))
    for name, stage in card.stages.items():
        samples = counted(stage.training.samples, "sample")
        rows.append((name, f"trained on {samples} of {', '.join(stage.training.data)}"))
        rows.append(("", f"terms: {stage.training.terms}"))
    if head := card.reader and card.reader.head:
        rows.append(("adapted", f"on {counted(head.samples, 'face')} of {', '.join(head.data)}"))
    doubts = {
        f"confidence up to {blend.min_confidence:.2f}": True,
        f"size under {limits.min_size:.0f} px": limits.min_size > 0,
        f"sharpness under {limits.min_sharpness:.2f}": limits.min_sharpness > 0,
        f"yaw over {limits.max_yaw:.0f} degrees": limits.max_yaw < 90,
        "mouth covered, cut off, blurred, may not be a face": card.measures_points,
    }
    rows.append(("uncertain", ", ".join(text for text, is_set in doubts.items() if is_set)))
    if card.note:
        print(printable(card.note), end="\n\n")
    print_table(rows)
    print()
    print_scores(card.scores)


def as_json(value: object) -> str:
    import msgspec

    return msgspec.json.format(msgspec.json.encode(value)).decode()
