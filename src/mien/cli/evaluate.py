"""mien evaluate, mien adapt"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mien.cli.messages import say, track
from mien.cli.models import as_json, print_scores
from mien.cli.options import (
    PATH,
    check_model_name,
    crops_option,
    data_option,
    device_option,
    json_option,
    modality_option,
    overwrite_option,
    refuse_to_replace,
    report_option,
)
from mien.errors import UsageError
from mien.files import replacing
from mien.modalities import AUTO
from mien.wording import counted

if TYPE_CHECKING:
    from mien.datasets.layouts import Dataset
    from mien.inference.model import Model


@click.command()
@click.argument("model")
@data_option
@click.option(
    "--split",
    type=click.Choice(["train", "val", "test"]),
    help="By default the data's test part, or else its validation part, or else what the model did not train on.",
)
@click.option("--by", multiple=True, metavar="COLUMN", help="Also score by this column of the manifest. May repeat.")
@click.option("--out", type=PATH, metavar="FILE.json", help="The scores, confusion matrix, curves and worst mistakes.")
@report_option
@modality_option
@crops_option
@device_option
@json_option
@overwrite_option
def evaluate(
    model: str,
    data: Path,
    split: str | None,
    by: Sequence[str],
    out: Path | None,
    report: Path | None,
    modality: str,
    crops: bool,
    device: str,
    prints_json: bool,
    overwrite: bool,
) -> None:
    """Score a model on labelled data.

    Example: mien evaluate default --data expw/test.json --out scores.json --report scores.html
    """
    from mien.datasets.sources import data_name
    from mien.evaluation import diagnostics, leakage, scoring
    from mien.evaluation.report import write_report

    if out and out.suffix.lower() != ".json":
        raise UsageError(f"--out takes a .json file, unlike {out}; a page goes with --report")
    for path in filter(None, (out, report)):
        refuse_to_replace(path, overwrite, data)
    loaded, dataset = _model_and_data(model, data, modality, crops)
    samples, split, note = leakage.part_to_score(loaded.card, dataset, data_name(data), split)
    diagnostics.check_columns(samples, by)
    samples = dataset.screening.readable(samples)
    evaluation = scoring.evaluate(loaded, samples, data_name(data), split, device=device, track=track)
    results = diagnostics.diagnose(evaluation, by, dataset.screening.skipped)
    if note:
        say(note)
    if evaluation.left_out:
        say(f"The model lacks these classes, so their faces are left out: {', '.join(evaluation.left_out)}.")
    if out:
        with replacing(out) as draft:
            draft.write_text(as_json(results), encoding="utf-8")
    if report:
        write_report(report, evaluation, results, note)
    if prints_json:
        print(as_json(results))
    else:
        print_scores(results["scores"])
        if results["measures"]:
            print("\nAgreement with the labelled measures, which is no accuracy if a model made those labels:")
            print_scores(results["measures"], unit="")


@click.command()
@click.argument("model")
@data_option
@click.option("--out", type=PATH, required=True, metavar="FILE", help="The new .mien file.")
@modality_option
@crops_option
@overwrite_option
def adapt(model: str, data: Path, out: Path, modality: str, crops: bool, overwrite: bool) -> None:
    """Fit a model to a few labelled faces of any classes, in seconds and without torch.

    Example: mien adapt default --data five-people/ --out ours.mien
    """
    from mien.datasets.sources import data_name
    from mien.evaluation import adapt as adapting

    check_model_name(out, overwrite, Path(model))
    loaded, dataset = _model_and_data(model, data, modality, crops)
    adapted = adapting.adapt(loaded, dataset, data_name(data), out.stem)
    adapted.save(out)
    if adapted.card.scores:
        print_scores(adapted.card.scores)
    if adapted.card.calibration.photos.min_confidence == 1:
        say("Every answer will be marked uncertain: trust takes 20 cross-validated faces, 95% of them right.")
    assert adapted.card.reader and adapted.card.reader.head
    faces = counted(adapted.card.reader.head.samples, "face")
    pictures = sum(map(dataset.screening.was_read, dataset.without_test))
    say(f"Wrote {out}: {adapted.label}, from {faces} in {counted(pictures, 'picture')}.")


def _model_and_data(name: str, data: Path, modality: str, crops: bool) -> tuple[Model, Dataset]:
    from mien.datasets.layouts import read_dataset
    from mien.datasets.screening import Screening
    from mien.inference.model import load_model, model_name

    screening = Screening(track, say)
    if name == "default":
        dataset = read_dataset(data, modality, crops=crops, screening=screening)
        return load_model(model_name(name, dataset.modality if modality == AUTO else modality)), dataset
    model = load_model(name)
    if modality not in (AUTO, model.card.modality):
        raise UsageError(f"the model {model.card.name} reads {model.card.modality} input, not {modality}")
    return model, read_dataset(data, model.card.modality, crops=crops, screening=screening)
