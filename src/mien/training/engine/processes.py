"""Making several processes, each with a slice of a batch, compute what one would with all of it."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, distributed
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class Hardware(NamedTuple):
    device: str = "cpu"
    workers: int = 0  # processes that prepare samples, for each device
    devices: int = 1  # GPUs or CPU processes, on each machine
    machines: int = 1


def mean_over_processes(count: Tensor) -> Tensor:
    """In a training step; elsewhere, processes may be at different batches."""
    if not (torch.is_grad_enabled() and distributed.is_available() and distributed.is_initialized()):
        return count
    distributed.all_reduce(total := count.clone())
    return total / distributed.get_world_size()


class WholeBatch(TorchFunctionMode):
    """Batch norm takes its statistics from all processes, and each gets its own slice of the same random draws.

    torch's SyncBatchNorm does the first on GPUs only, and not for timm's layers.
    """

    def __torch_function__(
        self, function: Callable[..., Any], types: Iterable[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is functional.batch_norm and kwargs["training"]:
            return _batch_norm(*args, **kwargs)
        if function is functional.dropout and kwargs["training"]:
            ones = torch.ones(distributed.get_world_size() * len(args[0]), *args[0].shape[1:], device=args[0].device)
            return args[0] * _own_slice(functional.dropout(ones, kwargs["p"])).to(args[0].dtype)
        if function in (torch.rand, torch.randn):
            return _own_slice(function(distributed.get_world_size() * args[0], *args[1:], **kwargs))
        return function(*args, **kwargs)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        distributed.all_reduce(total := values.clone())
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _Sum.forward(context, gradient.contiguous())


def _own_slice(values: Tensor) -> Tensor:
    return values.chunk(distributed.get_world_size())[distributed.get_rank()]


def _batch_norm(
    values: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    *,
    weight: Tensor,
    bias: Tensor,
    momentum: float,
    eps: float,
    training: bool,
) -> Tensor:
    processes, axes = distributed.get_world_size(), (0, *range(2, values.ndim))
    variance, mean = (each.double() for each in torch.var_mean(values.float(), axes, correction=0))
    mean, square = _Sum.apply(torch.stack([mean, variance + mean**2])) / processes
    mean, variance, count = mean.float(), (square - mean**2).float(), processes * values.numel() // len(mean)
    running_mean.lerp_(mean.detach(), momentum)
    running_var.lerp_(variance.detach() * count / (count - 1), momentum)
    shape = (-1, *[1] * (values.ndim - 2))
    scale = weight * torch.rsqrt(variance + eps)
    return ((values - mean.view(shape)) * scale.view(shape) + bias.view(shape)).to(values.dtype)
