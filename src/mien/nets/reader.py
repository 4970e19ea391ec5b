"""The reader: a classifier of grey face crops."""

from typing import Annotated

import msgspec
import torch
from torch import Tensor, nn

from mien.nets.layers import Count
from mien.nets.mobilenet import MobileNet
from mien.nets.transformer import Transformer


class ReaderShape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"  # or a vit_ of timm, which is kept whole
    depths: Annotated[tuple[Count, ...], msgspec.Meta(min_length=4)] = (2, 2, 6, 3, 1)
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.1

    @property
    def is_transformer(self) -> bool:
        return self.backbone.startswith("vit_")


class ReaderNet(nn.Module):
    """(B, S, S) uint8 crops to (B, K) logits."""

    def __init__(self, shape: ReaderShape, classes: int, *, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone: MobileNet | Transformer
        if shape.is_transformer:
            self.backbone = Transformer(shape.backbone, pretrained=pretrained)
        else:
            self.backbone = MobileNet(shape.backbone, shape.depths, pretrained=pretrained, colours=1)
            # Crops are tiny, so the stem keeps every pixel.
            self.backbone.stem[0].stride = (1, 1)  # type: ignore[assignment]
        self.classifier = nn.Sequential(nn.Dropout(shape.dropout), nn.Linear(self.backbone.widths[-1], classes))

    def forward(self, crops: Tensor) -> Tensor:
        return self.classifier(self.features(self.picture(crops)))

    def picture(self, crops: Tensor) -> Tensor:
        return crops.float()

    def features(self, pictures: Tensor) -> Tensor:
        grey = pictures[:, None]
        grey = grey - grey.mean(dim=(2, 3), keepdim=True)
        grey = grey * torch.rsqrt(grey.square().mean(dim=(2, 3), keepdim=True) + 16)
        return self.backbone(grey)[-1].mean(dim=(2, 3))

    def adopt(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Of a face reader's weights, those of the grey reader within it. Of a fusion's, those that it has too."""
        inner = {name.removeprefix("grey."): value for name, value in weights.items() if name.startswith("grey.")}
        return inner or {name: value for name, value in weights.items() if hasattr(self, name.partition(".")[0])}
