"""Finding faces of every size."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from mien.imaging.boxes import centres, clip, intersections, ious, sizes
from mien.imaging.resample import pad_to_multiple, resize
from mien.inference.card import DetectorCard
from mien.inference.detections import SAME_FACE_IOU, VOTER_SCORE, Detections, merge_cells
from mien.inference.runtime import Graph
from mien.inference.verifier import CANDIDATE_SCORE, Verifier

OUTPUTS = ("boxes", "scores", "landmarks", "logits")
COARSEST_STRIDE = 32
PYRAMID_STEP = 3.5
MAX_ENLARGEMENT = 2
MAX_INPUT_SIDE = 8192
MAX_INPUT_PIXELS = 12_000_000
EASY_FACE = 16  # input pixels at which a face is found reliably
AMPLE_FACE = 32  # and at which the smallest face that is asked for needs no finer pass
SURE_FACE = 40  # and at which the verifier no longer improves a box
# So many boxes of under this size and over this score earn a finer pass around them. Sizes are in input pixels.
FEWEST_HINTS, HINT_FACE, HINT_SCORE = 2, 18, 0.3
CROWD_ZOOM, CROWD_MARGIN, CROWD_LARGEST = 1.5, 24, 48
# Up to this many times `largest_face`, a face gives a box of over this share of it and over this score.
TRACE_REACH, TRACE_SHARE, TRACE_SCORE = 2.4, 0.65, 0.01
# In a photo that is shrunk below this scale, a clear face may leave only a speck: a small box with next to no score.
SPECK_SCALE, SPECK_FACE, SPECK_SCORE = 0.3, 7.5, 1e-6
SPECKS, SPECK_VERIFIED = 12, 0.9  # how many of the best are verified, and the score that earns a finer pass
MOST_SPECK_ZOOM = 2.6


class Detector:
    def __init__(self, graph: Graph, card: DetectorCard, verifier: Verifier | None = None) -> None:
        self.graph, self.card, self.verifier = graph, card, verifier

    def find(self, image: np.ndarray, min_score: float, min_face: float | None = None) -> Detections:
        """The faces of an RGB picture, left to right."""
        height, width = image.shape[:2]
        finest = next(levels := pyramid(self.card, image, min_face))
        scale, floor = finest.shape[1] / width, CANDIDATE_SCORE if self.verifier else min_score
        parts, specks = self._passes(itertools.chain([finest], levels), (width, height), min(floor, VOTER_SCORE))
        found = merge_cells(Detections.joined(parts), floor)
        if self.verifier:
            if not min_face and (
                finer := self._specks(image, found, specks, scale) or self._crowd(image, found, scale)
            ):
                found = merge_cells(Detections.joined([*parts, finer]), floor)
            is_sure = (found.scores > self.verifier.card.sure_score) & (sizes(found.boxes) * scale >= SURE_FACE)
            found = Detections.joined([found.select(is_sure), self.verifier.review(image, found.select(~is_sure))])
            if len(found.scores) > 1:
                found = merge_cells(found, min_score)  # it may have moved two boxes onto one face
        if penalty := self.card.size_penalty:
            odds = np.exp(penalty * np.log2(sizes(found.boxes) * scale / EASY_FACE).clip(0, 2))
            found = found._replace(scores=found.scores / (found.scores + (1 - found.scores) * odds))
        found = found._replace(boxes=clip(found.boxes, width, height))
        if not (self.verifier or self).card.landmarks:
            found.landmarks[:] = np.nan
        found = found.select((found.scores > min_score) & (sizes(found.boxes) >= (min_face or 1)))
        return found.select(np.lexsort((found.boxes[:, 1], found.boxes[:, 0])))

    def _passes(
        self, levels: Iterable[np.ndarray], photo_size: tuple[int, int], floor: float
    ) -> tuple[list[Detections], Detections | None]:
        """The cells of each level that score above `floor` for a face of that level's sizes, and the first's specks."""
        parts, specks, largest_face = [], None, self.card.largest_face
        for depth, level in enumerate(levels):
            scale, least = level.shape[1] / photo_size[0], min(floor, TRACE_SCORE)
            has_specks = not depth and scale < SPECK_SCALE
            cells = self._cells(level, photo_size, SPECK_SCORE if has_specks else least)
            if has_specks:
                specks = cells.select(sizes(cells.boxes) * scale < HINT_FACE)
                cells = cells.select(cells.scores > least)
            spans = sizes(cells.boxes) * scale
            # Neighbouring passes share a band of sizes, so that no face falls between them.
            smallest = largest_face / PYRAMID_STEP / 2 if depth else 0
            largest = largest_face if min(level.shape[:2]) > largest_face else math.inf
            parts.append(cells.select((cells.scores > floor) & (smallest <= spans) & (spans <= largest)))
            # A face that is a little too large for a pass leaves a trace in it. So does one that it has found.
            is_in_reach = min(level.shape[:2]) < TRACE_REACH * largest_face and (cells.scores > 0.5).any()
            if self.verifier and is_in_reach:
                sure = parts[-1].boxes[parts[-1].scores > self.verifier.card.sure_score]
                traces = cells.boxes[spans > TRACE_SHARE * largest_face]
                if (ious(traces, sure) > SAME_FACE_IOU).any(axis=1).all():
                    break
        return parts, specks

    def _specks(
        self, image: np.ndarray, found: Detections, specks: Detections | None, scale: float
    ) -> Detections | None:
        """If a speck proves to be a face, there are likely others that left none: the cells of a finer pass."""
        if not (specks and self.verifier):
            return None
        specks = specks.select(~intersections(specks.boxes, found.boxes[found.scores > HINT_SCORE]).any(axis=1))
        specks = merge_cells(specks.select(np.argsort(-specks.scores, kind="stable")[: 8 * SPECKS]), 0)
        specks = specks.select(np.arange(min(SPECKS, len(specks.scores))))
        # The detector's size and score mean little here, so the verifier alone judges.
        boxes = np.tile(centres(specks.boxes), 2) + np.array([-1, -1, 1, 1]) * SPECK_FACE / scale / 2
        specks = self.verifier.review(image, specks._replace(boxes=boxes, scores=np.full(len(boxes), 0.5)))
        if not len(faces := specks.boxes[specks.scores > SPECK_VERIFIED]):
            return None
        needed = min(max(EASY_FACE / sizes(faces).min(), CROWD_ZOOM * scale), MOST_SPECK_ZOOM * scale)
        return self._finer(image, min(needed, _largest_scale(image)))

    def _crowd(self, image: np.ndarray, found: Detections, scale: float) -> Detections | None:
        """Where faces were barely large enough to be seen, smaller ones are likely: the cells of a finer pass there."""
        hints = found.boxes[(sizes(found.boxes) * scale < HINT_FACE) & (found.scores > HINT_SCORE)]
        if len(hints) < FEWEST_HINTS or scale >= 1:
            return None
        low = (hints[:, :2].min(axis=0) - CROWD_MARGIN / scale).clip(0).astype(int)
        high = (hints[:, 2:].max(axis=0) + CROWD_MARGIN / scale).astype(int)
        cells = self._finer(image[low[1] : high[1], low[0] : high[0]], scale * CROWD_ZOOM)
        return cells._replace(boxes=cells.boxes + np.tile(low, 2), landmarks=cells.landmarks + low)

    def _finer(self, region: np.ndarray, scale: float) -> Detections:
        """The cells of small faces."""
        extent = np.array(region.shape[1::-1])
        cells = self._cells(resize(region, *np.ceil(extent * scale).astype(int)), tuple(extent), CANDIDATE_SCORE)
        return cells.select(sizes(cells.boxes) * scale <= CROWD_LARGEST)

    def _cells(self, level: np.ndarray, photo_size: tuple[int, int], floor: float) -> Detections:
        """One pass's cells that score above `floor`, in the photo's pixels."""
        outputs = self.graph(pad_to_multiple(level, COARSEST_STRIDE)[None])
        likely = np.flatnonzero(outputs["scores"] > floor)
        boxes, scores, landmarks, logits = (outputs[name][..., likely].T for name in OUTPUTS)
        across, down = photo_size[0] / level.shape[1], photo_size[1] / level.shape[0]
        stretch, marks = np.array([across, down] * 2, np.float32), landmarks.reshape(-1, 5, 2)
        return Detections(boxes * stretch, scores, marks * stretch[:2], logits, np.zeros(len(scores), bool))


def pyramid(card: DetectorCard, image: np.ndarray, min_face: float | None) -> Iterator[np.ndarray]:
    """The picture at a size that follows its own, then smaller until a face that fills it is in reach."""
    height, width = image.shape[:2]
    if card.fixed_side:
        scale = card.fixed_side / max(width, height)
    else:
        scale = math.sqrt(card.native_side / math.sqrt(width * height))
        if card.whole_cells and (cells := round(scale * min(width, height) / COARSEST_STRIDE)) >= 4:
            scale = cells * COARSEST_STRIDE / min(width, height)
        if min_face:
            scale = min(scale, AMPLE_FACE / min_face)
    scale = min(
        max(scale, EASY_FACE / min_face if min_face else 0),
        math.inf if card.fixed_side and not min_face else MAX_ENLARGEMENT,
        _largest_scale(image),
    )
    while True:
        image = resize(image, max(1, round(width * scale)), max(1, round(height * scale)))
        yield image
        if min(image.shape[:2]) <= card.largest_face:
            return
        scale /= PYRAMID_STEP


def _largest_scale(image: np.ndarray) -> float:
    height, width = image.shape[:2]
    return min(MAX_INPUT_SIDE / max(width, height), math.sqrt(MAX_INPUT_PIXELS / (width * height)))
