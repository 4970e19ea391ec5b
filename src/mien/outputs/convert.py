"""Results in the types of other libraries."""

import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from mien.errors import needs
from mien.faces import COLUMNS, NO_TRACK, Faces
from mien.media.frame import Frame
from mien.outputs.rows import Row, columns, face_rows

if TYPE_CHECKING:
    import pandas
    import supervision

_KINDS = {str: "string", int: "Int64", float: "float64", bool: "boolean"}
_DATA = ("uncertain", "usable", "probabilities", "intensities", "points", "yaw", "pitch", "roll", "gaze", "actions")


def to_pandas(results: Faces | Iterable[Faces | tuple[Frame, Faces]], *, points: bool = False) -> pandas.DataFrame:
    """The table, less its column `model`: of one picture's faces, of a list of such, or of all that a stream yields.

    In a list, a picture's `source` is its index. With `points`, the table has the 68 points too.
    """
    rows, examples, asked = [], dict[object, Faces](), ["points"] if points else []
    for number, result in enumerate([results] if isinstance(results, Faces) else results):
        source = "" if result is results else str(number)
        frame, faces = (Frame(source, np.empty(0)), result) if isinstance(result, Faces) else result
        examples.setdefault((faces.classes, faces.action_names), faces)
        rows += face_rows(frame, faces, "", asked) if len(faces) or faces is not results else []
    known = {name for row in rows for name in row}
    optional = [*asked, *(column.field for column in COLUMNS if known.intersection(column.names(None)))]
    return data_frame(
        {name: kind for name, kind in columns(examples.values(), optional).items() if name != "model"}, rows
    )


def data_frame(kinds: dict[str, type], rows: Iterable[Row]) -> pandas.DataFrame:
    with needs("pandas"):
        import pandas

    def part(some: Iterable[Row]) -> pandas.DataFrame:
        return pandas.DataFrame(list(some), columns=list(kinds)).astype({name: _KINDS[kinds[name]] for name in kinds})

    # Rows take far more memory than a DataFrame, so only some exist at a time.
    return pandas.concat([*map(part, itertools.batched(rows, 50_000, strict=False))] or [part([])], ignore_index=True)


def to_supervision(faces: Faces) -> supervision.Detections:
    """The class is the expression, and `confidence` its probability. `data` has `score`, `uncertain` and the rest."""
    with needs("supervision"):
        import supervision
    return supervision.Detections(
        xyxy=faces.boxes.astype(np.float32),
        confidence=faces.confidences,
        class_id=faces.probabilities.argmax(axis=1),
        tracker_id=None if (faces.tracks == NO_TRACK).any() else faces.tracks,
        data={
            "class_name": np.array(faces.expressions, str),
            "score": faces.scores,
            **{name: getattr(faces, name) for name in _DATA},
        },
    )
