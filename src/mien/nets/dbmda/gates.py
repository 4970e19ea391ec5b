"""The attentions that work on pooled (B, C) features: squeeze-excitation, batch attention and AGCA."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class SqueezeExcite(nn.Sequential):
    """Returns a gate for each channel."""

    def __init__(self, width: int) -> None:
        super().__init__(nn.Linear(width, width // 16), nn.SiLU(), nn.Linear(width // 16, width), nn.Sigmoid())


class BatchAttention(nn.Module):
    """Attention among the images of a training batch.

    Outside training an image attends to itself alone, so that its batch cannot change its answer. Half of the
    training images do so too, or that path would never be trained.
    """

    def __init__(self, width: int, heads: int = 4, solitary_share: float = 0.5) -> None:
        super().__init__()
        self.heads, self.solitary_share = heads, solitary_share
        self.norm = nn.LayerNorm(width)
        self.query_key = nn.Linear(width, 2 * width, bias=False)
        self.value, self.leave = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, pooled: Tensor) -> Tensor:
        normed = self.norm(pooled)
        values = self.value(normed)
        if self.training:
            count, device = len(pooled), pooled.device
            sociable = torch.rand(count, 1, device=device) >= self.solitary_share
            allowed = sociable | torch.eye(count, dtype=torch.bool, device=device)
            parts = (*self.query_key(normed).chunk(2, dim=1), values)
            query, key, value = (part.reshape(count, self.heads, -1).transpose(0, 1) for part in parts)
            values = functional.scaled_dot_product_attention(query, key, value, allowed).transpose(0, 1).flatten(1)
        return pooled + self.leave(values)


class GraphChannelAttention(nn.Module):
    """AGCA: a gate for each channel, from a graph whose vertices are groups of channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        vertices = width // 4
        self.enter, self.leave = nn.Linear(width, vertices), nn.Linear(vertices, width)
        self.self_scale, self.output_scale = nn.Parameter(torch.ones(())), nn.Parameter(torch.ones(()))
        self.adjacency = nn.Parameter(torch.full((vertices, vertices), 1e-6))  # the paper's A2

    def penalty(self) -> Tensor:
        """The regulariser that the paper proposes: on the size of A2's elements, and ten times more on its diagonal."""
        return self.adjacency.square().sum() + 9 * self.adjacency.diagonal().square().sum()

    def forward(self, pooled: Tensor) -> Tensor:
        vertices = self.enter(pooled)
        spread = vertices * (self.self_scale * vertices).softmax(dim=1) + vertices @ self.adjacency
        return self.leave((self.output_scale * spread).relu()).sigmoid()
