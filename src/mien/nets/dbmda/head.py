"""The decoupled head: for each cell a box, an objectness, five landmarks and the classes."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mien.nets.dbmda.shape import DetectorShape
from mien.nets.layers import Conv

PRIOR_LOGIT = -math.log(99)  # a probability of 0.01
# A typical face's landmarks, from its box's centre, in widths and heights of the box.
MEAN_LANDMARKS = (-0.2, -0.12, 0.2, -0.12, 0.0, 0.08, -0.17, 0.24, 0.17, 0.24)


class Cells(NamedTuple):
    """Predictions for all A cells of all levels, in input pixels."""

    boxes: Tensor  # (B, A, 4) x1, y1, x2, y2
    objectness: Tensor  # (B, A) logits
    landmarks: Tensor  # (B, A, 5, 2)
    classes: Tensor  # (B, A, K) logits
    grid: Tensor  # (A, 3) centre x, centre y, stride


class LevelHead(nn.Module):
    def __init__(self, inputs: int, classes: int, shape: DetectorShape) -> None:
        super().__init__()
        width = shape.head_width

        def tower(biases: list[float]) -> nn.Sequential:
            output = nn.Conv2d(width, len(biases), 1)
            nn.init.normal_(output.weight, std=0.01)
            output.bias = nn.Parameter(torch.tensor(biases))
            return nn.Sequential(*(Conv(width, width, 3, light=shape.light) for _ in range(shape.head_depth)), output)

        self.stem = Conv(inputs, width, light=shape.light)
        self.box_tower = tower([0.5, 0.5, 0.6, 0.8, PRIOR_LOGIT, *MEAN_LANDMARKS])
        self.class_tower = tower([math.log(shape.class_prior / (1 - shape.class_prior))] * classes)

    def forward(self, features: Tensor) -> Tensor:
        """(B, 15 + K, H * W) raw outputs."""
        features = self.stem(features)
        return torch.cat([self.box_tower(features), self.class_tower(features)], dim=1).flatten(2)


def cell_grid(features: Tensor, stride: int) -> Tensor:
    """(3, H * W) centres and strides. Running sums export to far fewer nodes than a meshgrid does."""
    steps = features.new_full((1, *features.shape[2:]), stride, dtype=torch.float32)
    return torch.cat([steps.cumsum(2) - stride / 2, steps.cumsum(1) - stride / 2, steps]).flatten(1)


def decode(raw: Tensor, grid: Tensor) -> Cells:
    """From (B, 15 + K, A) raw outputs and a (3, A) grid. Cells are the last axis, where arithmetic is fastest."""
    offsets, log_sides, objectness, marks, classes = raw.float().split([2, 2, 1, 10, raw.shape[1] - 15], dim=1)
    centres = grid[:2] + (offsets - 0.5) * grid[2]
    sides = log_sides.clamp(max=8).exp() * grid[2]
    landmarks = centres.detach()[:, None] + marks.unflatten(1, (5, 2)) * sides.detach()[:, None]
    boxes = torch.cat([centres - sides / 2, centres + sides / 2], dim=1)
    return Cells(boxes.mT, objectness[:, 0], landmarks.permute(0, 3, 1, 2), classes.mT, grid.T)
