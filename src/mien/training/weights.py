"""Weights in and out of files, without running pickled code."""

import pickle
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


def pack(weights: dict[str, Tensor]) -> bytes:
    """Safetensors, with matrices in fp16. Vectors keep fp32, since a running variance can pass fp16's range."""
    return safetensors.torch.save(
        {name: (value.half() if value.ndim > 1 else value).contiguous() for name, value in weights.items()}
    )


def unpack_into(net: nn.Module, packed: bytes, *, with_classes: bool = True) -> None:
    """Without classes, the layers that name them stay as they are in `net`."""
    fresh = {name: value for name, value in net.state_dict().items() if not with_classes and "class" in name}
    try:
        net.load_state_dict(safetensors.torch.load(packed) | fresh)
    except (RuntimeError, safetensors.SafetensorError) as error:
        raise ModelError("these weights are for another network than the recipe's") from error
