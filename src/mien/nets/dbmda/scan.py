"""The selective scan and the visual state-space (VSS) unit built on it."""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# Export writes this node for `recur` and then swaps it for ONNX's Scan, which takes any length.
RECURRENCE_NODE = "mien::Recurrence"
DIRECTIONS = 4


def recur(decay: Tensor, drive: Tensor) -> Tensor:
    """h[t] = decay[t] * h[t - 1] + drive[t] along the first axis, from zero."""
    if torch.onnx.is_in_onnx_export():
        inputs = (torch.zeros_like(drive[0]), decay, drive)
        return torch.onnx.ops.symbolic(RECURRENCE_NODE, inputs, dtype=drive.dtype, shape=drive.shape, version=1)
    return _Recurrence.apply(decay, drive)


class _Recurrence(torch.autograd.Function):
    """Its gradient is the same recurrence run backwards: one call for each step, where autograd would make four."""

    @staticmethod
    def forward(context: Any, decay: Tensor, drive: Tensor) -> Tensor:
        states = drive.clone()
        for (before, state), factor in zip(pairwise(states.unbind()), decay.unbind()[1:], strict=True):
            state.addcmul_(factor, before)
        context.save_for_backward(decay, states)
        return states

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        decay, states = context.saved_tensors
        of_drive, of_decay = torch.empty_like(states).copy_(gradient), torch.zeros_like(states)
        for (after, own), factor in zip(pairwise(of_drive.unbind()[::-1]), decay.unbind()[:0:-1], strict=True):
            own.addcmul_(factor, after)
        torch.mul(of_drive[1:], states[:-1], out=of_decay[1:])
        return of_decay, of_drive


def softplus(values: Tensor) -> Tensor:
    """Spelled out for ONNX Runtime, whose own is many times slower.

    Its logarithm is slow too, and its last bit depends on the number of threads, which a later int8 stage would
    magnify. So the graph sums the series of log(1 + u) = 2 atanh(u / (2 + u)), which is off by 1e-5 at most.
    """
    return softplus_by_series(values) if torch.onnx.is_in_onnx_export() else functional.softplus(values)


def softplus_by_series(values: Tensor) -> Tensor:
    ratio = (2 * values.abs().clamp(max=40).exp() + 1).reciprocal()
    square = ratio * ratio
    return values.relu() + ratio * (2 + square * (2 / 3 + square * (2 / 5 + square * 0.313)))


def chunked_scan(log_decay: Tensor, drive: Tensor) -> Tensor:
    """The recurrence along a sequence laid out as (steps in a chunk, chunks, ...), in steps + chunks turns.

    Only products of decays appear, never their inverses, so nothing overflows.
    """
    within = recur(log_decay.exp(), drive)
    products = log_decay.cumsum(dim=0).exp()
    ends = recur(products[-1], within[-1])
    carried = torch.cat([torch.zeros_like(ends[:1]), ends])[:-1]
    return within + products * carried


class SelectiveScan(nn.Module):
    """Scans (B, H, W, E) along rows and columns, both ways, and sums the four results."""

    def __init__(self, width: int, rank: int, states: int) -> None:
        super().__init__()
        self.parts = [rank, states, states]
        self.project = nn.Parameter(torch.empty(DIRECTIONS, width, sum(self.parts)).uniform_(-1, 1) / width**0.5)
        self.step_project = nn.Parameter(torch.empty(DIRECTIONS, rank, width).uniform_(-1, 1) / rank**0.5)
        step = torch.empty(DIRECTIONS, 1, width).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.step_bias = nn.Parameter(step.expm1().log())
        self.log_rate = nn.Parameter(torch.arange(1.0, states + 1).log().repeat(DIRECTIONS, 1, width, 1))
        self.skip = nn.Parameter(torch.ones(DIRECTIONS, 1, width))

    def forward(self, features: Tensor) -> Tensor:
        batch, height, width, channels = features.shape
        forwards = torch.stack([features.flatten(1, 2), features.transpose(1, 2).flatten(1, 2)], dim=1)
        sequences = torch.cat([forwards, forwards.flip(2)], dim=1)  # (B, 4, L, E)
        step, entry, readout = (sequences @ self.project).float().split(self.parts, dim=-1)
        step = softplus((step @ self.step_project).float() + self.step_bias)
        log_decay = step[..., None] * -self.log_rate.exp()
        drive = (step * sequences)[..., None] * entry[..., None, :]

        def in_chunks(values: Tensor) -> Tensor:
            return values.reshape(batch * DIRECTIONS, height, width, -1).permute(2, 1, 0, 3)

        states = chunked_scan(in_chunks(log_decay), in_chunks(drive)).permute(2, 1, 0, 3).reshape(drive.shape)
        scanned = (states * readout[..., None, :]).sum(dim=-1) + self.skip * sequences
        rows, columns = (scanned[:, :2] + scanned[:, 2:].flip(2)).unbind(1)
        return rows.reshape(features.shape) + columns.reshape(batch, width, height, channels).transpose(1, 2)


class StateSpace(nn.Module):
    """The VSS unit, on (B, C, H, W)."""

    def __init__(self, width: int, states: int, expansion: int) -> None:
        super().__init__()
        inner = width * expansion
        self.norm, self.enter = nn.LayerNorm(width), nn.Linear(width, 2 * inner)
        self.local = nn.Conv2d(inner, inner, 3, padding=1, groups=inner)
        self.scan = SelectiveScan(inner, math.ceil(width / 16), states)
        self.scan_norm, self.leave = nn.LayerNorm(inner), nn.Linear(inner, width)

    def forward(self, features: Tensor) -> Tensor:
        signal, gate = self.enter(self.norm(features.permute(0, 2, 3, 1))).chunk(2, dim=-1)
        signal = functional.silu(self.local(signal.permute(0, 3, 1, 2))).permute(0, 2, 3, 1)
        mixed = self.scan_norm(self.scan(signal)) * functional.silu(gate)
        return features + self.leave(mixed).permute(0, 3, 1, 2)
