"""The verifier's network, loss, card and graph."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace
from torch import Tensor
from torch.export import Dim
from torch.nn import functional

from mien.datasets.samples import Sample
from mien.errors import UsageError
from mien.inference.card import Training, VerifierCard
from mien.nets.verifier import VerifierNet
from mien.training.engine.task import Context
from mien.training.tasks.detector.mining import model_to_mine
from mien.training.tasks.detector.task import PastingTask, has_landmarks
from mien.training.tasks.verifier.mining import mine_decoys, mine_hard_decoys
from mien.training.tasks.verifier.recipes import RECIPES, VerifierRecipe
from mien.training.tasks.verifier.samples import Candidates

MIRROR_BELOW = 0.7  # see VerifierCard


class VerifierTask(PastingTask[VerifierRecipe]):
    recipe_type, named_recipes, stage, reframes = VerifierRecipe, RECIPES, "verifier", False
    other_init_stages = ("detector",)  # for its backbone

    @property
    def learns_classes(self) -> bool:
        return False

    def mined(self, photos: list[Sample], context: Context) -> list[Sample]:
        mine = mine_hard_decoys if self.recipe.hard and context.is_training else mine_decoys
        return mine(photos, model_to_mine(context.init), context.track)

    def pool(self, samples: list[Sample], context: Context) -> Candidates:
        return Candidates(self.pooled(samples, context), self.recipe)

    def build(self, *, pretrained: bool) -> VerifierNet:
        return VerifierNet(self.recipe.net, self.recipe.side, pretrained=pretrained)

    def measure(self, net: Any, batch: Any) -> dict[str, Tensor]:
        (logits, boxes, landmarks), is_face = net(batch.crop), batch.is_face.float()
        objectness = functional.binary_cross_entropy_with_logits(
            logits, is_face.nan_to_num(), is_face.isfinite().float()
        )
        box = _distances(boxes, batch.box).mean()
        points = (_distances(landmarks, batch.landmarks) * batch.landmark_weight.float()).mean()
        loss = self.recipe.objectness_weight * objectness + (0.7 * box + 0.5 * points)
        return {"loss": loss, "objectness": objectness, "box": box, "landmarks": points}

    def card(self, training: Training, samples: Sequence[Sample]) -> VerifierCard:
        recipe = self.recipe
        card = VerifierCard(training=training, landmarks=has_landmarks(samples), side=recipe.side, margin=recipe.margin)
        return replace(card, sure_score=recipe.sure_score, mirror_below=MIRROR_BELOW)

    def adjust(self, stages: dict[str, Any]) -> None:
        if not (detector := stages.get("detector")):
            raise UsageError("a verifier needs a detector: add a detector's run, or a --base")
        stages["detector"] = replace(detector, native_side=self.recipe.native_side, size_penalty=0, whole_cells=True)
        if not detector.landmarks:  # a box that is not verified would keep the detector's untrained ones
            stages["verifier"] = replace(stages["verifier"], sure_score=1)

    def graph_input(self) -> tuple[list[tuple[int, ...]], dict[int, Dim]]:
        return [(boxes, self.recipe.side, self.recipe.side, 3) for boxes in (3, 1)], {0: Dim("boxes")}

    def graph_outputs(self, net: Any, pixels: Tensor) -> dict[str, Tensor]:
        return dict(zip(("logits", "boxes", "landmarks"), net(pixels), strict=True))

    def int8_outputs(self) -> tuple[str, ...]:
        return ("logits",)


def _distances(given: Tensor, wanted: Tensor) -> Tensor:
    return ((given - wanted.nan_to_num()).abs() * wanted.isfinite()).flatten(1).sum(dim=1)
