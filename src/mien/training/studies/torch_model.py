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


@dataclass(frozen=True)
class TorchModel(Model):
    """It knows only the pictures that it was made for. Those go through the network ahead of time, in batches."""

    outputs: dict[bytes, dict[str, np.ndarray]] = field(default_factory=dict, repr=False)

    @staticmethod
    @torch.no_grad()
    def of(card: Card, net: nn.Module, images: Iterable[np.ndarray], device: str) -> TorchModel:
        assert card.detector
        levels = (level for image in images for level in pyramid(card.detector, image, None))
        inputs = sorted((pad_to_multiple(level, COARSEST_STRIDE) for level in levels), key=np.shape)
        net, outputs = net.eval().to(device), {}
        for _, alike in groupby(inputs, np.shape):
            for batch in batched(alike, BATCH, strict=False):
                named = outputs_of(net(torch.from_numpy(np.stack(batch)).to(device)))
                arrays = {name: values.cpu().numpy() for name, values in named.items()}
                for index, pixels in enumerate(batch):
                    outputs[_digest(pixels)] = {name: values[index] for name, values in arrays.items()}
        return TorchModel(card, {}, {}, outputs=outputs)

    def graph(self, stage: str, threads: int, device: str) -> Any:
        return lambda pixels: self.outputs[_digest(pixels[0])]


def _digest(pixels: np.ndarray) -> bytes:
    return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).digest()
