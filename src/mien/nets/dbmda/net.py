"""Backbone, neck and head, put together."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from mien.nets.dbmda.darknet import Darknet
from mien.nets.dbmda.fusion import FusionBlock, PlainMerge
from mien.nets.dbmda.head import Cells, LevelHead, cell_grid, decode
from mien.nets.dbmda.shape import DARKNET, NODES, DetectorShape, Node
from mien.nets.layers import Conv, centred, standardised
from mien.nets.mobilenet import GreyMobileNet, MobileNet

STRIDES = (8, 16, 32)


class NeckNode(nn.Module):
    """Brings a neighbouring level to this level's size, both to one width, and joins them."""

    def __init__(self, node: Node, own_width: int, other_width: int, shape: DetectorShape) -> None:
        super().__init__()
        width, light = shape.widths[NODES.index(node)], shape.light
        self.match = Conv(own_width, width, light=light) if own_width != width else nn.Identity()
        self.bring: nn.Module = (
            nn.Sequential(Conv(other_width, width, light=light), nn.Upsample(scale_factor=2))
            if node in ("z", "x3")
            else Conv(other_width, width, 3, 2, light=light)
        )
        self.join = FusionBlock(width, shape) if node in shape.fused else PlainMerge(width, shape)

    def forward(self, own: Tensor, other: Tensor) -> Tensor:
        return self.join(self.match(own), self.bring(other))


class DetectorNet(nn.Module):
    """(B, H, W, 3) uint8 RGB, with H and W multiples of 32, to a prediction for each cell."""

    takes_other_necks = False
    backbone_share: float | None = None  # of the learning rate

    def __init__(self, shape: DetectorShape, classes: int, *, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone: Darknet | MobileNet
        if shape.backbone == DARKNET:
            self.backbone = Darknet()
        elif shape.grey:
            self.backbone = GreyMobileNet(shape.backbone, shape.depths, pretrained=pretrained)
        else:
            self.backbone = MobileNet(shape.backbone, shape.depths, pretrained=pretrained, stem_width=shape.stem_width)
        fine, middle, coarse = self.backbone.widths
        z, x3, x2, x1 = shape.widths
        self.z, self.x3 = NeckNode("z", middle, coarse, shape), NeckNode("x3", fine, z, shape)
        self.x2, self.x1 = NeckNode("x2", z, x3, shape), NeckNode("x1", coarse, x2, shape)
        self.heads = nn.ModuleList(LevelHead(width, classes, shape) for width in (x3, x2, x1))

    def forward(self, images: Tensor) -> Cells:
        fine, middle, coarse = self.backbone(self._planes(images))
        z = self.z(middle, coarse)
        x3 = self.x3(fine, z)
        x2 = self.x2(z, x3)
        levels = (x3, x2, self.x1(coarse, x2))
        raw = torch.cat([head(level) for head, level in zip(self.heads, levels, strict=True)], dim=2)
        grid = torch.cat([cell_grid(level, stride) for level, stride in zip(levels, STRIDES, strict=True)], dim=1)
        return decode(raw, grid)

    def _planes(self, images: Tensor) -> Tensor:
        """As the backbone's weights expect them."""
        if isinstance(self.backbone, Darknet):
            return images.permute(0, 3, 1, 2).float().flip(1)  # YOLOX takes raw BGR
        if isinstance(self.backbone, GreyMobileNet):
            return standardised(avg_pool2d(images.float().mean(dim=3)[:, None], 2))
        return centred(images)

    def rate_shares(self) -> dict[nn.Parameter, float]:
        return dict.fromkeys(self.backbone.parameters(), self.backbone_share) if self.backbone_share else {}

    def adopt(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """A node that gains or loses its fusion block starts afresh. With other necks, so does all that differs."""
        for node in NODES:
            join, prefix = getattr(self, node).join, f"{node}.join."
            if isinstance(join, FusionBlock) != (f"{prefix}norm.weight" in weights):
                others = {name: value for name, value in weights.items() if not name.startswith(prefix)}
                weights = others | join.state_dict(prefix=prefix)
        if not self.takes_other_necks:
            return weights
        return {
            name: weights[name]
            if name.startswith("backbone.") or (name in weights and weights[name].shape == fresh.shape)
            else fresh
            for name, fresh in self.state_dict().items()
        }
