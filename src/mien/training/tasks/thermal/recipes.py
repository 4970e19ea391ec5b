"""The recipes of the thermal paper's classifier."""

from typing import Annotated

import msgspec

from mien.imaging.filters import Filters
from mien.nets.thermal import ThermalShape
from mien.training.engine.recipe import Recipe, Share


class FrameRecipe(Recipe, frozen=True, kw_only=True, tag="frames"):
    """The thermal paper's classifier. It is exported as a reader whose crop is the whole frame."""

    net: ThermalShape = ThermalShape()
    side: Annotated[int, msgspec.Meta(ge=32)] = 224
    filters: Filters | None = "paper"
    jitter: Share = 0.1  # the most shift and zoom, as shares; and a hundred times that in degrees


_B0 = "efficientnet_b0.ra_in1k"
RECIPES = {
    "thermal-paper": FrameRecipe(
        modality="thermal",
        net=ThermalShape(pooled_shortcuts=True),
        epochs=50,
        patience=10,
        batch=16,
        optimiser="adam-l2",
        rate=1e-4,
        final_rate=1e-4,
        warmup_steps=0,
        weight_decay=1e-4,
    ),
    "thermal-paper-b0": FrameRecipe(
        modality="thermal",
        net=ThermalShape(backbone=_B0, pooled_shortcuts=True),
        epochs=12,
        batch=16,
        optimiser="adam",
        rate=6e-4,
        decay="cosine",
    ),
    "thermal-small": FrameRecipe(
        modality="thermal",
        net=ThermalShape(backbone=_B0, head_width=16, pooled_shortcuts=True, dropout=0.1),
        side=96,
        jitter=0.03,
        epochs=8,
        batch=32,
        rate=1.5e-3,
    ),
}
