"""The reader: a classifier of grey face crops."""

from typing import Annotated

import msgspec
from torch import Tensor, nn

from mien.nets.layers import Count, standardised
from mien.nets.mobilenet import GreyMobileNet, MobileNet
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
            self.backbone = GreyMobileNet(shape.backbone, shape.depths, pretrained=pretrained)
        self.classifier = nn.Sequential(nn.Dropout(shape.dropout), nn.Linear(self.backbone.widths[-1], classes))

    def forward(self, crops: Tensor) -> Tensor:
        return self.classifier(self.features(self.picture(crops)))

    def picture(self, crops: Tensor) -> Tensor:
        return crops.float()

    def features(self, pictures: Tensor) -> Tensor:
        return self.backbone(standardised(pictures[:, None]))[-1].mean(dim=(2, 3))

    def adopt(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Of a face reader's weights, those of the grey reader within it. Of a fusion's, those that it has too."""
        inner = {name.removeprefix("grey."): value for name, value in weights.items() if name.startswith("grey.")}
        return inner or {name: value for name, value in weights.items() if hasattr(self, name.partition(".")[0])}
