"""The verifier: a close look at one of the detector's boxes."""

from typing import Annotated

import msgspec
import torch
from torch import Tensor, nn

from mien.nets.dbmda.head import MEAN_LANDMARKS
from mien.nets.layers import Count, centred
from mien.nets.mobilenet import MobileNet

HIDDEN = 128


class VerifierShape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults are the backbone of the shipped detector, whose weights it starts from."""

    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    depths: Annotated[tuple[Count, ...], msgspec.Meta(min_length=4)] = (2, 2, 4, 2)
    stem_width: Annotated[int, msgspec.Meta(ge=1, le=32)] | None = 16


class VerifierNet(nn.Module):
    """(B, S, S, 3) uint8 RGB crops to the logit of a face (B,), its box (B, 4) and its landmarks (B, 5, 2).

    Places are from the middle of the crop, in sizes of the box that it was cut around.
    """

    def __init__(self, shape: VerifierShape, side: int, *, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone = MobileNet(shape.backbone, shape.depths, pretrained=pretrained, stem_width=shape.stem_width)
        _, middle, coarse = self.backbone.widths
        output = nn.Linear(HIDDEN, 15)
        nn.init.normal_(output.weight, std=0.003)
        output.bias = nn.Parameter(torch.tensor([0, -0.45, -0.55, 0.45, 0.55, *MEAN_LANDMARKS]))
        inputs = middle * (side // 16) ** 2 + coarse * (side // 32) ** 2
        self.head = nn.Sequential(nn.Linear(inputs, HIDDEN, bias=False), nn.BatchNorm1d(HIDDEN), nn.ReLU(), output)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        _, *maps = self.backbone(centred(crops))
        raw = self.head(torch.cat([each.flatten(1) for each in maps], dim=1)).float()
        return raw[:, 0], raw[:, 1:5], raw[:, 5:].unflatten(1, (5, 2))

    def adopt(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Of a detector's weights, the backbone."""
        if "head.0.weight" in weights:
            return weights
        return self.state_dict() | {name: value for name, value in weights.items() if name.startswith("backbone.")}
