"""A face's wireframe as SVG paths, so that the page draws what an annotated picture shows."""

from collections.abc import Iterable

import numpy as np

from mien.faces import Faces
from mien.imaging.boxes import sizes
from mien.imaging.regions import REGIONS, patches_of
from mien.outputs.wireframe import wireframe_of

BOX_SIDE = 200  # as the page's viewBox has it
_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 17))


def drawing_of(face: Faces) -> dict[str, str]:
    """In units in which the face's box spans 0 to `BOX_SIDE` both ways."""
    (strokes, gaze, pose), (corner, opposite) = wireframe_of(face), face.boxes[0].reshape(2, 2)
    scale, barb = BOX_SIDE / (opposite - corner).clip(1), float(sizes(face.boxes[0])) / 16

    def path(lines: Iterable[np.ndarray]) -> str:
        placed = (np.rint((line - corner) * scale).astype(int) for line in lines if np.isfinite(line).all())
        return "".join("M" + " ".join(map(str, line.ravel().tolist())) for line in placed)

    # On a thermal face, the points would only hide the regions.
    lines = {"regions": regions} if (regions := _regions_of(face)) else {"points": strokes}
    lines |= {"gaze": gaze.lines(barb), "pose": pose.lines(barb)}
    return {name: text for name, each in lines.items() if (text := path(each))}


def _regions_of(face: Faces) -> list[np.ndarray]:
    """The outlines of those that have a temperature."""
    known = {name for name, celsius in zip(REGIONS, face.region_celsius[0], strict=True) if np.isfinite(celsius)}
    patches = patches_of(face.points[0], face.yaw[0], face.pitch[0]) if known else []
    return [each.at(_CIRCLE) for each in patches if each.region in known]
