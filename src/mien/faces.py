"""The result for one frame, and the table's columns that hold it."""

import sys
import weakref
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from types import SimpleNamespace
from typing import Any, ClassVar, Literal

import msgspec
import numpy as np

from mien.errors import InputError
from mien.imaging.boxes import sizes
from mien.imaging.regions import REGIONS

EXPRESSIONS = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")
NO_TRACK = -1
LOW_CONFIDENCE = "low confidence"  # the one doubt that is about the expression, and not about the picture
BOX = ("x1", "y1", "x2", "y2")


@dataclass(frozen=True)
class Column:
    """One column of the table, or the several that hold one array of `Faces`."""

    name: str | tuple[str, ...]
    field: str | None  # a field or property of Faces; None if the row's frame gives the value
    kind: type
    description: str
    digits: str = ".0f"  # as `format` takes them
    empty: object = np.nan  # what an empty cell is in the array
    each: str | None = None  # the names, in Faces and in a model's card, that fill the `{}` of `name`
    axes: tuple[int, ...] | None = None  # of a face's values, if several; the first varies fastest along a row
    shown: Literal["always", "if measured", "on request"] = "always"

    def names(self, model: object) -> tuple[str, ...]:
        """`model` is a card, or Faces."""
        names = (self.name,) if isinstance(self.name, str) else self.name
        return tuple(map(names[0].format, getattr(model, self.each, ()))) if self.each else names

    def shape(self, model: object) -> tuple[int, ...]:
        """Of one face's values."""
        if self.each:
            return (len(getattr(model, self.each, ())),)
        return self.axes or (() if isinstance(self.name, str) else (len(self.name),))


_CELSIUS, _DEPTHS = ("mean_celsius", "max_celsius"), ("disparity", "relief")
_REGIONS = tuple(f"{region}_celsius" for region in REGIONS)
_GAZE, _POINTS = ("gaze_x", "gaze_y"), tuple(f"{axis}_{number}" for axis in "xy" for number in range(68))
_LANDMARKS = tuple(f"landmark_{axis}_{number}" for axis in "xy" for number in range(5))

# In the table's order. Rows, the way back from them, pandas and the API's schema all follow from this.
COLUMNS = (
    Column("source", None, str, "The path as given or found, or an upload's name."),
    Column("frame", None, int, "Its number from 0; empty for a photo."),
    Column("time_s", None, float, "The frame's presentation time; empty for a photo."),
    Column("status", None, str, "ok, no_face or error."),
    Column("face", None, int, "Its number within the frame, left to right."),
    Column("track", "tracks", int, "Who it is within one video.", empty=NO_TRACK),
    Column(BOX, "boxes", float, "An edge of the box, in pixels of the upright picture.", ".1f"),
    Column("score", "scores", float, "That it is a face.", ".4f"),
    Column("expression", "expressions", str, "The likeliest class."),
    Column("confidence", "confidences", float, "That class's calibrated probability.", ".6g"),
    Column("uncertain", "uncertain", bool, "Whether the answer should not be relied on."),
    Column("usable", "usable_if_judged", bool, "Whether the picture shows the face well enough to measure it."),
    Column("yaw", "yaw", float, "Degrees, positive towards the picture's right.", ".1f"),
    Column("pitch", "pitch", float, "Degrees, positive upwards.", ".1f"),
    Column("roll", "roll", float, "Degrees, positive clockwise.", ".1f"),
    Column(_GAZE, "gaze", float, "Within the head, from -1 to 1, positive to the picture's right and upwards.", ".3f"),
    Column("{}", "actions", float, "A facial action's strength, from 0 to 1.", ".3f", each="action_names"),
    Column(_POINTS, "points", float, "One of iBUG's 68 points, in pixels.", ".2f", axes=(68, 2), shown="on request"),
    Column(_LANDMARKS, "landmarks", float, "Eyes, nose tip, mouth corners.", ".1f", axes=(5, 2), shown="on request"),
    Column("p_{}", "probabilities", float, "One for each class; they sum to 1.", ".6g", empty=0.0, each="classes"),
    Column(_CELSIUS, "celsius", float, "Of the skin, with thermal input.", ".2f", shown="if measured"),
    Column(_REGIONS, "region_celsius", float, "Empty where the region is not in view.", ".2f", shown="if measured"),
    Column(_DEPTHS, "depths", float, "In pixels from view to view, with a light field.", ".3f", shown="if measured"),
    Column("model", None, str, "Its name and short hash."),
    Column("message", "doubts", str, "Why the row is an error or uncertain.", empty=""),
)


class Names(list[str]):
    """A list, except that comparing it with one name gives a mask, as an array would."""

    def __eq__(self, other: object) -> Any:
        return np.array(self, str) == other if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return ~(self == other) if isinstance(other, str) else super().__ne__(other)


class Picture(weakref.ref):
    """The image that faces were found in, while it is still about. Results that are kept hold no pictures."""

    # A notebook shows a result after its call has returned, when nobody else holds the image.
    _latest: ClassVar[deque[np.ndarray]] = deque(maxlen=4)

    @classmethod
    def of(cls, image: np.ndarray) -> Picture:
        if "IPython" in sys.modules or "marimo" in sys.modules:
            cls._latest.append(image)
        return cls(image)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()


