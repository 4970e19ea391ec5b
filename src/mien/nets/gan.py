"""The thermal paper's conditional GAN, for grey pictures of 64x64 with values from -1 to 1."""

import itertools

import msgspec
import torch
from torch import Tensor, nn

from mien.nets.layers import Count

SIDE = 64


class GanShape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults are the paper's."""

    noise: Count = 2048
    label_width: Count = 10
    label_planes: Count = 50
    width: Count = 64  # of the layers next to the picture; it doubles with each one further in
    loud_labels: bool = False  # the generator's label starts half as strong as all its noise, which would drown it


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
    def __init__(self, shape: GanShape, classes: int) -> None:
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

    @torch.no_grad()
    def sample(self, labels: Tensor, seed: int) -> Tensor:
        """(N, 64, 64) uint8 on the CPU. Call it in eval mode."""
        noise = torch.randn(len(labels), self.noise, generator=torch.Generator().manual_seed(seed))
        device = self.generator.labels.weight.device
        batches = zip(noise.to(device).split(256), labels.to(device).split(256), strict=True)
        return torch.cat([((self.generator(*batch)[:, 0] + 1) * 127.5).round().byte().cpu() for batch in batches])
