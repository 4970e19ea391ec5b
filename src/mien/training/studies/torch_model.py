"""A detector that runs on torch, for a run that is to be scored but not exported."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import batched, groupby
from typing import Any

import numpy as np
import torch
from torch import nn

from mien.imaging.resample import pad_to_multiple
from mien.inference.card import Card
from mien.inference.detector import COARSEST_STRIDE, pyramid
from mien.inference.model import Model
from mien.training.tasks.detector.task import outputs_of

BATCH = 64


class BatchedGraph:
    """It answers as a detector's graph does. Pictures that it is told of ahead go through the network in batches."""

    def __init__(self, net: nn.Module, device: str) -> None:
        self.net, self.device, self.outputs = net.eval().to(device), device, dict[bytes, dict[str, np.ndarray]]()

    def __call__(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        if (key := _digest(pixels[0])) not in self.outputs:
            self.expect(pixels)
        return self.outputs[key]

    @torch.no_grad()
    def expect(self, pictures: Iterable[np.ndarray]) -> None:
        for _, alike in groupby(sorted(pictures, key=np.shape), np.shape):
            for batch in batched(alike, BATCH, strict=False):
                named = outputs_of(self.net(torch.from_numpy(np.stack(batch)).to(self.device)))
                arrays = {name: values.cpu().numpy() for name, values in named.items()}
                for index, pixels in enumerate(batch):
                    self.outputs[_digest(pixels)] = {name: values[index] for name, values in arrays.items()}


@dataclass(frozen=True)
class TorchModel(Model):
    detector: BatchedGraph | None = field(default=None, repr=False)

    @staticmethod
    def of(card: Card, net: nn.Module, images: Iterable[np.ndarray], device: str) -> TorchModel:
        """`images` are those that it will be asked about."""
        assert card.detector
        levels = (level for image in images for level in pyramid(card.detector, image, None))
        (graph := BatchedGraph(net, device)).expect(pad_to_multiple(level, COARSEST_STRIDE) for level in levels)
        return TorchModel(card, {}, {}, detector=graph)

    def graph(self, stage: str, threads: int, device: str) -> Any:
        return self.detector


def _digest(pixels: np.ndarray) -> bytes:
    return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).digest()
