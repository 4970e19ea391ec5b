"""A learnt noise vector for each training picture, which holds a GAN to its data (Bojanowski et al. 2018)."""

import torch
from torch import Tensor, nn

NEIGHBOURS = 2
SHARES = (0.1, 0.3)  # the least and the most of the way from an anchor to its neighbour


class Anchors(nn.Module):
    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.codes = nn.Parameter(torch.zeros(count, width))
        self.labels: Tensor
        self.register_buffer("labels", torch.zeros(count, dtype=torch.long))

    @torch.no_grad()
    def start_from(self, pictures: Tensor, labels: Tensor) -> None:
        """Their principal components, so that like pictures lie close together from the first step."""
        rows = pictures.flatten(1).float()
        directions, strengths, _ = torch.pca_lowrank(rows, min(self.codes.shape[1], *rows.shape), niter=4)
        codes = directions * strengths.sqrt()
        self.codes[:, : codes.shape[1]] = codes / codes.std().clamp(min=1e-6)
        self.labels.copy_(labels)

    @torch.no_grad()
    def between(self, labels: Tensor, random: torch.Generator | None = None) -> Tensor:
        """For each label, noise between a random anchor of that class and one of its nearest of the same class."""
        picks, ranks, shares = torch.rand(3, len(labels), 1, generator=random).to(labels.device)
        is_same = labels[:, None] == self.labels
        counts = is_same.sum(dim=1, keepdim=True)
        own = self.codes[torch.searchsorted(is_same.cumsum(dim=1), (picks * counts).long() + 1)[:, 0]]
        distances = torch.cdist(own, self.codes).masked_fill(~is_same, torch.inf)
        nearest = distances.topk(min(1 + NEIGHBOURS, len(self.codes)), largest=False).indices  # itself first
        other = nearest.gather(1, (1 + ranks * NEIGHBOURS).long().minimum(counts - 1))[:, 0]
        return own.lerp(self.codes[other], SHARES[0] + (SHARES[1] - SHARES[0]) * shares)
