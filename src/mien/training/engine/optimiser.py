"""The optimiser and its learning rate."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn

from mien.training.engine.recipe import Recipe
from mien.training.engine.run import History


class Optimiser(torch.optim.AdamW):
    """AdamW, except that groups marked `muon` step along their orthogonalised momentum.

    torch's and timm's Muon orthogonalise in bfloat16, which CPUs without it emulate very slowly.
    """

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            if group["muon"]:
                self._step_orthogonally(group)
            elif penalty := group.get("l2"):
                weights = group["params"]
                torch._foreach_add_([each.grad for each in weights], [each.detach() for each in weights], alpha=penalty)
        super().step()
        return loss

    @torch.no_grad()
    def _step_orthogonally(self, group: dict[str, Any]) -> None:
        beta, weights = group["betas"][0], [each for each in group["params"] if each.grad is not None]
        if not weights:
            return
        for weight in weights:
            if not self.state[weight]:
                self.state[weight].update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        # A GPU waits for each call, so all weights go together, and matrices of one shape as a batch.
        momenta, gradients = [self.state[each]["momentum"] for each in weights], [each.grad for each in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - beta)
        torch._foreach_lerp_(gradients, momenta, beta)
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        for _, alike in groupby(sorted(weights, key=Tensor.size), Tensor.size):
            batch = list(alike)
            directions = orthogonalise(torch.stack([each.grad for each in batch]).flatten(2))
            # This scale gives a step about as large as AdamW's, so that one rate serves both.
            scale = 0.2 * math.sqrt(max(directions.shape[1:]))
            torch._foreach_sub_(batch, directions.reshape(-1, *batch[0].shape).unbind(), alpha=group["lr"] * scale)
        for weight in weights:
            weight.grad = None  # so that AdamW passes over it


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each near 1 with five Newton-Schulz steps (Jordan et al. 2024)."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445)
    return matrices


def build_optimiser(net: nn.Module, recipe: Recipe) -> Optimiser:
    """Every parameter lands in one group. Only the weights of convolutions and linear layers decay."""
    layers = [layer for layer in net.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    decayed = {id(layer.weight) for layer in layers}
    layers += net.more_hidden_layers() if hasattr(net, "more_hidden_layers") else []  # type: ignore[operator]
    # Muon is for hidden matrices: not for stems, depthwise kernels or output layers, which all have a thin side.
    hidden = {id(layer.weight) for layer in layers if recipe.optimiser == "muon" and min(layer.weight.shape[:2]) > 15}
    # A network may name the share of the rate that a parameter takes, which AdamW then steps.
    shares = net.rate_shares() if hasattr(net, "rate_shares") else {}  # type: ignore[operator]
    groups: dict[tuple[bool, bool, float], list[Tensor]] = {}
    for parameter in (each for each in net.parameters() if each.requires_grad):
        kind = id(parameter) in hidden and parameter not in shares, id(parameter) in decayed, shares.get(parameter, 1)
        groups.setdefault(kind, []).append(parameter)
    decay_key = "l2" if recipe.optimiser == "adam-l2" else "weight_decay"
    return Optimiser(
        [
            {"params": parameters, "muon": muon, "share": share, "weight_decay": 0}
            | {decay_key: recipe.weight_decay * decays}
            for (muon, decays, share), parameters in groups.items()
        ],
        lr=recipe.rate,
        betas=(recipe.momentum, 0.999),
    )


def merits_of(recipe: Recipe, history: History) -> list[float]:
    """How good each epoch was on validation data; higher is better."""
    return [value if recipe.best == "accuracy" else -value for value in history.get(f"val_{recipe.best}", [])]


def epochs_since_best(merits: Sequence[float]) -> int:
    return len(merits) - 1 - merits.index(max(merits)) if merits else 0


def learning_rate(recipe: Recipe, step: int, steps: int, history: History | None = None) -> float:
    if recipe.decay == "plateau":
        merits = merits_of(recipe, history or {})
        flat = (epochs_since_best(merits[: end + 1]) for end in range(len(merits)))
        halvings = sum(bool(epochs) and epochs % recipe.plateau == 0 for epochs in flat)
        return max(recipe.rate / 2**halvings, recipe.final_rate)
    done = step / steps
    left = (1 + math.cos(math.pi * done)) / 2 if recipe.decay == "cosine" else min(1, (1 - done) / 0.7)
    warm = min(1, (step + 1) / (min(recipe.warmup_steps, steps // 10) + 1))
    return warm * (recipe.final_rate + (recipe.rate - recipe.final_rate) * left)
