"""The tables and figures of the thermal study."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mien.metrics.classification import confusion, precision_recall_f1, roc
from mien.metrics.intervals import share, with_interval
from mien.outputs.rows import Row
from mien.training.engine import plots
from mien.training.studies.study import COST_COLUMNS, folder_name, table
from mien.training.studies.thermal import Outcome, ThermalStudy
from mien.wording import counted

DATE_ONLY = "date only"


def write_report(study: ThermalStudy, outcomes: Sequence[Outcome]) -> list[Row]:
    """Write report.md with its figures, and scores.csv, whose rows are returned."""
    costs, scores = study.costs(outcomes[0].classes), [row for outcome in outcomes for row in _scores(outcome)]
    recipe, gan = study.recipe, study.gan
    lines = [
        "# Thermal study\n",
        f"Classifier: `{recipe.net.backbone}` at {recipe.side} px with a ResNet-18 head of width "
        f"{recipe.net.head_width}, for up to {counted(recipe.epochs, 'epoch')}. "
        f"GAN: width {gan.net.width}, {counted(gan.epochs, 'epoch')}, "
        "fitted on each training part, which it enlarges by a quarter. Each cell is one run, so a gap that lies within "
        "the intervals shows nothing.\n",
        "## Accuracy\n",
        "In percent, with 95% bootstrap intervals over the groups that the protocol keeps together. Under `random`, "
        "the same sitting is on both sides, so it measures memory, not expression. `date only` sees no pixel.\n",
        table(["", *(outcome.protocol for outcome in outcomes)], _overview(scores)),
        "## Cost\n",
        table(["", *COST_COLUMNS], ([step, *cost.cells()] for step, cost in costs.items())),
    ]
    for outcome in outcomes:
        lines += _section(study, outcome)
    study.write(lines, scores)
    return scores


def _labels(outcome: Outcome) -> np.ndarray:
    return np.array([outcome.classes.index(photo.expression) for photo in outcome.parts["test"]])


def _scores(outcome: Outcome) -> Iterable[Row]:
    test, labels = outcome.parts["test"], _labels(outcome)
    units = np.unique(
        [photo.path.name if outcome.protocol == "random" else photo.group for photo in test], return_inverse=True
    )[1]
    answers = {step: probabilities.argmax(axis=1) for step, probabilities in outcome.probabilities.items()}
    if outcome.by_date:
        answers[DATE_ONLY] = np.array([outcome.classes.index(name) for name in outcome.by_date])
    for step, answer in answers.items():
        accuracy, low, high = with_interval(share(answer == labels, units), int(units.max()) + 1)
        f1 = precision_recall_f1(confusion(labels, answer, len(outcome.classes)))[np.unique(labels), 2].mean()
        yield {
            "protocol": outcome.protocol,
            "step": step.replace("+", "with "),
            "frames": len(test),
            "accuracy": accuracy,
            "low": low,
            "high": high,
            "f1": round(100 * float(f1), 1),
        }


def _overview(scores: Sequence[Row]) -> Iterable[list[str]]:
    for step in dict.fromkeys(row["step"] for row in scores):
        own = [row for row in scores if row["step"] == step]
        yield [step, *(f"{row['accuracy']} ({row['low']} to {row['high']}), F1 {row['f1']}" for row in own)]


def _section(study: ThermalStudy, outcome: Outcome) -> list[str]:
    name, classes, labels = folder_name(outcome.protocol), outcome.classes, _labels(outcome)
    folder, gan_history = study.folder / name, outcome.gan.history()
    counts = {
        step: confusion(labels, each.argmax(axis=1), len(classes)) for step, each in outcome.probabilities.items()
    }
    present = [index for index in np.unique(labels) if (labels != index).any()]
    rocs = {
        step: {classes[index]: roc(labels == index, each[:, index]) for index in present}
        for step, each in outcome.probabilities.items()
    }
    plots.confusions(folder / "confusion.png", counts, classes)
    plots.roc_curves(folder / "roc.png", rocs)
    panels = {metric: [f"train_{metric}", f"val_{metric}"] for metric in ("loss", "accuracy")}
    plots.curves(folder / "learning.png", {step: run.history() for step, run in outcome.runs.items()}, panels)
    by_class = (
        [
            label,
            *(
                " / ".join(f"{100 * value:.0f}" for value in precision_recall_f1(each)[index])
                for each in counts.values()
            ),
        ]
        for index, label in enumerate(classes)
    )
    pictures = {
        "Confusion": "confusion.png",
        "ROC": "roc.png",
        "Learning curves": "learning.png",
        "The GAN's losses and FID": "gan/curves.png",
        "The GAN's samples": f"gan/samples/epoch-{len(gan_history['fid']):03}.png",
    }
    searched = [[setting, f"{100 * accuracy:.1f}"] for setting, accuracy in outcome.searched]
    match = "".join(  # older runs did not record it
        f" The real frame most like a sample is of its class for {percent:.0f}% of them."
        for percent in gan_history.get("class_match", [])[-1:]
    )
    return [
        f"## {outcome.protocol}\n",
        f"{', '.join(f'{len(photos):,} {split}' for split, photos in outcome.parts.items())} frames. FID is "
        f"{gan_history['fid'][-1]}, on the features of `{study.gan.fid_net}` at {study.gan.fid_side} px.{match}\n",
        table(["precision / recall / F1", *counts], by_class),
        *([table(["setting tried", "validation accuracy"], searched)] if searched else []),
        *(f"![{title}]({Path(name, file).as_posix()})\n" for title, file in pictures.items()),
    ]
