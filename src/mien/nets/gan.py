"""The thermal paper's conditional GAN, for grey pictures of 64x64 with values from -1 to 1."""

import itertools

import msgspec
import torch
from torch import Tensor, nn

from mien.nets.anchors import Anchors
from mien.nets.layers import Count

SIDE = 64
ANCHOR_SHARE, DISCRIMINATOR_SHARE = 5, 0.05  # of an anchored generator's learning rate


class GanShape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults are the paper's."""

    noise: Count = 2048
    label_width: Count = 10
    label_planes: Count = 50
    width: Count = 64  # of the layers next to the picture; it doubles with each one further in
    loud_labels: bool = False  # the generator's label starts half as strong as all its noise, which would drown it
    anchored: bool = False  # its noise lies between learnt vectors, from which it must redraw the training pictures


class Generator(nn.Module):
    def __init__(self, shape: GanShape, classes: int) -> None:
        super().__init__()
        self.labels = nn.Embedding(classes, shape.label_width)
        widths, layers = [shape.noise + shape.label_width, *(shape.width * each for each in (8, 4, 2, 1))], []
        for depth, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
            enlarge = nn.ConvTranspose2d(inputs, outputs, 4, 2 if depth else 1, 1 if depth else 0, bias=False)
            layers += [enlarge, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        self.layers = nn.Sequential(*layers, nn.ConvTranspose2d(shape.width, 1, 4, 2, 1), nn.Tanh())

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        return self.layers(torch.cat([noise, self.labels(labels)], dim=1)[..., None, None])


class Discriminator(nn.Module):
    """Gives the logit that a picture is a real one of its label."""

    def __init__(self, shape: GanShape, classes: int) -> None:
        super().__init__()
        self.labels = nn.Embedding(classes, shape.label_planes)
        widths, layers = [1 + shape.label_planes, *(shape.width * each for each in (1, 2, 4, 8))], []
        for depth, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
            norm = nn.BatchNorm2d(outputs) if depth else nn.Identity()
            layers += [nn.Conv2d(inputs, outputs, 4, 2, 1, bias=not depth), norm, nn.LeakyReLU(0.2, inplace=True)]
        self.layers = nn.Sequential(*layers, nn.Conv2d(widths[-1], 1, 4))

    def forward(self, pictures: Tensor, labels: Tensor) -> Tensor:
        planes = self.labels(labels)[..., None, None].expand(-1, -1, SIDE, SIDE)
        return self.layers(torch.cat([pictures, planes], dim=1)).flatten()


class Gan(nn.Module):
    def __init__(self, shape: GanShape, classes: int, pictures: int = 0) -> None:
        """`pictures` is the number that it trains on."""
        super().__init__()
        self.noise, self.generator, self.discriminator = (
            shape.noise,
            Generator(shape, classes),
            Discriminator(shape, classes),
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.normal_(layer.weight, std=0.02)  # as DCGAN does
            elif isinstance(layer, nn.Embedding):
                nn.init.normal_(layer.weight, std=layer.embedding_dim**-0.5)  # or its planes would drown the picture
        if shape.loud_labels:
            nn.init.orthogonal_(self.generator.labels.weight, gain=shape.noise**0.5 / 2)
        self.anchors = Anchors(pictures, shape.noise) if shape.anchored else None

    def rate_shares(self) -> dict[nn.Parameter, float]:
        if not self.anchors:
            return {}
        return {self.anchors.codes: ANCHOR_SHARE} | dict.fromkeys(self.discriminator.parameters(), DISCRIMINATOR_SHARE)

    def more_hidden_layers(self) -> list[nn.Module]:
        """Muon suits a generator only while redrawing is most of its work."""
        return [layer for layer in self.modules() if self.anchors and isinstance(layer, nn.ConvTranspose2d)]

    def adopt(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Another run's anchors are those of its own pictures."""
        players = {name: value for name, value in weights.items() if not name.startswith("anchors.")}
        return players | (self.anchors.state_dict(prefix="anchors.") if self.anchors else {})

    def noise_for(self, labels: Tensor, random: torch.Generator | None = None) -> Tensor:
        if self.anchors:
            return self.anchors.between(labels, random)
        return torch.randn(len(labels), self.noise, generator=random).to(labels.device)

    @torch.no_grad()
    def sample(self, labels: Tensor, seed: int) -> Tensor:
        """(N, 64, 64) uint8 on the CPU. Call it in eval mode."""
        random, batches = torch.Generator().manual_seed(seed), labels.to(self.generator.labels.weight.device).split(256)
        pictures = (self.generator(self.noise_for(batch, random), batch)[:, 0] for batch in batches)
        return torch.cat([((each + 1) * 127.5).round().byte().cpu() for each in pictures])
