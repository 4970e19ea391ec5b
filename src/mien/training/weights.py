"""Weights in and out of files, without running pickled code."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from mien.errors import ModelError


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise ModelError(f"{path} is missing, damaged, or holds more than weights") from error


def trained_weights(checkpoint: Path) -> dict[str, Tensor]:
    return {key.removeprefix("net."): value for key, value in read_checkpoint(checkpoint)["state_dict"].items()}


def pack(weights: dict[str, Tensor]) -> bytes:
    """Safetensors, with matrices in fp16. Vectors keep fp32, since a running variance can pass fp16's range."""
    return safetensors.torch.save(
        {name: (value.half() if value.ndim > 1 else value).contiguous() for name, value in weights.items()}
    )


def unpack_into(
    net: nn.Module, packed: bytes, *, stored_classes: Sequence[str] = (), classes: Sequence[str] = ()
) -> None:
    """Where classes differ, a reader keeps what it knows of those in common; other class layers stay as in `net`."""
    try:
        weights = safetensors.torch.load(packed)
        for name, fresh in net.state_dict().items():
            if stored_classes != classes and "class" in name:
                if name.startswith("classifier"):
                    for row, label in enumerate(classes):
                        fresh[row] = (
                            weights[name][stored_classes.index(label)] if label in stored_classes else fresh[row]
                        )
                weights[name] = fresh
        net.load_state_dict(weights)
    except (RuntimeError, KeyError, safetensors.SafetensorError) as error:
        raise ModelError("these weights are for another network than the recipe's") from error
