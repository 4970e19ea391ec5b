"""A model that runs on torch, for a run that is to be scored but not exported."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn

from mien.inference.model import Model
from mien.training.graph import served


@dataclass(frozen=True)
class LiveModel(Model):
    nets: dict[str, nn.Module] = field(default_factory=dict, repr=False)  # by stage

    def graph(self, stage: str, threads: int, device: str) -> Any:
        @torch.no_grad()
        def run(pixels: np.ndarray) -> list[np.ndarray]:
            outputs = served(self.nets[stage])(torch.tensor(pixels))
            return [each.numpy() for each in (outputs if isinstance(outputs, tuple) else [outputs])]

        return run
