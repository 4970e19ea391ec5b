"""The scores and the report of the light-field study."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mien.datasets.samples import Sample
from mien.metrics.intervals import share, with_interval
from mien.outputs.rows import Row
from mien.training.engine.run import Run
from mien.training.studies.study import table
from mien.training.tasks.lightfield.recipes import FIELD_MODELS, FieldRecipe

FUSIONS = [(level, fusion) for level in ("decision", "feature") for fusion in ("sum", "max", "product", "mean")]
FUSIONS.append(("feature", "concatenation"))


class Outcome(NamedTuple):
    """Of one protocol."""

    classes: tuple[str, ...]
    tests: list[list[Sample]]  # of each fold
    answers: dict[str, np.ndarray]  # by model, for the faces of all folds in turn

    @property
    def faces(self) -> list[Sample]:
        return [face for own in self.tests for face in own]


def score(protocol: str, cell: str, outcome: Outcome) -> Row:
    labels = np.array([face.label for face in outcome.faces])
    right = labels == outcome.answers[cell]
    units = np.unique([face.group for face in outcome.faces], return_inverse=True)[1]
    accuracy, low, high = with_interval(share(right, units), int(units.max()) + 1)
    recalls = {f"recall of {name}": 100 * float(right[labels == name].mean()) for name in outcome.classes}
    by_fold = [100 * own.mean() for own in np.split(right, np.cumsum([len(own) for own in outcome.tests])[:-1])]
    spreads = {"fold spread": float(np.std(by_fold)), "class spread": float(np.std(list(recalls.values())))}
    head = {"protocol": protocol, "model": cell, "faces": len(right), "accuracy": accuracy, "low": low, "high": high}
    return head | {name: round(value, 1) for name, value in (spreads | recalls).items()}


def report(
    recipe: FieldRecipe, outcomes: Mapping[str, Outcome], scores: Sequence[Row], pretrained: Mapping[str, Run]
) -> list[str]:
    by_cell = {(row["protocol"], row["model"]): row for row in scores}

    def accuracy(protocol: str, cell: str) -> str:
        row = by_cell.get((protocol, cell))
        return f"{row['accuracy']} ({row['low']} to {row['high']})" if row else ""

    models = [name.upper() for name in FIELD_MODELS]
    lines = [
        "# Light-field study\n",
        f"`{recipe.net.backbone}` on crops {recipe.side} px high. Accuracy is in percent, over the test "
        "faces of all folds, with 95% bootstrap intervals over subjects. SSE tests on another session of the same "
        "people, so it is the leakier; SIE tests on other people. M1 sees the all-in-focus image, M2 depth, and M3 "
        "the views; M4 fuses views and depth, M5 views and all-in-focus, M6 all-in-focus and depth, and M7 all "
        "three. Fused models train jointly; `frozen` fuses the answers of M1 to M3 instead. A model "
        "appears once it has ended in all folds.\n",
    ]
    for protocol, outcome in outcomes.items():
        rows = (
            [cell, accuracy(protocol, cell), *(str(row[name]) for name in list(row)[6:])]
            for cell in (*models, *(f"{name} frozen" for name in models[3:]))
            if (row := by_cell.get((protocol, cell)))
        )
        lines += [
            f"## {protocol}\n",
            f"{len(outcome.faces):,} faces of {len({face.group for face in outcome.faces})} people, in "
            f"{len(outcome.tests)} folds. The spreads are standard deviations; then come the recalls.\n",
            table(["", "accuracy", "spread over folds", "spread over classes", *outcome.classes], rows),
        ]
    if any(accuracy("SSE", f"M5 {level} {fusion}") for level, fusion in FUSIONS):
        ways = (
            [name, *(accuracy("SSE", f"M5 {level} {name}") for level in ("decision", "feature"))]
            for name in dict.fromkeys(fusion for _, fusion in FUSIONS)
        )
        lines += ["## Ways to fuse: M5 under SSE\n", table(["", "decisions", "features"], ways)]
    if "SSE" in outcomes and pretrained:
        own = {name: run.history() for name, run in pretrained.items()}
        has_depth = all("val_depth_accuracy" in history for history in own.values())
        columns = ["val_focus_accuracy", "val_depth_accuracy"] if has_depth else ["val_accuracy"]
        header = ["pre-trained on", "M1", *["its own validation accuracy", "the same on depth maps"][: len(columns)]]
        starts = (
            [name, accuracy("SSE", f"M1 after {name}")]
            + [f"{100 * max(own[name][column]):.1f}" if name in own else "" for column in columns]
            for name in ("none", *pretrained)
        )
        lines += ["## Pre-training: M1 under SSE\n", table(header, starts)]
    return lines
