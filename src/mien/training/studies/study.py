"""What the studies share: runs in a folder, their answers and costs, and tables."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from mien.datasets.layouts import read_dataset
from mien.datasets.samples import Sample, on_disk
from mien.datasets.screening import Screening
from mien.files import replacing
from mien.inference.runtime import Graph
from mien.outputs.rows import Row
from mien.outputs.tables import writer_for
from mien.training.engine.processes import Hardware
from mien.training.engine.recipe import Recipe
from mien.training.engine.run import Run
from mien.training.engine.task import Context, Pool
from mien.training.engine.weights import trained_weights
from mien.training.tasks.registry import stored_task
from mien.training.train import train


class Cost(NamedTuple):
    parameters: int
    flops: int
    milliseconds: float  # for a picture, on one thread of ONNX Runtime

    def cells(self) -> list[str]:
        return [f"{self.parameters / 1e6:.2f}", f"{self.flops / 1e6:.0f}", f"{self.milliseconds:.2f}"]


COST_COLUMNS = ("parameters, M", "MFLOPs", "ms on one thread")


@dataclass(frozen=True, kw_only=True)
class Study:
    """Each cell is an ordinary run in `folder`, so the same call resumes."""

    folder: Path
    hardware: Hardware = Hardware()  # noqa: RUF009 (it cannot change)
    announce: Callable[[str], object] = lambda title: None
    say: Callable[[str], object] = lambda note: None

    def photos_of(self, data: Path, modality: str, *, crops: bool = False) -> list[Sample]:
        """Those that can be read."""
        screening = Screening(say=self.say)
        return screening.readable(on_disk(read_dataset(data, modality, crops=crops, screening=screening).samples))

    def train(
        self, recipe: Recipe, data: Sequence[Path], folder: Path, init: str | None = None, *, crops: bool = False
    ) -> Run:
        self.announce(folder.relative_to(self.folder).as_posix())
        train(recipe, data, run := Run(folder), init=init, crops=crops, hardware=self.hardware, say=self.say)
        return run

    def answers(self, run: Run, manifest: Path) -> np.ndarray:
        """A classifier's probabilities on the test part."""
        task, context = stored_task(plan := run.plan()), Context(folder=run.folder)
        test = read_dataset(manifest, task.recipe.modality, crops=plan.crops).parts()["test"]
        return self.answers_on(run, task.pool(task.prepare(test, context), context))  # cut as in training

    @torch.no_grad()
    def answers_on(self, run: Run, pool: Pool) -> np.ndarray:
        net = stored_task(run.plan()).build(pretrained=False).eval().to(device := self.hardware.device)
        net.load_state_dict(trained_weights(run.result))
        batches = torch.utils.data.DataLoader(pool, 16)  # type: ignore[arg-type, var-annotated]
        return torch.cat([net(batch[0].to(device)).softmax(dim=1).cpu() for batch in batches]).numpy()

    def write(self, lines: Sequence[str], scores: Sequence[Row]) -> None:
        with replacing(self.folder / "report.md") as draft:
            draft.write_text("\n".join(lines), encoding="utf-8")
        with replacing(table := self.folder / "scores.csv") as draft:
            writer_for(table)(draft, {name: type(value) for name, value in scores[0].items()}, scores)


def cost_of(net: nn.Module, graph: bytes, shape: Sequence[int]) -> Cost:
    picture = torch.randint(256, (1, *shape), dtype=torch.uint8)
    with FlopCounterMode(display=False) as counter:
        net.eval()(picture)
    served, times = Graph(graph, 1, "cpu"), []
    for _ in range(41):
        began = time.perf_counter()
        served(picture.numpy())
        times.append(1000 * (time.perf_counter() - began))
    return Cost(sum(weight.numel() for weight in net.parameters()), counter.get_total_flops(), statistics.median(times))


def folder_name(title: str) -> str:
    return "".join(letter if letter.isalnum() or letter == "." else "-" for letter in title).strip("-.").lower()


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """In Markdown."""

    def plain(cell: str) -> str:
        return "".join(f"\\{letter}" if letter in "\\|<>[]*`" else letter for letter in cell)

    return "".join(f"| {' | '.join(map(plain, row))} |\n" for row in (header, ["---"] * len(header), *rows))
