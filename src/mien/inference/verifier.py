"""A close look at each of the detector's boxes, which settles whether it is a face and where exactly."""

from typing import NamedTuple

import numpy as np

from mien.imaging.boxes import centres, sizes
from mien.imaging.face import cut_around
from mien.inference.card import VerifierCard
from mien.inference.detections import Detections
from mien.inference.runtime import Graph

CANDIDATE_SCORE = 0.12  # the detector's, from which a box earns a look
OWN_WEIGHT = 0.6  # of the verifier's logit; the rest is the detector's
_SUREST = 1 - 1e-4


class Verifier(NamedTuple):
    graph: Graph
    card: VerifierCard

    def review(self, image: np.ndarray, found: Detections) -> Detections:
        if not len(found.boxes):
            return found
        middles, units = centres(found.boxes), sizes(found.boxes).clip(2)
        places = zip(middles, units * self.card.margin, strict=True)
        logits, boxes, landmarks = self.graph.in_batches(
            cut_around(image, middle, span, 0, self.card.side) for middle, span in places
        )
        first = found.scores.clip(max=_SUREST)
        joint = OWN_WEIGHT * logits.astype(float) + (1 - OWN_WEIGHT) * np.log(first / (1 - first))
        return found._replace(
            boxes=np.tile(middles, 2) + boxes * units[:, None],
            scores=np.exp(-np.logaddexp(0, -joint)),
            landmarks=middles[:, None] + landmarks * units[:, None, None],
        )
