"""A model's card: all that is known of it besides its weights."""

from typing import Annotated, Any, Literal

import msgspec

from mien.imaging.measures import ACTIONS
from mien.modalities import DEFAULT, ModalityName

FORMAT = 5
# Labels hash these fields even at their defaults. The list is closed: a new field counts only where a card sets it.
_ALWAYS_WRITTEN = {
    *("format", "modality", "detector", "reader", "calibration", "scores", "init", "min_score", "fixed_side"),
    *("native_side", "largest_face", "size_penalty", "photos", "crops", "min_confidence", "min_size"),
    *("min_sharpness", "max_yaw"),
}

Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Weight = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class Training(msgspec.Struct, frozen=True, kw_only=True):
    """How one stage was made."""

    classes: tuple[str, ...]
    recipe: dict[str, Any]
    data: tuple[str, ...]
    samples: int
    fingerprint: str
    terms: str
    init: str | None = None
    version: str | None = None  # of mien


class DetectorCard(msgspec.Struct, frozen=True, kw_only=True):
    training: Training
    landmarks: bool  # whether they were trained
    min_score: Probability = 0.5
    # Photos are fitted into this side. Without it, their scale is sqrt(native_side / their side).
    fixed_side: Annotated[int, msgspec.Meta(ge=32, le=4096)] | None = None
    native_side: Annotated[int, msgspec.Meta(ge=32, le=4096)] = 280
    whole_cells: bool = False  # the scale is rounded so that the shorter side needs no padding
    largest_face: Annotated[int, msgspec.Meta(ge=32)] = 150  # in input pixels; larger ones need a coarser pass
    # A real face that is large gets a high score, so a middling one is mostly a hand or an animal. The logit of a
    # score falls by this much for each of two doublings above the size at which faces are easy.
    size_penalty: Annotated[float, msgspec.Meta(ge=0, le=100)] = 0

    @property
    def classes(self) -> tuple[str, ...]:
        return self.training.classes


class VerifierCard(msgspec.Struct, frozen=True, kw_only=True):
    training: Training
    landmarks: bool  # whether they were trained
    side: Annotated[int, msgspec.Meta(ge=8, le=1024)]
    margin: Annotated[float, msgspec.Meta(gt=0, le=8)]
    sure_score: Probability = 1  # of the detector; a large box that scores more needs no verifying
    mirror_below: Probability = 0  # a box that the two stages score lower is verified in mirror image too


class Head(msgspec.Struct, frozen=True, kw_only=True):
    """From `mien adapt`: a linear map from all of a reader's outputs to logits."""

    classes: tuple[str, ...]
    data: tuple[str, ...]
    samples: int
    fingerprint: str
    weights: tuple[tuple[float, ...], ...]  # for each class, with its bias last

    def __post_init__(self) -> None:
        if len(self.weights) != len(self.classes) or len({len(row) for row in self.weights}) != 1:
            raise ValueError("a head needs a row of weights for each class, all of one length")


class ReaderCard(msgspec.Struct, frozen=True, kw_only=True):
    training: Training
    side: Annotated[int, msgspec.Meta(ge=8, le=1024)]
    margin: Annotated[float, msgspec.Meta(gt=0, le=8)]
    filters: Literal["paper", "detail"] | None = None  # see imaging/filters.py, which loads too much to import here
    # Of a light field it takes the paper's inputs that are named here.
    parts: tuple[Literal["focus", "depth", "views"], ...] = ()
    # An answer less confident than this is averaged with that on the mirrored crop, which is right more often.
    mirror_below: Probability = 0
    head: Head | None = None
    actions: tuple[str, ...] = ()  # a reader that gives these takes colour, and gives points, pose, gaze and flaws too

    @property
    def classes(self) -> tuple[str, ...]:
        return (self.head or self.training).classes

    @property
    def takes_views(self) -> bool:
        """Rather than one picture: a model of the light-field paper, or one of mien 0.5 that weighs views itself."""
        return bool(self.parts) or self.training.recipe.get("stage") == "fusion"


StageCard = DetectorCard | VerifierCard | ReaderCard


class Blend(msgspec.Struct, frozen=True, kw_only=True):
    """The answer is the softmax of the stages' log-probabilities, weighted so."""

    detector: _Weight = 0
    reader: _Weight = 0
    min_confidence: Probability = 1  # an answer at or below it is uncertain


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    photos: Blend = Blend()
    crops: Blend = Blend()
    min_size: float = 0
    min_sharpness: float = 0
    max_yaw: float = 90


class Score(msgspec.Struct, frozen=True, kw_only=True):
    data: str
    split: str
    metric: str
    samples: int
    value: float  # in percent, as are the ends of its 95% interval
    low: float
    high: float


class Card(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    modality: ModalityName = DEFAULT
    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    detector: DetectorCard | None = None
    verifier: VerifierCard | None = None
    reader: ReaderCard | None = None
    calibration: Calibration = Calibration()
    scores: tuple[Score, ...] = ()
    note: str | None = None  # what to know first

    def __post_init__(self) -> None:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("a class is named twice")
        if self.reader and self.reader.classes != self.classes:
            raise ValueError("the reader has other classes than the model")
        if self.verifier and not self.detector:
            raise ValueError("a verifier needs a detector")

    @property
    def measures_points(self) -> bool:
        """And with them pitch, gaze and actions."""
        return bool(self.reader and self.reader.actions)

    @property
    def action_names(self) -> tuple[str, ...]:
        """A model that measures none has the usual columns, empty."""
        return (self.reader and self.reader.actions) or ACTIONS

    @property
    def stages(self) -> dict[str, StageCard]:
        return {name: stage for name in ("detector", "verifier", "reader") if (stage := getattr(self, name))}


def card_text(card: Card, stored: dict[str, Any]) -> bytes:
    """What is saved and hashed. `stored` is the JSON that the card was loaded from, whose fields all stay."""
    as_loaded = msgspec.json.decode(msgspec.json.encode(card), type=Card)  # where 0 has become 0.0
    return msgspec.json.encode(_written(as_loaded, stored))


def _written(value: object, stored: Any) -> object:
    if not isinstance(value, msgspec.Struct):
        return value
    # `structs.fields` would resolve every annotation, which costs start-up time.
    defaults = dict(zip(value.__struct_fields__[::-1], value.__struct_defaults__[::-1], strict=False))
    return {
        name: _written(field, stored.get(name) or {})
        for name, field in msgspec.structs.asdict(value).items()
        if name in stored or name in _ALWAYS_WRITTEN or field != defaults.get(name, msgspec.NODEFAULT)
    }
