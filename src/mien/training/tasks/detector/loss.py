"""YOLOX's SimOTA assignment and losses, with landmarks, soft or missing labels, and regions to ignore.

A whole batch goes at once, in shapes that do not depend on the network's answers, so a GPU is never waited for.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mien.nets.dbmda.head import Cells
from mien.training.engine.processes import mean_over_processes
from mien.training.tasks.detector.labels import Labels

CENTRE_RADIUS = 1.5  # in strides
BEST_IOUS = 10
# Plain SimOTA lets all levels compete for a face, so objectness comes to mean "this cell wins" as much as "this is a
# face". Banded, a level serves only faces of so many strides, and a losing cell with a good box is not punished.
BAND = (2.25, 5.5)
GOOD_BOX_IOU = 0.65
LANDMARK_SIZE = 40  # pixels; on a smaller face landmarks are mostly guesses, and count less


class Truth(NamedTuple):
    """The `Labels` of a batch's pictures, joined."""

    boxes: Tensor
    answers: Tensor
    landmarks: Tensor
    ignored: Tensor
    pictures: Tensor  # (N,) which one each face is in
    ignored_pictures: Tensor  # (M,)

    @staticmethod
    def of(pictures: Sequence[Labels]) -> Truth:
        counts = np.array([(len(each.boxes), len(each.ignored)) for each in pictures])
        return Truth(
            *(torch.from_numpy(part).float() for part in Labels.joined(pictures)),
            *(torch.from_numpy(np.arange(len(pictures)).repeat(each)) for each in counts.T),
        )


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Of boxes in shapes that broadcast."""
    sides = torch.minimum(first[..., 2:], second[..., 2:]) - torch.maximum(first[..., :2], second[..., :2])
    common = _area(sides.clamp(min=0))
    return common / (_area(first[..., 2:] - first[..., :2]) + _area(second[..., 2:] - second[..., :2]) - common + 1e-9)


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def _sizes(boxes: Tensor) -> Tensor:
    return _area(boxes[:, 2:] - boxes[:, :2]).sqrt()


def _in_any(cells: Cells, marks: Tensor, pictures: Tensor) -> Tensor:
    """(B, A) the cells of each picture that any of its (N, A) rows marks."""
    return cells.objectness.new_zeros(cells.objectness.shape).index_add_(0, pictures, marks.float()) > 0


@torch.no_grad()
def assign(cells: Cells, truth: Truth, *, banded: bool) -> tuple[Tensor, Tensor, Tensor]:
    """SimOTA: each face's (N, 10) cheapest cells, which of those are to predict it, and the (B, A) cells to spare."""
    strides, pictures = cells.grid[:, 2], truth.pictures
    centres = (truth.boxes[:, :2] + truth.boxes[:, 2:]) / 2
    near = (centres[:, None] - cells.grid[:, :2]).abs().amax(dim=2) < CENTRE_RADIUS * strides
    if banded:
        spans = _sizes(truth.boxes)[:, None] / strides
        near &= ((spans >= BAND[0]) | (strides == strides.min())) & ((spans <= BAND[1]) | (strides == strides.max()))
    overlaps = iou(truth.boxes[:, None], cells.boxes[pictures]) * _in_any(cells, near, pictures)[pictures]

    objectness = cells.objectness.sigmoid()
    joint = (cells.classes.sigmoid() * objectness[..., None]).sqrt().clamp(1e-7, 1 - 1e-7)
    all_absent = -(-joint).log1p().sum(dim=2)
    labelled_cost = all_absent[pictures] - (joint.logit()[pictures] * truth.answers[:, None]).sum(dim=2)
    cost = torch.where(truth.answers.any(dim=1)[:, None], labelled_cost, -(objectness + 1e-14).log()[pictures] / 2)
    cost = (cost - 3 * (overlaps + 1e-8).log()).masked_fill(~near, torch.inf)

    wanted = overlaps.topk(BEST_IOUS, dim=1).values.sum(dim=1, keepdim=True).floor().clamp(min=1)
    claims, chosen = cost.topk(BEST_IOUS, dim=1, largest=False)
    wins = claims.isfinite() & (torch.arange(BEST_IOUS, device=cost.device) < wanted)
    # A contested cell goes to the lowest claim, and among equals to the first face.
    places = pictures[:, None] * len(strides) + chosen
    for rank in (claims, torch.arange(len(claims), device=cost.device).float()[:, None]):
        bids = torch.where(wins, rank, torch.inf)
        lowest = bids.new_full((objectness.numel(),), torch.inf)
        wins &= bids == lowest.scatter_reduce_(0, places.flatten(), bids.flatten(), "amin")[places]
    return chosen, wins, _in_any(cells, (overlaps > GOOD_BOX_IOU) & banded, pictures)


def detection_losses(cells: Cells, truth: Truth, *, banded: bool = False) -> dict[str, Tensor]:
    """Each loss summed over the batch and divided by the number of positive cells."""
    chosen, wins, spared = assign(cells, truth, banded=banded)
    places, weights = (truth.pictures[:, None] * len(cells.grid) + chosen).flatten(), wins.float()
    is_face = weights.new_zeros(spared.numel()).index_add_(0, places, weights.flatten()).view_as(spared)
    ignored = _in_any(cells, _touching(cells.grid, truth.ignored), truth.ignored_pictures)
    counts = (is_face.bool() | ~(spared | ignored)).float()

    def at_chosen(values: Tensor) -> Tensor:
        return values.flatten(0, 1).index_select(0, places).unflatten(0, chosen.shape)

    overlaps = iou(at_chosen(cells.boxes), truth.boxes[:, None])
    class_targets = truth.answers[:, None] * overlaps.detach()[..., None]
    class_weights = (weights * truth.answers.any(dim=1)[:, None])[..., None]
    landmarks, units = truth.landmarks[:, None], _sizes(truth.boxes).clamp(min=LANDMARK_SIZE)[:, None]
    landmark_errors = ((at_chosen(cells.landmarks) - landmarks.nan_to_num()).abs() * landmarks.isfinite()).sum((2, 3))
    cross_entropy = functional.binary_cross_entropy_with_logits
    sums = {
        "box": 5 * ((1 - overlaps.square()) * weights).sum(),
        "objectness": cross_entropy(cells.objectness, is_face, counts, reduction="sum"),
        "class": cross_entropy(at_chosen(cells.classes), class_targets, class_weights, reduction="sum"),
        "landmarks": (landmark_errors / units * weights).sum(),
    }
    positives = mean_over_processes(weights.sum()).clamp(min=1)
    return {name: total / positives for name, total in sums.items()}


def _touching(grid: Tensor, regions: Tensor) -> Tensor:
    """(M, A) the cells that touch each region."""
    centres, reach = grid[:, :2], grid[:, 2:] / 2
    return ((centres + reach > regions[:, None, :2]) & (centres - reach < regions[:, None, 2:])).all(dim=2)
