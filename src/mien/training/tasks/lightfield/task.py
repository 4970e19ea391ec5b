"""The network, loss, card and graph of the light-field paper's models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from torch import Tensor
from torch.export import Dim

from mien.datasets.samples import Sample, in_memory
from mien.errors import UsageError
from mien.inference.card import ReaderCard, Training
from mien.modalities import DEFAULT
from mien.modalities.lightfield.stacks import PLANES
from mien.modalities.lightfield.views import diagonal_offsets
from mien.nets.lightfield import FieldNet
from mien.training.engine.grad_cam import Heat, Question, grad_cam
from mien.training.engine.losses import loss_and_accuracy
from mien.training.engine.run import Run
from mien.training.engine.task import Context, Task
from mien.training.tasks.lightfield.paper_samples import Stacks
from mien.training.tasks.lightfield.recipes import FIELD_RECIPES, FieldRecipe

TITLES = {"focus": "all-in-focus branch", "depth": "depth branch", "views": "views branch"}


class FieldTask(Task[FieldRecipe]):
    recipe_type, named_recipes, stage = FieldRecipe, FIELD_RECIPES, "reader"

    @property
    def data_modality(self) -> str:
        return DEFAULT if self.recipe.flat else self.recipe.modality

    def pool(self, samples: list[Sample], context: Context) -> Stacks:
        if in_memory(samples) and not self.recipe.flat:
            raise UsageError("this recipe needs light fields; plain faces are for lightfield-pretrain")
        return Stacks(samples, self.classes, self.recipe, context)

    def build(self, *, pretrained: bool) -> FieldNet:
        return FieldNet(self.recipe.net, len(self.classes), pretrained=pretrained)

    def measure(self, net: Any, batch: Any) -> dict[str, Tensor]:
        """The loss is on the fused answer and on each branch's."""
        fused, own = net.fused_and_own(batch[0])
        figures = loss_and_accuracy(fused, *batch[1:])
        if len(own) == 1 and net.classifier is None:
            return figures
        branches = {part: loss_and_accuracy(logits, *batch[1:]) for part, logits in own.items()}
        loss = figures["loss"] + sum(each["loss"] for each in branches.values())
        return figures | {"loss": loss} | {f"{part}_accuracy": each["accuracy"] for part, each in branches.items()}

    def use_without_model(self, run: Run) -> str | None:
        if self.data_modality != self.recipe.modality:
            return f"See {run.metrics_file}; start a light-field model from it with --init {run.folder}."
        return None

    def joined(self, other: Task) -> Task:
        """Runs of different parts become one model, which fuses the decisions of their frozen branches."""
        if not isinstance(other, FieldTask):
            return super().joined(other)
        one, two = self.recipe, other.recipe
        kept = {(each.side, each.margin, each.net.backbone, each.net.width, each.net.level) for each in (one, two)}
        if len(kept) > 1 or one.net.level != "decision" or set(one.net.parts) & set(two.net.parts):
            raise UsageError("to join light-field runs, they must have different parts and the same network otherwise")
        return FieldTask(replace(one, net=replace(one.net, parts=one.net.parts + two.net.parts)), self.classes)

    def card(self, training: Training, samples: Sequence[Sample]) -> ReaderCard:
        recipe = self.recipe
        return ReaderCard(training=training, side=recipe.side, margin=recipe.margin, parts=recipe.net.parts)

    def graph_input(self) -> tuple[list[tuple[int, ...]], dict[int, Dim]]:
        side, planes = self.recipe.side, sum(PLANES[part] for part in self.recipe.net.parts)
        return [(faces, planes, side, side * 3 // 4, 3) for faces in (3, 1)], {0: Dim("faces")}

    def explain(self, net: Any, question: Question) -> list[Heat]:
        stacks, parts = question.reader_input(), self.recipe.net.parts
        maps = grad_cam([each.backbone for each in net.branches.values()], lambda: question.log_odds(net(stacks)[0]))
        planes = stacks[0].split([PLANES[part] for part in parts])
        return [
            Heat.over(TITLES[part], own[len(own) // 4].numpy(), each.sum(axis=0))
            for part, own, each in zip(parts, planes, maps, strict=True)
        ]

    def view_offsets(self, scene: Any) -> np.ndarray:
        return diagonal_offsets(scene.usable)
