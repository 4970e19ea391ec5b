"""A pretrained timm vision transformer for small grey crops: too slow to ship, but a good teacher."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from mien.nets.layers import timm_model

SIDE = 98  # seven of DINOv2's patches
FROZEN_BLOCKS = 3  # which spares their backward pass


class Transformer(nn.Module):
    """Returns one feature map of a single cell, in the form that `MobileNet` has."""

    def __init__(self, name: str, *, pretrained: bool) -> None:
        super().__init__()
        net: Any = timm_model(name, pretrained=pretrained, in_chans=1, img_size=SIDE, num_classes=0)
        self.net, self.widths = net, [2 * int(net.num_features)]
        net.requires_grad_(False)
        for part in (net.blocks[FROZEN_BLOCKS:], net.norm):
            part.requires_grad_(True)
        for block in net.blocks:
            block.attn.fused_attn = False  # on a CPU, its backward pass is slower for so few tokens

    def forward(self, images: Tensor) -> list[Tensor]:
        tokens = self.net.forward_features(functional.interpolate(images, (SIDE, SIDE), mode="bicubic"))
        return [torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)[..., None, None]]
