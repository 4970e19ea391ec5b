"""The thermal paper's classifier: EfficientNet with CBAM, then the stages of a ResNet-18."""

from typing import Annotated, Any

import msgspec
import torch
from torch import Tensor, nn

from mien.errors import UsageError
from mien.nets.layers import Conv, Count, timm_model

RESNET = "resnet18.a1_in1k"
RESNET_WIDTH = 64
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


class ThermalShape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults are the paper's, which does not say how its ResNet shrinks a 7x7 map."""

    backbone: str = "efficientnet_b5.sw_in12k_ft_in1k"  # any EfficientNet of timm
    cbam: bool = True
    head_width: Count = RESNET_WIDTH
    pooled_shortcuts: bool = False  # as in ResNet-D; three strided shortcuts pass on only the map's top left cell
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.4


class Cbam(nn.Module):
    """A gate for each channel, then one for each place (Woo et al. 2018)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = max(1, width // 16)
        self.channels = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))
        self.places = nn.Sequential(nn.Conv2d(2, 1, 7, padding=3, bias=False), nn.BatchNorm2d(1))
        # Both gates start even, or they would scramble a pretrained backbone's features.
        for weight in (*self.channels[2].parameters(), self.places[1].weight):
            nn.init.zeros_(weight)  # type: ignore[arg-type]

    def forward(self, features: Tensor) -> Tensor:
        gate = self.channels(features.mean(dim=(2, 3))) + self.channels(features.amax(dim=(2, 3)))
        features = features * gate.sigmoid()[..., None, None]
        return features * self.places(torch.stack([features.amax(dim=1), features.mean(dim=1)], dim=1)).sigmoid()


class ImageNetColours(nn.Module):
    """(B, S, S) grey from 0 to 255, as ImageNet's networks expect their colours."""

    statistics: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("statistics", torch.tensor(IMAGENET), persistent=False)

    def forward(self, grey: Tensor) -> Tensor:
        mean, deviation = self.statistics[..., None, None]
        return (grey[:, None].float() / 255 - mean) / deviation


class ThermalNet(nn.Module):
    """(B, S, S) uint8 frames to (B, K) logits."""

    def __init__(self, shape: ThermalShape, classes: int, *, pretrained: bool = False) -> None:
        super().__init__()
        if "efficientnet" not in shape.backbone:
            raise UsageError(f"the backbone must be one of timm's EfficientNets, unlike {shape.backbone!r}")
        source: Any = timm_model(shape.backbone, pretrained=pretrained)
        stages, count = [], len(source.blocks)
        for number, stage in enumerate(source.blocks, 1):
            width = [layer for layer in stage.modules() if isinstance(layer, nn.Conv2d)][-1].out_channels
            stages += [stage, Cbam(width)] if shape.cbam and number in (2, 4, count - 1, count) else [stage]
        self.backbone = nn.Sequential(
            ImageNetColours(), source.conv_stem, source.bn1, *stages, source.conv_head, source.bn2
        )
        widths = tuple(shape.head_width * 2**stage for stage in range(4))
        # Always afresh: ImageNet's weights expect other inputs, and keep the network near chance in its first epochs.
        resnet: Any = timm_model(RESNET, pretrained=False, channels=widths, avg_down=shape.pooled_shortcuts)
        self.head = nn.Sequential(
            nn.Dropout(shape.dropout),
            Conv(source.num_features, RESNET_WIDTH, light=True),
            *(resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4),
        )
        self.classifier = nn.Sequential(nn.Dropout(shape.dropout), nn.Linear(widths[-1], classes))

    def forward(self, frames: Tensor) -> Tensor:
        return self.classifier(self.head(self.backbone(frames)).mean(dim=(2, 3)))
