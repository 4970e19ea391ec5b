"""Opens the models and runs of mien 0.5 whose reader weighs a light field's views itself. None is trained any more."""

from typing import Any

import numpy as np
from msgspec.structs import asdict
from torch.export import Dim

from mien.modalities.lightfield.field import FACE_VIEWS
from mien.nets.multi_view import MultiViewNet
from mien.training.tasks.reader.recipes import ReaderRecipe
from mien.training.tasks.reader.task import ReaderTask


class FusionRecipe(ReaderRecipe, frozen=True, kw_only=True, tag="fusion"):
    frozen: bool = True
    pixel_weight: float = 4.0


class FusionTask(ReaderTask[FusionRecipe]):
    recipe_type, named_recipes = FusionRecipe, dict[str, FusionRecipe]()

    def build(self, *, pretrained: bool) -> MultiViewNet:
        return MultiViewNet(self.recipe.net, len(self.classes), pretrained=pretrained)

    def for_finetuning(self) -> Any:
        """Only its reader learns on, and is then given the mean of the views."""
        fields = asdict(super().for_finetuning())
        return ReaderRecipe(**{name: fields[name] for name in ReaderRecipe.__struct_fields__})

    def graph_input(self) -> tuple[list[tuple[int, ...]], dict[int, Dim]]:
        side = self.recipe.side
        return [(3, 17, side, side), (1, 9, side, side)], {0: Dim("faces"), 1: Dim("views")}

    def int8_outputs(self) -> tuple[str, ...]:
        return ()

    def view_offsets(self, scene: Any) -> np.ndarray:
        return scene.nearest(FACE_VIEWS).offsets
