"""The choices that make one DB-MDA."""

from typing import Annotated, Literal

import msgspec

from mien.nets.layers import Count

Node = Literal["z", "x3", "x2", "x1"]
NODES: tuple[Node, ...] = ("z", "x3", "x2", "x1")
DARKNET = "cspdarknet"


class DetectorShape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults are the paper's. Neck nodes have its names: z and x2 lie at stride 16, x3 at 8, x1 at 32."""

    backbone: str = DARKNET  # or a timm MobileNetV4, which the next two cut down
    depths: Annotated[tuple[Count, ...], msgspec.Meta(min_length=4, max_length=5)] = (2, 2, 6, 6)
    stem_width: Annotated[int, msgspec.Meta(ge=1, le=32)] | None = None
    grey: bool = False  # the MobileNet is a grey reader's, which sees the picture in grey and at half its size
    light: bool = False  # separable convolutions and ReLU in the neck and head
    widths: tuple[Count, Count, Count, Count] = (256, 128, 256, 256)  # of z, x3, x2, x1
    head_width: Count = 128
    head_depth: Count = 2
    class_prior: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.01  # the probability that each class starts at
    fused: tuple[Node, ...] = NODES  # the other nodes merge as plain YOLOX does
    vss_se: bool = True
    batch_attention: bool = True
    agca: bool = True
    neighbourhood: bool = True
    merge: Literal["product", "sum"] = "product"
    scan_states: Count = 1
    scan_expansion: Count = 1

    def __post_init__(self) -> None:
        if self.grey and (self.backbone == DARKNET or self.stem_width):
            raise ValueError("a grey backbone is a MobileNet with its whole stem")
        if any(width % 32 for node, width in zip(NODES, self.widths, strict=True) if node in self.fused):
            raise ValueError("the width of a fused node must be a multiple of 32")
