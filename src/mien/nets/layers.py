"""What the networks share."""

from typing import Annotated, Any

import msgspec
import timm
import torch
from torch import Tensor, nn

from mien.errors import ModelError, UsageError
from mien.imaging.resample import PAD_GREY

DEVIATION = 58  # of the grey levels of photos


def timm_model(name: str, *, pretrained: bool, **options: Any) -> nn.Module:
    if not timm.is_model(name):
        raise UsageError(f"timm has no model {name!r}")
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except (OSError, RuntimeError) as error:
        raise ModelError(f"cannot get the weights of {name}: {error}; to do without, --set pretrained=false") from error


def standardised(grey: Tensor) -> Tensor:
    """(B, 1, H, W) grey levels, each picture with zero mean and, unless it is nearly flat, unit variance."""
    grey = grey - grey.mean(dim=(2, 3), keepdim=True)
    return grey * torch.rsqrt(grey.square().mean(dim=(2, 3), keepdim=True) + 16)


def centred(pixels: Tensor) -> Tensor:
    """(B, H, W, 3) uint8 as (B, 3, H, W) of about zero mean and unit variance, which timm's weights expect."""
    planes = pixels.permute(0, 3, 1, 2)
    if torch.onnx.is_in_onnx_export():  # one pass over the pixels in place of three
        inputs = (planes, torch.tensor(1 / DEVIATION), torch.tensor(PAD_GREY, dtype=torch.uint8))
        return torch.onnx.ops.symbolic("DequantizeLinear", inputs, dtype=torch.float32, shape=planes.shape, version=18)
    return (planes.float() - PAD_GREY) * (1 / DEVIATION)


class Conv(nn.Sequential):
    """Convolution, batch norm, activation. The light form is depthwise-separable and uses ReLU, which ONNX
    Runtime folds into the convolution; the full form is YOLOX's."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, *, light: bool = False) -> None:
        if light and kernel > 1:
            convolutions = [
                nn.Conv2d(inputs, inputs, kernel, stride, kernel // 2, groups=inputs, bias=False),
                nn.Conv2d(inputs, outputs, 1, bias=False),
            ]
        else:
            convolutions = [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)]
        super().__init__(*convolutions, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True) if light else nn.SiLU())


Count = Annotated[int, msgspec.Meta(ge=1)]
