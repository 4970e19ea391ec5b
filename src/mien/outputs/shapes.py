"""Smooth shapes and tags on a picture."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mien.imaging.boxes import sizes

type Colour = tuple[int, int, int]
type Outline = Literal["whole", "corners", "dashes"]

INK = (22, 24, 29)
_SMOOTHING = 3  # shapes are drawn this much larger, then reduced
_FRACTION_BITS = 4  # of OpenCV's coordinates


def draw_tag(canvas: Image.Image, place: np.ndarray, text: str, size: int, colour: Colour, *, hollow: bool) -> None:
    draw_box(canvas, place, size * 0.4, INK if hollow else colour)
    start = ((place[0] + place[2]) / 2, place[1] + size * 1.08)
    ink = colour if hollow else INK
    ImageDraw.Draw(canvas).text(start, text, ink, _font(size), anchor="ms", stroke_width=size / 60, stroke_fill=ink)


def tag_size(text: str, size: int) -> np.ndarray:
    return np.array([_font(size).getlength(text) + size * 0.9, size * 1.5])


def draw_box(
    canvas: Image.Image,
    box: np.ndarray,
    radius: float,
    colour: Colour,
    *,
    line: float | None = None,
    outline: Outline = "whole",
) -> None:
    """A rounded rectangle: filled, or a line of the given width. It gets a dark edge, to show on any background."""
    left, top, right, bottom = (round(edge) for edge in box)
    smoothing = _SMOOTHING if sizes(box) < 1000 else 1
    width, height = max(right - left, 1) * smoothing, max(bottom - top, 1) * smoothing
    mask = Image.new("L", (width, height))
    pen = ImageDraw.Draw(mask)
    style: dict[str, Any] = {"outline": 255, "width": round(line * smoothing)} if line else {"fill": 255}
    pen.rounded_rectangle((0, 0, width - 1, height - 1), round(radius * smoothing), **style)
    gaps: Sequence[tuple[float, float]] = [(0.28, 0.72)] if outline == "corners" else []
    if outline == "dashes":
        steps = 2 * int(np.clip(sizes(box) / (7 * (line or 1)), 2, 7)) + 1
        gaps = [(step / steps, (step + 0.8) / steps) for step in range(1, steps, 2)]
    for start, end in gaps:
        pen.rectangle((width * start, 0, width * end, height), 0)
        pen.rectangle((0, height * start, width, height * end), 0)
    edge = max(1, round((line or 0) / 3))
    shape = np.pad(np.asarray(mask.reduce(smoothing)), edge)
    for ink, cover in ((INK, cv2.dilate(shape, np.ones((2 * edge + 1,) * 2, np.uint8))), (colour, shape)):
        canvas.paste(ink, (left - edge, top - edge), Image.fromarray(cover))


def draw_lines(
    canvas: Image.Image, paths: Sequence[np.ndarray], width: float, colour: Colour, opacity: float = 1
) -> None:
    """Each path is (P, 2); one of a single point is a dot. They get a dark edge, to show on any skin."""
    if not (paths := [path for path in paths if np.isfinite(path).all()]):
        return
    places, edge = np.concatenate(paths), max(0.6, width / 4)
    low = np.floor(places.min(axis=0) - 2 * width - 2).clip(0).astype(int)
    high = np.minimum(np.ceil(places.max(axis=0) + 2 * width + 2), canvas.size).astype(int)
    if (high <= low).any():
        return
    smoothing = _SMOOTHING if (high - low).max() < 400 else 1
    scaled = [(((path - low) * smoothing - 0.5) * 2**_FRACTION_BITS).round().astype(np.int32) for path in paths]
    scaled = [np.vstack([path, path[-1:]]) for path in scaled]  # OpenCV draws nothing for a lone point
    for thickness, ink, strength in ((width + 2 * edge, INK, 0.7 * opacity), (width, colour, opacity)):
        mask = np.zeros((high - low)[::-1] * smoothing, np.uint8)
        pixels = max(1, round(thickness * smoothing - 1))  # OpenCV's smooth lines come out a pixel wider
        cv2.polylines(mask, scaled, False, round(255 * strength), pixels, cv2.LINE_AA, _FRACTION_BITS)
        canvas.paste(ink, tuple(low.tolist()), Image.fromarray(mask).reduce(smoothing))


@lru_cache(64)
def _font(size: int) -> Any:
    return ImageFont.load_default(size)
