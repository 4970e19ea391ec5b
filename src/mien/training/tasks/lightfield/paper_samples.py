"""Training stacks for the light-field paper's models, from light fields or from plain photos."""

import copy
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
import torch

from mien.datasets.samples import Sample
from mien.errors import ModelError
from mien.inference.runtime import Graph
from mien.modalities.inputs import map_samples
from mien.modalities.lightfield.field import LightField
from mien.modalities.lightfield.stacks import PLANES, Part, depth_picture, paper_stack, portrait_crop
from mien.nets.thermal import IMAGENET
from mien.training.engine.disk_arrays import stack_on_disk
from mien.training.engine.task import Context
from mien.training.tasks.lightfield.recipes import FieldRecipe
from mien.training.tasks.reader.samples import Item, labelled_places, require_samples

DEPTH_SIDE = 266  # for a depth model that takes any size; a multiple of Depth Anything's patch


class Stacks:
    def __init__(
        self, samples: Sequence[Sample], classes: Sequence[str], recipe: FieldRecipe, context: Context
    ) -> None:
        self.recipe, self.targets, self.labels = recipe, torch.eye(len(classes)), list[int]()
        self._depth_model = _load_depth_model(recipe.depth_model) if recipe.depth_model else None

        def stacks() -> Any:
            for pairs in map_samples(lambda each: self._cut(each, classes), samples, "Crops", context.track):
                self.labels += [classes.index(label) for _, label in pairs]
                yield from (stack for stack, _ in pairs)

        self.stacks = stack_on_disk(stacks(), context.folder)
        self._depth_model = None
        require_samples(len(self.labels))
        self._rows, self._planes = np.arange(len(self.stacks)), np.arange(self.stacks.shape[1])

    def selected(self, faces: Sequence[int], recipe: FieldRecipe) -> Self:
        """Some of these stacks, for a recipe that takes some of their parts. Depth is too slow to work out again."""
        planes, chosen = self._by_part(self._planes), copy.copy(self)
        chosen.recipe, chosen.labels = recipe, [self.labels[face] for face in faces]
        chosen._rows, chosen._planes = self._rows[faces], np.concatenate([planes[part] for part in recipe.net.parts])
        return chosen

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Item:
        return torch.from_numpy(self._stack(index)), self.targets[self.labels[index]], 0.0

    def draw(self, random: np.random.Generator, place: float) -> Item:
        """With the paper's augmentation, the same for all planes."""
        stack, jitter = self._stack(index := int(place * len(self))), self.recipe.jitter
        (height, width), (turn, zoom, shear) = stack.shape[1:3], random.uniform(-1, 1, 3) * jitter
        middle, flip = np.array([width - 1, height - 1]) / 2, random.choice([-1, 1])
        linear = cv2.getRotationMatrix2D((0, 0), 100 * turn, 1 + zoom)[:, :2] @ [[flip, math.tan(shear)], [0, 1]]
        matrix, gain = np.column_stack([linear, middle - linear @ middle]), 1 + random.uniform(-8, 4) * jitter / 3
        planes = []
        for part, own in self._by_part(stack).items():
            # In a mirror each diagonal of views becomes the other, backwards.
            for plane in own[::flip]:
                moved = cv2.warpAffine(plane, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
                planes.append(moved if part == "depth" else cv2.convertScaleAbs(moved, alpha=gain))
        return torch.from_numpy(np.array(planes)), self.targets[self.labels[index]], 0.0

    def _stack(self, index: int) -> np.ndarray:
        return self.stacks[self._rows[index], self._planes]

    def _by_part(self, planes: np.ndarray) -> dict[Part, np.ndarray]:
        parts = self.recipe.net.parts
        return dict(zip(parts, np.split(planes, np.cumsum([PLANES[part] for part in parts])[:-1]), strict=True))

    def _cut(self, sample: Sample, classes: Sequence[str]) -> list[tuple[np.ndarray, str]]:
        recipe, places = self.recipe, labelled_places(sample, classes)
        if not places:
            return []
        if not recipe.flat:
            field, parts = sample.scene(), recipe.net.parts
            assert isinstance(field, LightField)
            return [
                (paper_stack(field, parts, box, roll, recipe.side, recipe.margin), label) for box, roll, label in places
            ]
        image, pairs = sample.read(), []
        for box, roll, label in places:
            crop = portrait_crop(image, box, roll, recipe.side, recipe.margin)
            planes = [crop if part == "focus" else self._monocular_depth(crop) for part in recipe.net.parts]
            pairs.append((np.array(planes), label))
        return pairs

    def _monocular_depth(self, crop: np.ndarray) -> np.ndarray:
        assert self._depth_model
        height, width = (side if isinstance(side, int) else DEPTH_SIDE for side in self._depth_model.input.shape[2:])
        colours = (cv2.resize(crop, (width, height), interpolation=cv2.INTER_CUBIC) / 255 - IMAGENET[0]) / IMAGENET[1]
        outputs = self._depth_model(colours.transpose(2, 0, 1)[None].astype(np.float32))
        depth = next(iter(outputs.values())).squeeze()  # its name varies with the model
        if depth.ndim != 2:
            raise ModelError(f"the depth model must give one map for a picture, not an array of shape {depth.shape}")
        return depth_picture(cv2.resize(depth.astype(np.float32), crop.shape[1::-1], interpolation=cv2.INTER_AREA))


def _load_depth_model(name: str) -> Graph:
    try:
        graph = Graph(Path(name).read_bytes(), 1, "cpu")
    except OSError as error:
        raise ModelError(f"cannot read the depth model {name}: {error.strerror}") from error
    if len(graph.input.shape) != 4 or graph.input.type != "tensor(float)":
        raise ModelError(f"{name} must take float32 pictures of shape (1, 3, H, W), as Depth Anything's ONNX files do")
    return graph
