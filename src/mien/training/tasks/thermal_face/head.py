"""A face's 68 points as a head in space, so that it can be drawn from any side."""

import math
from typing import NamedTuple, Self

import numpy as np

# How far forward each point lies on a mean head, in cm; measured on ICT-FaceKit's.
_DEPTHS = np.array([
    3.7, 3.9, 4.5, 5.2, 6.1, 7.3, 8.8, 10.3, 10.4, 10.3, 8.8, 7.3, 6.1, 5.2, 4.5, 3.9, 3.7,
    7.9, 9.0, 9.8, 10.5, 10.7, 10.7, 10.5, 9.8, 9.0, 7.9,
    10.7, 11.5, 12.3, 13.1, 10.9, 11.4, 11.6, 11.4, 10.9,
    8.6, 9.4, 9.5, 9.2, 9.4, 9.2, 9.2, 9.5, 9.4, 8.6, 9.2, 9.4,
    10.2, 11.2, 11.7, 11.8, 11.7, 11.2, 10.2, 10.9, 11.4, 11.5, 11.4, 10.9,
    10.1, 11.1, 11.3, 11.1, 10.1, 11.0, 11.3, 11.0,
])  # fmt: skip
_MIDDLE, _SPREAD = np.array([0, 0, _DEPTHS.mean()]), 4.0  # the points' mean, and how much their heights vary


class Head(NamedTuple):
    """Places on it are in cm: x to the picture's right, y down and z forward, from between the ear lobes."""

    points: np.ndarray  # (68, 3)
    pose: np.ndarray  # yaw, pitch and roll
    axes: np.ndarray  # (3, 2) the pixels that 1 cm along each axis moves by
    centre: np.ndarray  # of the points, in pixels

    @classmethod
    def under(cls, points: np.ndarray, pose: np.ndarray) -> Self:
        """The head of a mean depth that is seen at these (68, 2) pixels."""
        turn, centre = _rotation(*pose), points.mean(axis=0)
        scale = (points @ turn[:2, 1]).std() / (turn[:2, 1] @ turn[:2, 1]) / _SPREAD
        seen = (points - centre) / scale
        nearness = (_DEPTHS - _MIDDLE[2] - seen @ turn[:2, 2]) / turn[2, 2]
        return cls(np.column_stack([seen, nearness]) @ turn + _MIDDLE, pose, scale * turn[:2].T, centre)

    @property
    def scale(self) -> float:
        """Pixels in a cm."""
        return float(np.linalg.norm(self.axes[:, 0]))

    def turned(self, pose: np.ndarray) -> Self:
        return self._replace(pose=pose, axes=self.scale * _rotation(*pose)[:2].T)

    def pixels(self, places: np.ndarray) -> np.ndarray:
        return (places - _MIDDLE) @ self.axes + self.centre


def _rotation(*pose: float) -> np.ndarray:
    (cy, sy), (cp, sp), (cr, sr) = ((math.cos(angle), math.sin(angle)) for angle in map(math.radians, pose))
    yaw = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    pitch = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    return np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]]) @ yaw @ pitch
