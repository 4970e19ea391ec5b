import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from mien.nets.dbmda.scan import SelectiveScan, chunked_scan, softplus_by_series


def plain_scan(log_decay, drive):
    state, states = 0, torch.zeros_like(drive, dtype=torch.float64)
    for chunk, step in itertools.product(range(drive.shape[1]), range(drive.shape[0])):
        state = log_decay[step, chunk].double().exp() * state + drive[step, chunk]
        states[step, chunk] = state
    return states.float()


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([0.001, 1.0, 500.0]))
def test_chunked_scan_equals_a_plain_loop_at_any_decay(steps, chunks, strength):
    torch.manual_seed(steps * 10 + chunks)
    log_decay, drive = -strength * torch.rand(steps, chunks, 3), torch.randn(steps, chunks, 3)
    torch.testing.assert_close(chunked_scan(log_decay, drive), plain_scan(log_decay, drive))


def test_the_graphs_softplus_is_torchs():
    values = torch.cat([torch.linspace(-15, 15, 3001), torch.tensor([-1e4, -90, 90, 1e4])])
    torch.testing.assert_close(softplus_by_series(values), functional.softplus(values), rtol=3e-5, atol=1e-12)


def test_gradients_match_finite_differences():
    torch.manual_seed(0)
    inputs = (-torch.rand(3, 4, 2).double().requires_grad_(), torch.randn(3, 4, 2).double().requires_grad_())
    assert torch.autograd.gradcheck(chunked_scan, inputs)


@pytest.mark.parametrize(("height", "width", "states"), [(3, 5, 1), (4, 2, 3), (1, 1, 2)])
@torch.no_grad()
def test_selective_scan_equals_four_walks_over_the_cells(height, width, states):
    torch.manual_seed(0)
    scan, features = SelectiveScan(6, 2, states), torch.randn(2, height, width, 6)
    scan.step_bias += 3
    scan.skip.normal_()
    by_rows = list(itertools.product(range(height), range(width)))
    by_columns = sorted(by_rows, key=lambda cell: cell[::-1])
    expected = torch.zeros_like(features)
    for picture in range(2):
        for way, cells in enumerate([by_rows, by_columns, by_rows[::-1], by_columns[::-1]]):
            state = torch.zeros(6, states)
            for row, column in cells:
                x = features[picture, row, column]
                low_rank, b, c = (x @ scan.project[way]).split([2, states, states])
                dt = functional.softplus(low_rank @ scan.step_project[way] + scan.step_bias[way, 0])
                state = (-dt[:, None] * scan.log_rate[way, 0].exp()).exp() * state + torch.outer(dt * x, b)
                expected[picture, row, column] += state @ c + scan.skip[way, 0] * x
    torch.testing.assert_close(scan(features), expected)
