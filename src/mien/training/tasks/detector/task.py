"""The detector's network, loss, card and graph."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from torch import Tensor
from torch.export import Dim
from torch.utils.data import default_collate

from mien.datasets.samples import Sample
from mien.errors import ModelError, UsageError
from mien.inference.card import DetectorCard, Training
from mien.inference.model import load_model
from mien.nets.dbmda.darknet import Darknet
from mien.nets.dbmda.gates import GraphChannelAttention
from mien.nets.dbmda.head import Cells
from mien.nets.dbmda.net import DetectorNet
from mien.nets.dbmda.shape import DARKNET
from mien.training.engine.grad_cam import Heat, Question
from mien.training.engine.task import Context, StageLoader, Task, TrainedStage
from mien.training.engine.weights import read_checkpoint, unpack_into
from mien.training.tasks.detector.heat import heat_of
from mien.training.tasks.detector.labels import Labels
from mien.training.tasks.detector.loss import Truth, detection_losses
from mien.training.tasks.detector.mining import mine, model_to_mine
from mien.training.tasks.detector.pasting import is_pasted, without_faces_of
from mien.training.tasks.detector.recipes import RECIPES, DetectorRecipe, PastingRecipe
from mien.training.tasks.detector.samples import LARGEST_FACE_SHARE, Scenes

_BACKBONES = {"detector": "backbone.", "reader": "backbone.trunk."}  # where each stage's weights hold it


class PastingTask[R: PastingRecipe](Task[R]):
    """It learns from whole photos, and from crops of faces that it pastes into them."""

    held_out: Sequence[Sample] = ()

    def prepare(self, samples: list[Sample], context: Context) -> list[Sample]:
        is_crop = is_pasted if self.recipe.pasted else lambda sample: False
        photos = super().prepare([each for each in samples if not is_crop(each)], context)
        if not context.is_training:
            self.held_out = photos
        return [*self.mined(photos, context), *filter(is_crop, samples)]

    @abstractmethod
    def mined(self, photos: list[Sample], context: Context) -> list[Sample]:
        """With what the --init model adds to them."""

    def pooled(self, samples: list[Sample], context: Context) -> list[Sample]:
        return without_faces_of(self.held_out, samples) if context.is_training else samples


class DetectorTask(PastingTask[DetectorRecipe]):
    recipe_type, named_recipes, stage, reframes = DetectorRecipe, RECIPES, "detector", False

    @property
    def learns_classes(self) -> bool:
        return bool(self.recipe.class_weight)

    @property
    def _source(self) -> str | None:
        """The model that the backbone comes from."""
        return self.recipe.backbone_weights if self.recipe.net.backbone != DARKNET else None

    def load_sources(self, load: StageLoader, *, has_init: bool) -> Sequence[TrainedStage]:
        path, is_used = self._source, self.recipe.pretrained and not has_init
        return [load(path, [self.recipe.backbone_stage])] if path and is_used else []

    def mined(self, photos: list[Sample], context: Context) -> list[Sample]:
        if self.recipe.mine and context.is_training:
            model = load_model(self._source) if self._source and not context.init else context.init
            return mine(photos, model_to_mine(model), context.track)
        return photos

    def pool(self, samples: list[Sample], context: Context) -> Scenes:
        return Scenes(self.pooled(samples, context), self.classes, self.recipe)

    def build(self, *, pretrained: bool) -> DetectorNet:
        path = self.recipe.backbone_weights
        net = DetectorNet(self.recipe.net, len(self.classes) or 1, pretrained=pretrained and not path)
        net.takes_other_necks, net.backbone_share = self.recipe.new_neck, self.recipe.backbone_share
        net.backbone.requires_grad_(self.recipe.backbone_share != 0)
        if pretrained and path and not isinstance(net.backbone, Darknet):
            stage = self.recipe.backbone_stage
            within = "grey.backbone." if self.recipe.net.grey and stage == "reader" else _BACKBONES[stage]
            unpack_into(net.backbone, load_model(path).weights.get(stage, b""), within=within)
        elif pretrained and isinstance(net.backbone, Darknet):
            if not path:
                raise UsageError(
                    "CSPDarknet starts from YOLOX-s: --set backbone_weights=yolox_s.pth, or pretrained=false"
                )
            try:
                net.backbone.load_yolox(read_checkpoint(Path(path))["model"])
            except (KeyError, RuntimeError) as error:
                raise ModelError(f"{path} is not a checkpoint of YOLOX-s") from error
        return net

    @staticmethod
    def collate(items: list[tuple[np.ndarray, Labels]]) -> tuple[Tensor, Truth]:
        return default_collate([scene for scene, _ in items]), Truth.of([labels for _, labels in items])

    def measure(self, net: Any, batch: Any) -> dict[str, Tensor]:
        scenes, truth = batch
        parts = detection_losses(net(scenes), truth, banded=self.recipe.banded)
        extra = self.recipe.class_weight * parts["class"] + self.recipe.landmark_weight * parts["landmarks"]
        if weight := self.recipe.adjacency_weight:
            extra = extra + weight * sum(
                each.penalty() for each in net.modules() if isinstance(each, GraphChannelAttention)
            )
        return {"loss": parts["box"] + parts["objectness"] + extra, **parts}

    def public_recipe(self) -> DetectorRecipe:
        path = self.recipe.backbone_weights
        return replace(self.recipe, backbone_weights=path and Path(path).name)

    def card(self, training: Training, samples: Sequence[Sample]) -> DetectorCard:
        recipe, card = self.recipe, DetectorCard(training=training, landmarks=has_landmarks(samples))
        if recipe.view == "photos":
            return replace(card, fixed_side=recipe.side, largest_face=recipe.side)
        largest_face = round(0.85 * LARGEST_FACE_SHARE * recipe.side)
        return replace(
            card, largest_face=largest_face, native_side=recipe.native_side, size_penalty=recipe.size_penalty
        )

    def graph_input(self) -> tuple[list[tuple[int, ...]], dict[int, Dim]]:
        axes = {1: 32 * Dim("rows", min=1, max=4096), 2: 32 * Dim("columns", min=1, max=4096)}
        return [(1, 352, 544, 3), (1, 32, 32, 3), (1, 96, 288, 3)], axes

    def graph_outputs(self, net: Any, pixels: Tensor) -> dict[str, Tensor]:
        """One picture in, a column for each cell out."""
        return {name: values[0] for name, values in outputs_of(net(pixels)).items()}

    def int8_outputs(self) -> tuple[str, ...]:
        return () if self.recipe.net.backbone == DARKNET else ("scores",)

    def explain(self, net: Any, question: Question) -> list[Heat]:
        return [heat_of(net, question)]


def outputs_of(cells: Cells) -> dict[str, Tensor]:
    return {
        "boxes": cells.boxes.mT,
        "scores": cells.objectness.sigmoid(),
        "landmarks": cells.landmarks.flatten(2).mT,
        "logits": cells.classes.mT,
    }


def has_landmarks(samples: Sequence[Sample]) -> bool:
    return any(np.isfinite(sample.landmarks).any() for sample in samples)
