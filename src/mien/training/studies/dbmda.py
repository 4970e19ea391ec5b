"""The DB-MDA paper's ablation, over several seeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from scipy import stats

from mien.concurrency import untracked
from mien.datasets.layouts import read_dataset
from mien.datasets.samples import Sample, classes_of, on_disk
from mien.datasets.screening import Screening
from mien.datasets.sources import data_name, fingerprint
from mien.errors import InputError
from mien.evaluation.labelling import box_labeller, boxed_by
from mien.evaluation.scoring import evaluate
from mien.files import replacing
from mien.inference.card import Blend, Calibration, Card, DetectorCard
from mien.metrics.classification import confusion
from mien.modalities import DEFAULT
from mien.nets.dbmda.net import DetectorNet
from mien.outputs.rows import Row
from mien.training.engine.run import Run
from mien.training.engine.weights import pack, trained_weights
from mien.training.export.graph import onnx_graph
from mien.training.export.model import stage_card
from mien.training.studies.study import COST_COLUMNS, Cost, Study, cost_of, folder_name, table
from mien.training.studies.torch_model import TorchModel
from mien.training.tasks.detector.recipes import DetectorRecipe
from mien.training.tasks.registry import stored_task, task_of
from mien.wording import counted

# The paper's Table 3, by what is kept, and then a control: the same backbone and head, with a plain merge at each node.
ROWS: dict[str, dict[str, Any]] = {
    "all": {},
    "all but BA": {"batch_attention": False},
    "all but AGCA": {"agca": False},
    "VSS-SE, NA": {"batch_attention": False, "agca": False},
    "VSS-SE": {"batch_attention": False, "agca": False, "neighbourhood": False},
    "none": {"batch_attention": False, "agca": False, "neighbourhood": False, "vss_se": False},
    "no fusion blocks": {"fused": ()},
}
# Each block's worth is the gap between two rows.
BLOCKS = {
    "batch attention": ("all", "all but BA"),
    "AGCA": ("all", "all but AGCA"),
    "neighbourhood attention": ("VSS-SE, NA", "VSS-SE"),
    "VSS beside SE": ("VSS-SE", "none"),
    "the whole block": ("all", "no fusion blocks"),
}


class Result(msgspec.Struct):
    classes: tuple[str, ...]
    scores: dict[str, float]
    confusion: list[list[int]]  # the last column is `undetected`


@dataclass(frozen=True, kw_only=True)
class DetectorStudy(Study):
    recipe: DetectorRecipe
    seeds: int = 3

    def run(self, data: Path, test_data: Path | None = None) -> list[Row]:
        test, split = self.test_part(data, test_data)
        key = [fingerprint(read_dataset(data, screening=Screening()).samples), fingerprint(test)]
        results: dict[str, list[Result]] = {row: [] for row in ROWS}
        for seed in range(self.seeds):
            for row in ROWS:
                results[row].append(self.cell(row, seed, data, test, key))
        self.announce("costs")
        costs = {row: self._cost(row, len(results[row][0].classes)) for row in ROWS}
        scores = [
            {"kept": row, "seed": seed, **result.scores} for row in ROWS for seed, result in enumerate(results[row])
        ]
        self.write(self._report(results, costs, f"{data_name(test_data or data)} ({split})", len(test)), scores)
        return scores

    def test_part(self, data: Path, test_data: Path | None) -> tuple[list[Sample], str]:
        dataset = read_dataset(test_data or data, screening=Screening(say=self.say))
        if test_data:
            split = "test" if "test" in dataset.named_splits else "whole"
            photos = on_disk(dataset.parts()["test"] if split == "test" else dataset.samples)
        else:
            parts = dataset.parts(self.recipe.val_share)
            photos = on_disk(parts[split := "test" if on_disk(parts["test"]) else "val"])
        if not classes_of(photos) or any(photo.is_crop for photo in photos):
            raise InputError(f"the study needs whole photos with expressions, unlike {test_data or data}")
        return boxed_by(box_labeller(DEFAULT), dataset.screening.readable(photos), untracked), split

    def cell(self, row: str, seed: int, data: Path, test: list[Sample], fingerprints: Sequence[str]) -> Result:
        """Its result is kept as soon as it is known, and is all that the study needs of it from then on."""
        recipe = replace(self.recipe, seed=self.recipe.seed + seed, net=replace(self.recipe.net, **ROWS[row]))
        folder, key = self.folder / folder_name(row) / f"seed-{seed}", [recipe, *fingerprints]
        return _cached(
            folder / "result.json", key, Result, lambda: self._scored(self.train(recipe, [data], folder), test)
        )

    def _scored(self, run: Run, test: list[Sample]) -> Result:
        task = stored_task(plan := run.plan())
        stage = stage_card(task, plan, [])
        assert isinstance(stage, DetectorCard)
        card = Card(
            name="cell", classes=plan.classes, detector=stage, calibration=Calibration(photos=Blend(detector=1))
        )
        net = task.trained_net(pack(trained_weights(run.result)))
        evaluation = evaluate(TorchModel.of(card, net, map(Sample.read, test), self.hardware.device), test, "", "")
        values, cases = {score.metric: score.value for score in evaluation.scores()}, evaluation.cases
        present = [plan.classes[index] for index in np.unique(cases.labels)]
        scores = {"mAP": values["mAP"]}
        for title in ("F1", "recall", "precision"):
            scores[title] = round(float(np.mean([values.get(f"{title} of {name}", 0) for name in present])), 1)
        if "AP of any face" in values:
            scores["face AP"] = values["AP of any face"]
        scores |= {f"AP of {name}": values[f"AP of {name}"] for name in present}
        counts = confusion(cases.labels, cases.answers, len(plan.classes) + 1)[:-1]
        return Result(plan.classes, scores, counts.tolist())

    def _cost(self, row: str, classes: int) -> Cost:
        shape, side = replace(self.recipe.net, **ROWS[row]), self.recipe.side
        net, file = DetectorNet(shape, classes), self.folder / folder_name(row) / "untrained.onnx"
        # The graph is kept, since it takes long to make. Times are taken anew, so that they are of one machine.
        graph = _cached(
            file.with_suffix(".msgpack"),
            [shape, classes],
            bytes,
            lambda: onnx_graph(task_of(self.recipe), net),
            msgspec.msgpack,
        )
        return cost_of(net, graph, (side, side, 3))

    def _report(self, results: dict[str, list[Result]], costs: dict[str, Cost], data: str, photos: int) -> list[str]:
        def values(row: str, metric: str) -> np.ndarray:
            return np.array([result.scores[metric] for result in results[row]])

        def spread(row: str, metric: str) -> str:
            each = values(row, metric)
            return f"{each.mean():.1f}" + (f" ± {each.std(ddof=1):.1f}" if self.seeds > 1 else "")

        def worth(block: str, full: str, without: str) -> list[str]:
            cells = [block]
            for mean, reach in (mean_and_reach(values(full, each) - values(without, each)) for each in judged):
                effect = "nothing measurable" if abs(mean) <= reach else "a gain" if mean > 0 else "a loss"
                cells.append(f"{mean:+.1f} ({mean - reach:+.1f} to {mean + reach:+.1f}): {effect}")
            return [*cells, f"{costs[full].milliseconds - costs[without].milliseconds:+.2f}"]

        recipe, first = self.recipe, results["all"][0]
        by_class = [name for name in first.scores if name.startswith("AP of ")]
        metrics = [name for name in first.scores if name not in by_class]
        judged = [name for name in ("mAP", "face AP") if name in metrics]
        counts = {row: np.mean([result.confusion for result in results[row]], axis=0) for row in ROWS}
        return [
            "# DB-MDA study\n",
            f"`{recipe.net.backbone}` at {recipe.side} px for {counted(recipe.epochs, 'epoch')}, "
            f"tested on {counted(photos, 'photo')} of `{data}`. In percent: the mean and standard deviation of "
            f"{counted(self.seeds, 'seed')}. AP is all-point at IoU 0.5; "
            f"F1, recall and precision are means over the classes, of boxes that score above a half.\n",
            "## Ablation\n",
            table(
                ["kept", *metrics, *COST_COLUMNS],
                ([row, *(spread(row, each) for each in metrics), *costs[row].cells()] for row in ROWS),
            ),
            "## What each block gives\n",
            "The gap between runs of one seed, with its 95% interval by Student's t. "
            "Face AP is for finding a face, whatever its expression.\n",
            table(["block", *judged, "ms"], (worth(block, *rows) for block, rows in BLOCKS.items())),
            "## By class\n",
            table(["kept", *by_class], ([row, *(spread(row, each) for each in by_class)] for row in ROWS)),
            "## Mistakes\n",
            "Faces, as the mean over the seeds. The second table is of the whole network, with a row for each label.\n",
            table(
                ["kept", "wrong", "undetected"],
                (
                    [row, f"{each[:, :-1].sum() - each.trace():.0f}", f"{each[:, -1].sum():.0f}"]
                    for row, each in counts.items()
                ),
            ),
            table(
                ["", *first.classes, "undetected"],
                (
                    [name, *(f"{count:.0f}" for count in row)]
                    for name, row in zip(first.classes, counts["all"], strict=True)
                ),
            ),
        ]


def mean_and_reach(gaps: Sequence[float] | np.ndarray) -> tuple[float, float]:
    """The mean, and half of its 95% interval."""
    if len(gaps) < 2:
        return float(gaps[0]), np.inf
    return float(np.mean(gaps)), float(stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps))


def _cached[Value](
    file: Path, key: object, kind: type[Value], make: Callable[[], Value], form: Any = msgspec.json
) -> Value:
    """What `make` gave for this key, if `file` holds it."""
    text = msgspec.json.encode(key).decode()
    if file.exists() and (stored := form.decode(file.read_bytes(), type=tuple[str, kind]))[0] == text:  # type: ignore[valid-type]
        return stored[1]
    value = make()
    with replacing(file) as draft:
        draft.write_bytes(form.encode((text, value)))
    return value
