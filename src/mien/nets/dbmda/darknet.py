"""CSPDarknet at the size of YOLOX-s, the paper's backbone."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mien.nets.layers import Conv


class Bottleneck(nn.Module):
    def __init__(self, width: int, *, residual: bool) -> None:
        super().__init__()
        self.conv1, self.conv2, self.residual = Conv(width, width), Conv(width, width, 3), residual

    def forward(self, features: Tensor) -> Tensor:
        changed = self.conv2(self.conv1(features))
        return features + changed if self.residual else changed


class CrossStage(nn.Module):
    """Half of the channels pass through bottlenecks and half go round them."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, *, residual: bool = True) -> None:
        super().__init__()
        half = outputs // 2
        self.conv1, self.conv2, self.conv3 = Conv(inputs, half), Conv(inputs, half), Conv(2 * half, outputs)
        self.m = nn.Sequential(*(Bottleneck(half, residual=residual) for _ in range(depth)))

    def forward(self, features: Tensor) -> Tensor:
        return self.conv3(torch.cat([self.m(self.conv1(features)), self.conv2(features)], dim=1))


class PyramidPooling(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = Conv(width, width // 2), Conv(2 * width, width)

    def forward(self, features: Tensor) -> Tensor:
        features = self.conv1(features)
        pooled = [functional.max_pool2d(features, kernel, 1, kernel // 2) for kernel in (5, 9, 13)]
        return self.conv2(torch.cat([features, *pooled], dim=1))


class Darknet(nn.Module):
    """Returns feature maps at strides 8, 16 and 32. Parts carry YOLOX's names, so that its weights load."""

    def __init__(self) -> None:
        super().__init__()
        self.widths = [128, 256, 512]
        self.stem = Conv(12, 32, 3)
        self.dark2 = nn.Sequential(Conv(32, 64, 3, 2), CrossStage(64, 64))
        self.dark3 = nn.Sequential(Conv(64, 128, 3, 2), CrossStage(128, 128, 3))
        self.dark4 = nn.Sequential(Conv(128, 256, 3, 2), CrossStage(256, 256, 3))
        self.dark5 = nn.Sequential(Conv(256, 512, 3, 2), PyramidPooling(512), CrossStage(512, 512, residual=False))
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eps = 1e-3  # as YOLOX's weights were trained

    def forward(self, images: Tensor) -> list[Tensor]:
        focused = torch.cat([images[..., row::2, column::2] for column in (0, 1) for row in (0, 1)], dim=1)
        fine = self.dark3(self.dark2(self.stem(focused)))
        middle = self.dark4(fine)
        return [fine, middle, self.dark5(middle)]

    def load_yolox(self, weights: dict[str, Tensor]) -> None:
        """Take the backbone of a YOLOX-s state dict."""
        prefix = "backbone.backbone."
        renamed = {
            name.removeprefix(prefix)
            .replace("stem.conv", "stem")
            .replace(".conv.", ".0.")
            .replace(".bn.", ".1."): value
            for name, value in weights.items()
            if name.startswith(prefix)
        }
        self.load_state_dict(renamed)
