"""What a model's card says of a run."""

from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from mien.datasets.samples import Samples
from mien.datasets.sources import data_name
from mien.inference.card import DetectorCard, ReaderCard, StageCard, Training, VerifierCard
from mien.training.recipes import DetectorRecipe, FieldRecipe, FrameRecipe, ReaderRecipe, VerifierRecipe
from mien.training.run import Plan
from mien.training.scenes import LARGEST_FACE_SHARE

MIRROR_BELOW = 0.6


def stage_card(plan: Plan, trained_on: list[Samples]) -> StageCard:
    recipe = plan.recipe
    if isinstance(recipe, DetectorRecipe) and recipe.backbone_weights:
        recipe = replace(recipe, backbone_weights=Path(recipe.backbone_weights).name)  # cards travel; paths are private
    if isinstance(recipe, ReaderRecipe):
        recipe = replace(recipe, teachers=tuple(Path(name).name for name in recipe.teachers))
    assert plan.samples is not None
    training = Training(
        classes=plan.classes,
        recipe=msgspec.json.decode(msgspec.json.encode(recipe)),
        data=tuple(data_name(Path(path)) for path in plan.data),
        samples=plan.samples,
        fingerprint=plan.fingerprint,
        terms=recipe.terms,
        init=plan.init and Path(plan.init).name,
        version=plan.version or msgspec.UNSET,
    )
    if isinstance(recipe, FieldRecipe):
        return ReaderCard(training=training, side=recipe.side, margin=recipe.margin, parts=recipe.net.parts)
    if isinstance(recipe, ReaderRecipe | FrameRecipe):
        # On a new day, a thermal reader's confidence says little.
        mirror_below = 1 if recipe.modality == "thermal" else MIRROR_BELOW
        card = ReaderCard(training=training, side=recipe.side, margin=1, filters=recipe.filters or msgspec.UNSET)
        return (
            replace(card, margin=recipe.margin, mirror_below=mirror_below) if isinstance(recipe, ReaderRecipe) else card
        )
    landmarks = any(np.isfinite(photo.landmarks).any() for samples in trained_on for photo in samples.photos)
    if isinstance(recipe, VerifierRecipe):
        return VerifierCard(training=training, landmarks=landmarks, side=recipe.side, margin=recipe.margin)
    assert isinstance(recipe, DetectorRecipe)
    if recipe.view == "photos":
        return DetectorCard(training=training, landmarks=landmarks, fixed_side=recipe.side, largest_face=recipe.side)
    largest_face = round(0.85 * LARGEST_FACE_SHARE * recipe.side)
    return DetectorCard(
        training=training,
        landmarks=landmarks,
        largest_face=largest_face,
        native_side=recipe.native_side,
        size_penalty=recipe.size_penalty,
    )
