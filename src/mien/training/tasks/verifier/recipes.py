"""The verifier's recipes."""

from typing import Annotated

import msgspec
from msgspec.structs import replace

from mien.inference.card import Probability
from mien.nets.verifier import VerifierShape
from mien.training.engine.recipe import Weight
from mien.training.tasks.detector.recipes import PastingRecipe


class VerifierRecipe(PastingRecipe, frozen=True, kw_only=True, tag="verifier"):
    """It learns from the false boxes of the --init model's detector."""

    net: VerifierShape = VerifierShape()
    side: Annotated[int, msgspec.Meta(ge=32, le=1024, multiple_of=32)] = 64
    margin: Annotated[float, msgspec.Meta(ge=1, le=8)] = 2.2
    native_side: Annotated[int, msgspec.Meta(ge=32, le=4096)] = 160  # for the detector, which can then be coarser
    hard: bool = False  # it learns from what fools that model's verifier too; see mining.py
    objectness_weight: Weight = 1.0
    sure_score: Probability = 1  # for its card; see inference/card.py

    def __post_init__(self) -> None:
        if self.best == "accuracy":
            raise ValueError("a verifier's best epoch goes by its loss")


_VERIFIER = VerifierRecipe(epochs=30, epoch_samples=32768, val_samples=3000, batch=128, rate=1.5e-3)
_HARD = replace(_VERIFIER, hard=True, objectness_weight=3, epochs=20, rate=1.2e-3, seed=4)
_PASTED = replace(
    _HARD,
    pasted=0.3,
    hardship=0.14,
    native_side=190,
    epochs=81,
    epoch_samples=16384,
    val_samples=512,
    batch=256,
    seed=5,
)
RECIPES = {
    "verifier": _VERIFIER,
    "verifier-hard": _HARD,
    "thermal-verifier": replace(
        _VERIFIER,
        modality="thermal",
        native_side=240,
        objectness_weight=3,
        epochs=10,
        epoch_samples=8192,
        val_samples=768,
        batch=64,
        rate=1e-3,
    ),
    "verifier-pasted": _PASTED,
    "verifier-further": replace(_PASTED, epochs=24, batch=128, rate=5e-4, seed=6),
    "verifier-last": replace(_PASTED, epochs=36, batch=128, rate=6e-4, seed=7, sure_score=0.95),
}
