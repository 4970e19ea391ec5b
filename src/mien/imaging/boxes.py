"""Geometry of (N, 4) boxes given as x1, y1, x2, y2."""

import numpy as np


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def sizes(boxes: np.ndarray) -> np.ndarray:
    """A face's size is the side of a square of its box's area."""
    return np.sqrt(areas(boxes))


def clip(boxes: np.ndarray, width: int, height: int) -> np.ndarray:
    return np.clip(boxes, 0, np.array([width, height, width, height], boxes.dtype))


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M) areas in common."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    sides = np.maximum(sides, 0)
    return sides[..., 0] * sides[..., 1]


def ious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M) intersections over unions."""
    common = intersections(first, second)
    return common / np.maximum(areas(first)[:, None] + areas(second) - common, 1e-9)


def move_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """A face is an oval, so its turned box is that of the turned ellipse, not of the turned corners."""
    middles = centres(boxes) @ matrix[:, :2].T + matrix[:, 2]
    halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ (matrix[:, :2] ** 2).T)
    return np.hstack([middles - halves, middles + halves])
