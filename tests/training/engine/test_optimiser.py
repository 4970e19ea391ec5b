import pytest
import torch
from msgspec.structs import replace
from torch import nn

from mien.training.engine.optimiser import build_optimiser, learning_rate, orthogonalise
from mien.training.settings import load_recipe
from mien.training.tasks.registry import RECIPES, task_of


def test_the_papers_rate_runs_a_cosine_from_1e3_to_1e5():
    rates = [learning_rate(RECIPES["db-mda-s"], step, 100_000) for step in (100, 50_000, 100_000)]
    assert rates == pytest.approx([1e-3, 5.05e-4, 1e-5], rel=1e-3)


def test_only_layer_weights_decay():
    net = task_of(RECIPES["db-mda-n"], "ab").build(pretrained=False)
    groups = build_optimiser(net, RECIPES["db-mda-n"]).param_groups
    decayed = {id(parameter) for group in groups if group["weight_decay"] for parameter in group["params"]}
    for name, parameter in net.named_parameters():
        assert (id(parameter) in decayed) == (name.endswith(".weight") and parameter.ndim > 1), name


def test_orthogonalising_nears_the_polar_factor():
    torch.manual_seed(0)
    matrices = torch.randn(3, 48, 16) * torch.tensor([1, 1e-3, 1e3])[:, None, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrices) - left @ right, 2).max() < 0.35


@pytest.mark.parametrize("kind", ["adam", "muon"])
def test_the_optimiser_solves_a_linear_problem(kind):
    torch.manual_seed(0)
    layer, truth, inputs = nn.Linear(16, 16), nn.Linear(16, 16).requires_grad_(False), torch.randn(64, 16)
    optimiser = build_optimiser(layer, replace(RECIPES["reader"], optimiser=kind))
    for step in range(150):
        for group in optimiser.param_groups:
            group["lr"] = 0.03 * (1 - step / 150)
        optimiser.zero_grad()
        loss = (layer(inputs) - truth(inputs)).square().mean()
        loss.backward()
        optimiser.step()
    assert loss < 0.005


def test_adam_with_l2_steps_as_torchs_adam():
    layers = [torch.nn.Linear(3, 2, bias=False) for _ in range(2)]
    layers[1].load_state_dict(layers[0].state_dict())
    ours = build_optimiser(layers[0], load_recipe("thermal-paper", ["weight_decay=0.5"]))
    for layer, optimiser in zip(
        layers, (ours, torch.optim.Adam(layers[1].parameters(), 1e-4, weight_decay=0.5)), strict=True
    ):
        for _ in range(5):
            optimiser.zero_grad()
            (0.01 * layer(torch.ones(3)).sum()).backward()
            optimiser.step()
    torch.testing.assert_close(layers[0].weight, layers[1].weight, atol=1e-7, rtol=0)
