"""Faces as a notebook shows them."""

import base64
import io
from html import escape

import numpy as np

from mien.faces import Faces
from mien.outputs.annotation import annotate

_SIDE, _MOST_ROWS = 720, 20


def html_of(faces: Faces, image: np.ndarray | None) -> str:
    """The annotated picture, if there is one, and a line for each of the first faces."""
    parts = []
    if image is not None:
        annotate(image, faces, _SIDE).save(file := io.BytesIO(), "JPEG", quality=88)
        source = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
        parts.append(f'<img src="{source}" alt="The picture, with its faces marked">')
    if not len(faces):
        return "".join([*parts, "<p>No face.</p>"])
    shown = faces[:_MOST_ROWS]
    rows = zip(shown.captions(), shown.boxes, shown.usable, shown.doubts, strict=True)
    parts.append("<table><tr><th></th><th>expression</th><th>box</th><th>usable</th><th>doubts</th></tr>")
    for number, (caption, box, usable, doubts) in enumerate(rows):
        cells = (number, caption, " ".join(f"{edge:.0f}" for edge in box), usable, doubts)
        parts.append(f"<tr>{''.join(f'<td>{escape(str(cell))}</td>' for cell in cells)}</tr>")
    more = f"<p>and {len(faces) - len(shown):,} more</p>" if len(faces) > len(shown) else ""
    return "".join([*parts, "</table>", more])
