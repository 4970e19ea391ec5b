"""The light-field paper's models 1 to 7: a branch for each input, and the ways to fuse them."""

import math
import re
from typing import Annotated, Literal

import msgspec
import torch
from torch import Tensor, nn

from mien.modalities.lightfield.stacks import PLANES, Part
from mien.nets.layers import timm_model


class FieldShape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults are the paper's model 7."""

    backbone: str = "tf_efficientnetv2_s.in21k_ft_in1k"  # any convolutional model of timm
    parts: Annotated[tuple[Part, ...], msgspec.Meta(min_length=1)] = ("focus", "depth", "views")
    level: Literal["decision", "feature"] = "decision"
    fusion: Literal["mean", "sum", "max", "product", "concatenation"] = "mean"
    width: Annotated[int, msgspec.Meta(ge=8, multiple_of=4)] = 512
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.3

    def __post_init__(self) -> None:
        if len(set(self.parts)) < len(self.parts):
            raise ValueError("a part is named twice")
        if (self.level, self.fusion) == ("decision", "concatenation"):
            raise ValueError("only features can be concatenated")


def _block(inputs: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(), nn.BatchNorm1d(outputs), nn.Dropout(dropout))


class ViewAttention(nn.Module):
    """(B, V, F) features of views, through a BiGRU, to their weighted mean."""

    def __init__(self, inputs: int, shape: FieldShape) -> None:
        super().__init__()
        half = shape.width // 2
        self.recurrent = nn.GRU(inputs, half, batch_first=True, bidirectional=True)
        self.block, self.score = _block(shape.width, half, shape.dropout), nn.Linear(half, 1, bias=False)
        self.attention = nn.Softmax(dim=1)

    def forward(self, views: Tensor) -> Tensor:
        views = self.block(self.recurrent(views)[0].flatten(0, 1)).unflatten(0, (-1, views.shape[1]))
        return (self.attention(self.score(views)) * views).sum(dim=1)


class Branch(nn.Module):
    """(B, P, H, W, 3) uint8 planes of one part to features."""

    mean: Tensor
    std: Tensor

    def __init__(self, part: Part, shape: FieldShape, classes: int, *, pretrained: bool) -> None:
        super().__init__()
        self.backbone = timm_model(shape.backbone, pretrained=pretrained, num_classes=0, global_pool="")
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(self.backbone.pretrained_cfg[name]), persistent=False)  # type: ignore[index]
        with torch.no_grad():
            width = self.backbone.eval()(torch.zeros(1, 3, 64, 64)).shape[1]
        if part == "views":
            self.gather: nn.Module = ViewAttention(width, shape)
        else:
            self.gather = nn.Sequential(nn.Flatten(), _block(width, shape.width, shape.dropout))
        self.block = _block(shape.width // (2 if part == "views" else 1), shape.width // 4, shape.dropout)
        self.classifier = nn.Linear(shape.width // 4, classes)
        self.train()

    def forward(self, planes: Tensor) -> Tensor:
        images = ((planes.flatten(0, 1).float() / 255 - self.mean) / self.std).permute(0, 3, 1, 2)
        return self.block(self.gather(self.backbone(images).mean(dim=(2, 3)).unflatten(0, (-1, planes.shape[1]))))


class FieldNet(nn.Module):
    """(B, P, H, W, 3) uint8 stacks, with the planes of each part in turn, to (B, K) logits."""

    def __init__(self, shape: FieldShape, classes: int, *, pretrained: bool = False) -> None:
        super().__init__()
        self.shape = shape
        self.branches = nn.ModuleDict(
            {part: Branch(part, shape, classes, pretrained=pretrained) for part in shape.parts}
        )
        width = shape.width // 4 * (len(shape.parts) if shape.fusion == "concatenation" else 1)
        self.classifier = nn.Linear(width, classes) if shape.level == "feature" else None

    def forward(self, stacks: Tensor) -> Tensor:
        return self.fused_and_own(stacks)[0]

    def fused_and_own(self, stacks: Tensor) -> tuple[Tensor, dict[Part, Tensor]]:
        """The fused logits, and each branch's."""
        planes = stacks.split([PLANES[part] for part in self.shape.parts], dim=1)
        features = {part: self.branches[part](own) for part, own in zip(self.shape.parts, planes, strict=True)}
        logits = {part: self.branches[part].classifier(own).float() for part, own in features.items()}  # type: ignore[operator]
        if self.classifier is None:
            return fuse_decisions(torch.stack(list(logits.values())), self.shape.fusion), logits
        joined = {
            "mean": lambda each: each.mean(dim=0),
            "sum": lambda each: each.sum(dim=0),
            "max": lambda each: each.amax(dim=0),
            "product": lambda each: math.prod(each.unbind()),
            "concatenation": lambda each: each.transpose(0, 1).flatten(1),
        }[self.shape.fusion](torch.stack(list(features.values())))
        return self.classifier(joined), logits

    def adopt(self, stored: dict[str, Tensor]) -> dict[str, Tensor]:
        """From another of these models: the branches in common. Any other starts from its all-in-focus backbone."""
        weights = self.state_dict()
        for name, fresh in weights.items():
            sibling = re.sub(r"^branches\.\w+\.backbone", "branches.focus.backbone", name)
            if ".backbone." in name:
                weights[name] = stored[name] if name in stored else stored[sibling]
            elif (
                name in stored
                and stored[name].shape[1:] == fresh.shape[1:]
                and ("classifier" in name or stored[name].shape == fresh.shape)
            ):
                weights[name] = stored[name]
        return weights


def fuse_decisions(logits: Tensor, fusion: str) -> Tensor:
    """(branches, B, K) logits to log-probabilities. Once they are made to sum to 1, sum and mean are the same."""
    logs = logits.log_softmax(dim=2)
    fused = logs.sum(dim=0) if fusion == "product" else logs.amax(dim=0) if fusion == "max" else logs.logsumexp(dim=0)
    return fused.log_softmax(dim=1)
