"""Convolution blocks that the networks share."""

from torch import nn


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
