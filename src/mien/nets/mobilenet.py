"""A pretrained timm MobileNet, cut down to what speed allows."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn

from mien.errors import UsageError
from mien.nets.layers import timm_model


class MobileNet(nn.Module):
    """Keeps the first `depths[i]` blocks of stage i, and returns the last feature map at each stride from 8 up."""

    def __init__(
        self, name: str, depths: Sequence[int], *, pretrained: bool, colours: int = 3, stem_width: int | None = None
    ) -> None:
        super().__init__()
        if not (name.startswith("mobilenetv4_conv_small") and timm.is_model(name)):
            raise UsageError(f"no backbone {name!r}; choose from {timm.list_models('mobilenetv4_conv_small*')}")
        if min(depths[:2]) < 2:
            raise UsageError(f"the backbone needs both blocks of its first two stages, unlike depths {list(depths)}")
        source: Any = timm_model(name, pretrained=pretrained, in_chans=colours)
        self.stem = nn.Sequential(source.conv_stem, source.bn1)
        self.stages = nn.ModuleList(stage[:depth] for stage, depth in zip(source.blocks, depths, strict=False))
        if stem_width:
            self.narrow_stem(stem_width)
        with torch.no_grad():
            self.widths = [features.shape[1] for features in self.eval()(torch.zeros(1, colours, 32, 32))]
        self.train()

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.maps(images)[1:]

    def maps(self, images: Tensor) -> list[Tensor]:
        """From stride 4 up."""
        features = [self.stem(images)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        # Four stages halve the map; a fifth only widens it.
        return [*features[1:4], features[-1]]

    @torch.no_grad()
    def narrow_stem(self, width: int) -> None:
        """Keep the stem's channels that the next layer relies on most. At half resolution they are the costliest."""
        net: Any = self
        (stem, norm), following = net.stem, net.stages[0][0].conv
        keep = (norm.weight.abs() * following.weight.square().sum(dim=(0, 2, 3)).sqrt()).topk(width).indices
        stem.weight, following.weight = nn.Parameter(stem.weight[keep]), nn.Parameter(following.weight[:, keep])
        norm.weight, norm.bias = nn.Parameter(norm.weight[keep]), nn.Parameter(norm.bias[keep])
        norm.running_mean, norm.running_var = norm.running_mean[keep], norm.running_var[keep]
        stem.out_channels = following.in_channels = norm.num_features = width


class GreyMobileNet(MobileNet):
    """For tiny grey pictures. Its stem keeps every pixel, so all its strides are half as long."""

    def __init__(self, name: str, depths: Sequence[int], *, pretrained: bool) -> None:
        super().__init__(name, depths, pretrained=pretrained, colours=1)
        self.stem[0].stride = (1, 1)  # type: ignore[assignment]
