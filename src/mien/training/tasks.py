"""What differs between the stages in training: the network, its samples and its loss."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from mien.datasets.samples import Samples
from mien.errors import InputError, ModelError, UsageError
from mien.nets.dbmda.darknet import Darknet
from mien.nets.dbmda.net import DetectorNet
from mien.nets.reader import ReaderNet
from mien.nets.thermal import ThermalNet
from mien.training.crops import Crops
from mien.training.detection_loss import Truth, detection_losses
from mien.training.frames import Frames
from mien.training.gan import GanTask
from mien.training.recipes import DetectorRecipe, FrameRecipe, GanRecipe, ReaderRecipe, Recipe
from mien.training.scenes import Scenes
from mien.training.weights import read_checkpoint


class Pool(Protocol):
    """Samples, as they are by index or varied by `draw`."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> Any: ...
    def draw(self, random: np.random.Generator, place: float) -> Any: ...


class DetectorTask:
    def __init__(self, recipe: DetectorRecipe, classes: Sequence[str]) -> None:
        self.recipe, self.classes = recipe, classes

    def build(self, *, pretrained: bool) -> DetectorNet:
        net = DetectorNet(self.recipe.net, len(self.classes) or 1, pretrained=pretrained)
        if pretrained and isinstance(net.backbone, Darknet):
            if not (path := self.recipe.backbone_weights):
                raise UsageError(
                    "CSPDarknet starts from YOLOX-s: --set backbone_weights=yolox_s.pth, or pretrained=false"
                )
            try:
                net.backbone.load_yolox(read_checkpoint(Path(path))["model"])
            except (KeyError, RuntimeError) as error:
                raise ModelError(f"{path} is not a checkpoint of YOLOX-s") from error
        return net

    def pool(self, samples: Samples) -> Pool:
        if samples.faces:
            raise UsageError("FER+ has no boxes; train a detector on COCO files")
        if not any(len(photo.boxes) for photo in samples.photos):
            raise InputError("the detector needs faces with boxes, in both the training and the validation data")
        return Scenes(samples.photos, self.classes, self.recipe)

    @staticmethod
    def collate(items: list[tuple[Tensor, Truth]]) -> tuple[Tensor, list[Truth]]:
        return torch.stack([scene for scene, _ in items]), [truth for _, truth in items]

    def measure(self, net: nn.Module, batch: Any) -> dict[str, Tensor]:
        scenes, truths = batch
        parts = detection_losses(net(scenes), truths, banded=self.recipe.banded)
        extra = self.recipe.class_weight * parts["class"] + self.recipe.landmark_weight * parts["landmarks"]
        return {"loss": parts["box"] + parts["objectness"] + extra, **parts}


class ReaderTask:
    collate = staticmethod(torch.utils.data.default_collate)

    def __init__(self, recipe: ReaderRecipe | FrameRecipe, classes: Sequence[str]) -> None:
        self.recipe, self.classes = recipe, classes

    def build(self, *, pretrained: bool) -> nn.Module:
        if isinstance(self.recipe, FrameRecipe):
            return ThermalNet(self.recipe.net, len(self.classes), pretrained=pretrained)
        return ReaderNet(self.recipe.net, len(self.classes), pretrained=pretrained)

    def pool(self, samples: Samples) -> Pool:
        if isinstance(recipe := self.recipe, FrameRecipe):
            return Frames(samples, self.classes, recipe.side, filters=recipe.filters, jitter=recipe.jitter)
        return Crops(samples, self.classes, recipe)

    def measure(self, net: nn.Module, batch: Any) -> dict[str, Tensor]:
        crops, targets, noise = batch
        logits = net(crops).float()
        right = logits.argmax(dim=1) == targets.argmax(dim=1)
        return {"loss": noisy_cross_entropy(logits, targets, noise.float()), "accuracy": right.float().mean()}


def noisy_cross_entropy(logits: Tensor, targets: Tensor, noise: Tensor) -> Tensor:
    """Cross-entropy with labels that, with the chance `noise`, were drawn at random.

    A label that the network firmly disbelieves then costs little, and does not teach it to doubt.
    """
    noise = noise[:, None]
    likelihood = (1 - noise) * logits.softmax(dim=1) + noise / logits.shape[1]
    return -(targets * (likelihood + 1e-30).log()).sum(dim=1).mean()


Task = DetectorTask | ReaderTask | GanTask


def task_of(recipe: Recipe, classes: Sequence[str]) -> Task:
    if isinstance(recipe, GanRecipe):
        return GanTask(recipe, classes)
    return DetectorTask(recipe, classes) if isinstance(recipe, DetectorRecipe) else ReaderTask(recipe, classes)
