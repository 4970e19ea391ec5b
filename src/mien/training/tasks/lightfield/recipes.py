"""The recipes for light fields."""

from typing import Annotated

import msgspec
from msgspec.structs import replace

from mien.modalities.lightfield.stacks import Part
from mien.nets.lightfield import FieldShape
from mien.training.engine.recipe import Positive, Recipe


class FieldRecipe(Recipe, frozen=True, kw_only=True, tag="field"):
    """One of the light-field paper's models."""

    net: FieldShape = FieldShape()
    side: Annotated[int, msgspec.Meta(ge=32)] = 100  # a crop's height; its width is three quarters of that
    margin: Positive = 1.3
    jitter: Annotated[float, msgspec.Meta(ge=0, le=0.3)] = 0.15  # the most zoom and shear; a hundredth of the degrees
    flat: bool = False  # pre-training, on plain photos
    depth_model: str | None = None  # an ONNX file that gives those a depth map

    def __post_init__(self) -> None:
        if self.flat and set(self.net.parts) - {"focus", *(["depth"] if self.depth_model else [])}:
            raise ValueError("plain photos have no views, and no depth without a depth_model")


_FIELD = FieldRecipe(
    modality="lightfield",
    epochs=1000,
    batch=16,
    optimiser="adam",
    rate=1e-4,
    final_rate=1e-6,
    decay="plateau",
    best="accuracy",
    patience=10,
    weight_decay=0,
)
# A study trains dozens of models, so this one has a fixed, short schedule.
_SHORT = FieldRecipe(
    modality="lightfield",
    epochs=2,
    epoch_samples=4000,
    batch=32,
    optimiser="adam",
    rate=1e-3,
    decay="cosine",
    jitter=0.05,
    weight_decay=0,
)
FIELD_MODELS: dict[str, tuple[Part, ...]] = {
    "m1": ("focus",),
    "m2": ("depth",),
    "m3": ("views",),
    "m4": ("views", "depth"),
    "m5": ("views", "focus"),
    "m6": ("focus", "depth"),
    "m7": ("views", "focus", "depth"),
}
FIELD_RECIPES = {
    **{f"lightfield-{name}": replace(_FIELD, net=FieldShape(parts=parts)) for name, parts in FIELD_MODELS.items()},
    "lightfield-pretrain": replace(_FIELD, net=FieldShape(parts=("focus",)), flat=True),
    "lightfield-short": _SHORT,
    "lightfield-b0": replace(
        _SHORT,
        net=FieldShape(backbone="tf_efficientnetv2_b0.in1k", width=128, dropout=0.1),
        epoch_samples=800,
        batch=16,
    ),
    "lightfield-small": replace(
        _FIELD, net=FieldShape(backbone="mobilenetv3_small_100.lamb_in1k", width=128), side=64, rate=1e-3, epochs=30
    ),
}
