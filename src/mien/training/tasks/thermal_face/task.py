"""How the thermal face reader differs from that of photos."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from mien.datasets.samples import Sample
from mien.errors import UsageError
from mien.imaging.face import FER_MARGIN
from mien.inference.card import ReaderCard, Training
from mien.modalities import modality_named
from mien.nets.face_reader import GREY_SIDE, FaceNet
from mien.nets.thermal_face import ThermalFaceNet
from mien.training.engine.task import Context, StageLoader, Task, TrainedStage
from mien.training.engine.weights import unpack_into
from mien.training.tasks.face_reader.task import FaceTask
from mien.training.tasks.thermal_face.recipes import RECIPES, ThermalFaceRecipe
from mien.training.tasks.thermal_face.samples import ThermalFaces


class ThermalFaceTask(FaceTask):
    recipe_type, named_recipes = ThermalFaceRecipe, RECIPES
    recipe: ThermalFaceRecipe
    grey_reader: TrainedStage | None = None

    def load_sources(self, load: StageLoader, *, has_init: bool) -> Sequence[TrainedStage]:
        sources, name = super().load_sources(load, has_init=has_init), self.recipe.grey_reader
        if not name:
            if self.recipe.net.grey and self.recipe.kept == "grey":
                raise UsageError("name a run of thermal-reader with --set grey_reader=RUN, or --set net.grey=none")
            return sources
        self.grey_reader = load(name, ["reader"])
        theirs: Any = self.grey_reader.task.recipe
        framing = (getattr(theirs, "filters", None), theirs.side, getattr(theirs, "margin", None))
        is_fit = isinstance(theirs, ThermalFaceRecipe) or framing == ("detail", GREY_SIDE, FER_MARGIN)
        if not (is_fit and self.recipe.net.grey and self.grey_reader.task.classes == self.classes):
            raise UsageError(f"the grey reader {name} must come from thermal-reader, and have the same classes")
        return [*sources, self.grey_reader]

    def prepare(self, samples: list[Sample], context: Context) -> list[Sample]:
        measured = [each for each in samples if each.measures and np.isfinite(each.measures.points).all()]
        if not (measured or self.recipe.keeps_measures) and context.is_training:
            raise UsageError("this recipe needs measured faces beside the thermal ones; for your own, use finetune")
        is_negative = modality_named(self.recipe.modality).is_negative
        real = [
            replace(each, is_negative=is_negative(each.read())) if each.is_crop else each
            for each in samples
            if each.modality == self.recipe.modality
        ]
        # A detector of photos would miss most thermal profiles.
        is_thermal = context.init and context.init.card.modality == self.recipe.modality
        real = Task.prepare(self, real, context if is_thermal else context._replace(init=None))
        return real if self.recipe.keeps_measures else real + measured

    def pool(self, samples: list[Sample], context: Context) -> ThermalFaces:
        return ThermalFaces(samples, self.classes, self.recipe, context)

    def build(self, *, pretrained: bool) -> FaceNet:
        recipe = self.recipe
        net = ThermalFaceNet(recipe.net, recipe.side, recipe.margin, len(self.classes), pretrained=pretrained)
        if self.grey_reader and net.grey:
            unpack_into(net.grey, self.grey_reader.weights)
            net.has_own_grey = True
        for part in self._kept_parts(net):
            part.requires_grad_(False)
        return net

    def for_finetuning(self) -> ThermalFaceRecipe:
        return structs.replace(super().for_finetuning(), grey_reader=None)  # type: ignore[return-value]

    def public_recipe(self) -> ThermalFaceRecipe:
        name = self.recipe.grey_reader
        return structs.replace(super().public_recipe(), grey_reader=name and Path(name).name)  # type: ignore[return-value]

    def card(self, training: Training, samples: Sequence[Sample]) -> ReaderCard:
        return structs.replace(super().card(training, samples), mirror_below=1)