@dataclass(frozen=True, eq=False, repr=False)
class Faces:
    """The N faces of a frame, left to right, as aligned arrays. Indexing selects from all of them.

    What the model does not measure, or cannot see, is NaN.
    """

    classes: tuple[str, ...]
    action_names: tuple[str, ...]  # such as `au12`
    boxes: np.ndarray  # (N, 4) x1, y1, x2, y2 in pixels of the upright picture
    scores: np.ndarray  # (N,) that it is a face
    probabilities: np.ndarray  # (N, K) in the order of `classes`; rows sum to 1
    landmarks: np.ndarray  # (N, 5, 2) eyes, nose tip, mouth corners
    yaw: np.ndarray  # (N,) degrees, positive towards the picture's right
    pitch: np.ndarray  # (N,) degrees, positive upwards
    roll: np.ndarray  # (N,) degrees, positive clockwise
    points: np.ndarray  # (N, 68, 2) iBUG's, in pixels
    gaze: np.ndarray  # (N, 2) within the head, from -1 to 1, positive to the picture's right and upwards
    actions: np.ndarray  # (N, A) from 0 to 1, in the order of `action_names`
    doubts: np.ndarray  # (N,) why an answer should not be relied on, or ""
    tracks: np.ndarray  # (N,) NO_TRACK in a photo
    celsius: np.ndarray  # (N, 2) the skin's mean and maximum; NaN unless a thermal file holds true temperatures
    region_celsius: np.ndarray  # (N, 5) nose, forehead, eyes, cheeks and mouth; NaN too where one is not in view
    depths: np.ndarray  # (N, 2) the face's disparity and its relief; NaN except in a light field
    picture: Picture | None = None  # for a notebook to draw on

    def __post_init__(self) -> None:
        for name, column in ARRAYS.items():
            if (shape := getattr(self, name).shape) != (expected := (len(self.boxes), *column.shape(self))):
                raise ValueError(f"{name} has shape {shape}, not {expected}")

    @staticmethod
    def of(classes: tuple[str, ...], boxes: np.ndarray, **known: Any) -> Faces:
        """What is not given is empty."""
        given: dict[str, Any] = dict.fromkeys(NAME_LISTS, ()) | known | {"classes": classes, "boxes": boxes}
        model, unknown = SimpleNamespace(**given), ARRAYS.keys() - given.keys()
        given |= {name: np.full((len(boxes), *ARRAYS[name].shape(model)), ARRAYS[name].empty) for name in unknown}
        return Faces(**given)

    @property
    def expressions(self) -> Names:
        return Names(self.classes[index] for index in self.probabilities.argmax(axis=1))

    @property
    def confidences(self) -> np.ndarray:
        return self.probabilities.max(axis=1)

    @property
    def uncertain(self) -> np.ndarray:
        return self.doubts != ""

    @property
    def usable(self) -> np.ndarray:
        """Whether the picture shows the face well enough, however clear its expression is."""
        return (self.doubts == "") | (self.doubts == LOW_CONFIDENCE)

    @property
    def usable_if_judged(self) -> np.ndarray:
        """For the table: NaN from a model that measures no pose, as that cannot tell a covered face either."""
        return np.where(np.isnan(self.pitch), np.nan, self.usable)

    @property
    def intensities(self) -> np.ndarray:
        """(N, K) each class's log-odds against neutral, or NaN if the model has no such class."""
        logs = np.log(self.probabilities.clip(np.finfo(float).tiny))
        return logs - (logs[:, [self.classes.index("neutral")]] if "neutral" in self.classes else np.nan)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, selection: int | slice | list[int] | np.ndarray) -> Faces:
        chosen = np.atleast_1d(np.arange(len(self))[selection])
        return replace(self, **{name: getattr(self, name)[chosen] for name in ARRAYS})

    def __iter__(self) -> Iterator[Faces]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"Faces({', '.join(self.captions())})"

    def _repr_html_(self) -> str:
        from mien.outputs.notebook import html_of

        return html_of(self, self.picture() if self.picture else None)

    def to_json(self) -> str:
        """An object with each array under its own name, as nested lists. NaN is `null`."""
        arrays = {name: np.asarray(getattr(self, name)).tolist() for name in (*_DERIVED, *ARRAYS)}
        return msgspec.json.encode({name: getattr(self, name) for name in sorted(NAME_LISTS)} | arrays).decode()

    @staticmethod
    def from_json(text: str | bytes) -> Faces:
        """Back from `to_json`. An array that the text lacks is empty."""
        try:
            given = msgspec.json.decode(text, type=dict[str, list[Any]])
            known: dict[str, Any] = {name: tuple(given[name]) for name in NAME_LISTS}
            model, count = SimpleNamespace(**known), len(given["boxes"])
            for name in ARRAYS.keys() & given.keys():
                values = np.array(given[name], type(ARRAYS[name].empty))
                known[name] = values if count else values.reshape(0, *ARRAYS[name].shape(model))
            return Faces.of(**known)
        except (msgspec.DecodeError, KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"not what Faces.to_json writes: {error}") from error

    def largest(self) -> Faces:
        """That one face, or none."""
        return self[np.argsort(-sizes(self.boxes), kind="stable")[:1]]

    def captions(self) -> list[str]:
        """`happy 93%` for each face, or `happy? 51%` if it is uncertain."""
        answers = zip(self.expressions, self.uncertain, self.confidences, strict=True)
        return [f"{name}{'?' if unsure else ''} {min(confidence, 0.99):.0%}" for name, unsure, confidence in answers]


# The columns that Faces stores, by field; it derives the others.
ARRAYS = {field.name: column for field in fields(Faces) for column in COLUMNS if column.field == field.name}
NAME_LISTS = {column.each for column in COLUMNS if column.each}  # the other fields, such as `classes`
_DERIVED = ("expressions", "confidences", "uncertain", "usable")  # that the JSON form has too
