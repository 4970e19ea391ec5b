"""A close look at each of the detector's boxes, which settles whether it is a face and where exactly."""

from typing import NamedTuple

import cv2
import numpy as np

from mien.imaging.boxes import centres, move_boxes, sizes
from mien.imaging.face import cut_around, rolls_of
from mien.imaging.resample import view_matrix
from mien.inference.card import VerifierCard
from mien.inference.detections import Detections
from mien.inference.runtime import Graph

CANDIDATE_SCORE = 0.08  # the detector's, from which a box earns a look
CLEAR_SIZE = 16  # pixels; up to this the detector's landmarks are guesses, and from twice this they are trusted
HOPELESS_SCORE = 0.2  # of both stages; the mirror image would not make such a box a face
_SUREST = 1 - 1e-4


class Verifier(NamedTuple):
    graph: Graph
    card: VerifierCard

    def review(self, image: np.ndarray, found: Detections) -> Detections:
        if not len(found.boxes):
            return found
        # Turned upright first: each stage understates a lean, and what is left of it is then small.
        spans = sizes(found.boxes).clip(2)
        rolls = rolls_of(found.landmarks) * (spans / CLEAR_SIZE - 1).clip(0, 1)
        places = list(zip(centres(found.boxes), spans.tolist(), rolls.tolist(), strict=True))
        margin, side = self.card.margin, self.card.side
        crops = [cut_around(image, middle, size * margin, roll, side) for middle, size, roll in places]
        outputs = self.graph.in_batches(crops)
        logits, boxes, landmarks = outputs["logits"].astype(float), outputs["boxes"], outputs["landmarks"]
        scores = _joint(found.scores, logits)
        if len(unsure := np.flatnonzero((scores > HOPELESS_SCORE) & (scores < self.card.mirror_below))):
            mirrored = self.graph.in_batches(crops[box][:, ::-1] for box in unsure)["logits"]
            scores[unsure] = _joint(found.scores[unsure], (logits[unsure] + mirrored) / 2)
        backs = np.array(
            [cv2.invertAffineTransform(view_matrix(middle, 1 / size, roll, 0, 0)) for middle, size, roll in places]
        )
        return found._replace(
            boxes=np.concatenate([move_boxes(box[None], back) for box, back in zip(boxes, backs, strict=True)]),
            scores=scores,
            landmarks=landmarks @ backs[..., :2].mT + backs[:, None, :, 2],
        )


def _joint(scores: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Of the detector's scores and the verifier's logits."""
    scores = scores.clip(max=_SUREST)
    return np.exp(-np.logaddexp(0, -(logits + np.log(scores / (1 - scores))) / 2))
