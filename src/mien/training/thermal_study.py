"""The thermal paper's ablation, under its own protocol and under stricter ones."""

import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from msgspec.structs import replace
from torch.utils.flop_counter import FlopCounterMode

from mien.datasets.manifest import read_manifest
from mien.datasets.samples import LabelledPhoto
from mien.datasets.sources import manifest_file, read_split
from mien.datasets.splits import Parts, split_by_protocol, write_split
from mien.errors import InputError
from mien.inference.runtime import Graph
from mien.training.gan import generate
from mien.training.graph import reader_graph
from mien.training.recipes import FrameRecipe, GanRecipe, changed
from mien.training.run import Run
from mien.training.tasks import ReaderTask
from mien.training.train import train
from mien.training.weights import trained_weights

PROTOCOLS = ("random", "recording", "day=2024-03-03")
# The paper's Table 6, in its order.
SEARCH = {
    "rate": (1e-4, 2e-4),
    "weight_decay": (1e-4, 2e-4),
    "batch": (8, 16, 32),
    "epochs": (20, 50),
    "patience": (5, 10),
    "net.dropout": (0.3, 0.4, 0.5),
}


class Step(NamedTuple):
    name: str
    filters: bool
    gan: bool
    cbam: bool


STEPS = (
    Step("baseline", filters=False, gan=False, cbam=False),
    Step("+filters", filters=True, gan=False, cbam=False),
    Step("+cGAN", filters=True, gan=True, cbam=False),
    Step("+CBAM", filters=True, gan=True, cbam=True),
)


class Cost(NamedTuple):
    parameters: int
    flops: int
    milliseconds: float  # for a frame, on one thread of ONNX Runtime


class Outcome(NamedTuple):
    """Of one protocol, on its N test frames."""

    protocol: str
    parts: Parts
    classes: tuple[str, ...]
    probabilities: dict[str, np.ndarray]  # (N, K) for each step
    runs: dict[str, Run]
    by_date: list[str] | None
    gan: Run
    searched: list[tuple[str, float]]  # each setting that was tried, with its validation accuracy


@dataclass(frozen=True)
class ThermalStudy:
    """Each cell is an ordinary run in `folder`, so the same call resumes."""

    folder: Path
    recipe: FrameRecipe
    gan: GanRecipe
    search: bool = False
    device: str = "cpu"
    workers: int = 0
    announce: Callable[[str], object] = lambda title: None

    def run(self, data: Path, protocols: Sequence[str]) -> list[Outcome]:
        if not (file := manifest_file(data)):
            raise InputError(f"{data} is no manifest, nor a folder with labels.csv")
        photos = read_manifest(file)
        splits = {protocol: split_by_protocol(photos, protocol) for protocol in protocols}  # a bad one fails at once
        return [self._protocol(protocol, parts) for protocol, parts in splits.items()]

    def costs(self, classes: Sequence[str]) -> dict[str, Cost]:
        by_cbam = {
            cbam: cost_of(changed(self.recipe, [f"net.cbam={str(cbam).lower()}"]), classes) for cbam in (False, True)
        }
        return {step.name: by_cbam[step.cbam] for step in STEPS}

    def _protocol(self, protocol: str, parts: Parts) -> Outcome:
        folder = self.folder / folder_name(protocol)
        if not (parts["val"] and parts["test"]):
            raise InputError(f"the protocol {protocol} has too few groups to hold any out")
        if unseen := {photo.expression for photo in parts["test"]} - {photo.expression for photo in parts["train"]}:
            raise InputError(f"the protocol {protocol} leaves no {unseen.pop()} frame to train on")
        write_split(real := folder / "split.csv", parts)
        gan = self._train(self.gan, [real], folder / "gan")  # on the training part alone
        made = generate(gan, folder / "generated", None, overwrite=True)
        recipe, searched = self._search([real, made], folder / "search") if self.search else (self.recipe, [])
        runs = {}
        for step in STEPS:
            own = replace(recipe, filters="paper" if step.filters else None, net=replace(recipe.net, cbam=step.cbam))
            runs[step.name] = self._train(own, [real, made] if step.gan else [real], folder / folder_name(step.name))
        probabilities = {name: answers_of(run, real, self.device) for name, run in runs.items()}
        by_date = date_only(parts["train"], parts["test"]) if "day" in parts["test"][0].tags else None
        return Outcome(protocol, parts, gan.plan().classes, probabilities, runs, by_date, gan, searched)

    def _search(self, data: list[Path], folder: Path) -> tuple[FrameRecipe, list[tuple[str, float]]]:
        """One setting at a time: each keeps the value with the best validation accuracy before the next is tried."""
        best, tried, runs = self.recipe, [], dict[bytes, Run]()

        def accuracy(setting: str) -> float:
            recipe = changed(best, [setting])
            if (key := msgspec.json.encode(recipe)) not in runs:
                runs[key] = self._train(recipe, data, folder / folder_name(setting))
            run = runs[key]
            tried.append((setting, run.history()["val_accuracy"][-1 - run.epochs_since_best() * bool(recipe.patience)]))
            return tried[-1][1]

        for key, values in SEARCH.items():
            best = changed(best, [max((f"{key}={value}" for value in values), key=accuracy)])
        return best, tried

    def _train(self, recipe: FrameRecipe | GanRecipe, data: list[Path], folder: Path) -> Run:
        self.announce(folder.relative_to(self.folder).as_posix())
        train(recipe, data, run := Run(folder), device=self.device, workers=self.workers)
        return run


def folder_name(title: str) -> str:
    return "".join(letter if letter.isalnum() or letter == "." else "-" for letter in title).strip("-.").lower()


def date_only(train_photos: Sequence[LabelledPhoto], test_photos: Sequence[LabelledPhoto]) -> list[str]:
    """Without a look at the pixels: the commonest training class of a frame's day, or else of all days."""

    def commonest(day: str) -> str:
        same_day = [photo for photo in train_photos if photo.tags["day"] == day]
        return Counter(photo.expression or "" for photo in same_day or train_photos).most_common(1)[0][0]

    answers = {day: commonest(day) for day in {photo.tags["day"] for photo in test_photos}}
    return [answers[photo.tags["day"]] for photo in test_photos]


@torch.no_grad()
def answers_of(run: Run, manifest: Path, device: str = "cpu") -> np.ndarray:
    """A run's probabilities on the test part."""
    plan = run.plan()
    assert isinstance(plan.recipe, FrameRecipe)
    task = ReaderTask(plan.recipe, plan.classes)
    net, pool = task.build(pretrained=False).eval(), task.pool(read_split(manifest, "test", plan.recipe.modality))
    net.load_state_dict(trained_weights(run.result))
    frames = torch.stack([pool[index][0] for index in range(len(pool))])
    return torch.cat([net.to(device)(batch.to(device)).softmax(dim=1).cpu() for batch in frames.split(32)]).numpy()


def cost_of(recipe: FrameRecipe, classes: Sequence[str]) -> Cost:
    net = ReaderTask(recipe, classes).build(pretrained=False).eval()
    frame = torch.randint(256, (1, recipe.side, recipe.side), dtype=torch.uint8)
    with FlopCounterMode(display=False) as counter:
        net(frame)
    graph, times = Graph(reader_graph(net, recipe.side), 1, "cpu"), []
    for _ in range(21):
        start = time.perf_counter()
        graph(frame.numpy())
        times.append(1000 * (time.perf_counter() - start))
    return Cost(sum(weight.numel() for weight in net.parameters()), counter.get_total_flops(), statistics.median(times))
