"""What a report shows of photos: counts, the faces not to rely on, and the first pictures."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from mien.modalities.base import DecodeOptions
from mien.modalities.inputs import read_preview
from mien.summary.portraits import portrait, remark_on, thumbnail_of
from mien.summary.recording import Recording, reasons_in
from mien.summary.sources import Finder

MOST_PHOTOS = 200  # with a thumbnail
MOST_PORTRAITS, MOST_NAMED = 120, 5000  # of the faces that share a reason


@dataclass
class Sampled:
    """Counts all, and keeps the first."""

    count: int = 0
    first: list[Any] = field(default_factory=list)

    def add(self, entry: object) -> None:
        self.count += 1
        if self.count <= MOST_NAMED:
            self.first.append(entry)


class Gallery:
    """A face counts once: as sure, as uncertain but usable, or as not usable."""

    def __init__(self, options: DecodeOptions) -> None:
        self.options, self.count, self.faces, self.faceless = options, 0, 0, Sampled()
        self.sure, self.unsure = Counter[str](), Counter[str]()  # by expression
        self.unusable, self.uncertain = defaultdict[str, Sampled](Sampled), defaultdict[str, Sampled](Sampled)
        self.photos: list[dict[str, Any]] = []

    def add(self, recording: Recording, find: Finder) -> None:
        @cache
        def image() -> np.ndarray | None:
            file = find().file
            return read_preview(file, self.options) if file else None

        expressions = np.array(recording.classes)[recording.probabilities.argmax(axis=1)]
        is_unsure, is_unusable = recording.uncertain & recording.usable, ~recording.usable
        sure = Counter(expressions[~is_unsure & ~is_unusable].tolist())
        self.count, self.faces = self.count + 1, self.faces + len(expressions)
        self.sure += sure
        self.unsure.update(expressions[is_unsure].tolist())
        if not len(expressions):
            self.faceless.add(recording.source)
        for face in np.flatnonzero(is_unsure | is_unusable):
            reasons, box = reasons_in(recording.doubts[face]), recording.boxes[face]
            group = (self.unusable if is_unusable[face] else self.uncertain)[reasons[0]]
            pixels = image() if group.count < MOST_PORTRAITS else None
            reading = f"{expressions[face]}? {recording.probabilities[face].max():.0%}"
            group.add(
                {
                    "source": recording.source,
                    "corner": box[:2].round().astype(int).tolist() if len(expressions) > 1 else None,
                    # The expression of a face that is not usable would mislead.
                    "caption": ", ".join(reasons) if is_unusable[face] else reading,
                    "picture": None if pixels is None else portrait(pixels, box),
                }
            )
        if len(self.photos) < MOST_PHOTOS:
            picture = None if (pixels := image()) is None else thumbnail_of(pixels, recording)
            self.photos.append(
                {
                    "source": recording.source,
                    "models": recording.models,
                    "picture": picture,
                    "remark": remark_on(find().remark, has_pictures=bool(picture)),
                    "sure": sure,
                    "doubts": +Counter({"uncertain": int(is_unsure.sum()), "not usable": int(is_unusable.sum())}),
                }
            )
