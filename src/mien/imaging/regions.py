"""The regions of a face whose temperatures are taken, as ellipses that are placed by its 68 points."""

from typing import NamedTuple

import numpy as np

from mien.imaging.points import MOUTH_CORNERS, NOSE_TIP, eye_centres

REGIONS = NOSE, FOREHEAD, EYES, CHEEKS, MOUTH = ("nose", "forehead", "eyes", "cheeks", "mouth")
# In degrees of yaw: the far eye and cheek turn away, then nose and mouth reach the face's outline, then the rest does.
BOTH_SIDES_YAW, MIDDLE_YAW, MOST_TURN = 25, 32, 45
_LEAST_WIDTH = 0.6  # of what the yaw leads one to expect; points that huddle closer have missed a profile


class Patch(NamedTuple):
    """An ellipse. Places in the picture are complex numbers, x + iy."""

    region: str
    centre: complex
    across: complex  # its half axes
    down: complex

    def at(self, places: np.ndarray) -> np.ndarray:
        """From complex places within the unit circle to (..., 2) pixels."""
        return (self.centre + places.real * self.across + places.imag * self.down)[..., None].view(float)

    @property
    def area(self) -> float:
        return np.pi * abs((self.across.conjugate() * self.down).imag)


def patches_of(points: np.ndarray, yaw: float, pitch: float) -> list[Patch]:
    """Those that face the camera, of one face's (68, 2) points. The eyes and the cheeks have one on each side."""
    if not (np.isfinite(points).all() and max(abs(yaw), abs(pitch)) <= MOST_TURN):
        return []
    at, (left_eye, right_eye) = points @ [1, 1j], eye_centres(points) @ [1, 1j]
    # The lips move, so the unit is taken from what does not: 7 cm on an adult, however the head is turned.
    down = (at[31:36].mean() - (left_eye + right_eye) / 2) * 1.45
    across = (right_eye - left_eye) * 1.1
    if abs(across) <= _LEAST_WIDTH * abs(down) * np.cos(np.radians(yaw)):
        return []
    size = max(abs(down), abs(across))
    sideways = across / abs(across)
    down = 1j * sideways * size
    patches = [
        Patch(NOSE, at[NOSE_TIP], 0.1 * size * sideways, 0.1 * down),
        Patch(FOREHEAD, at[19:25].mean() - 0.27 * down, 0.3 * across, 0.12 * down),
    ]
    # The picture's left comes first. A head that turns to the picture's right shows that side.
    for side, (corner, lid, wing, jaw) in zip((1, -1), ((39, 41, 31, 2), (42, 46, 35, 14)), strict=True):
        if side * yaw >= -BOTH_SIDES_YAW:
            cheek = 0.3 * at[lid] + 0.35 * at[wing] + 0.35 * at[jaw] + 0.05 * down
            patches.append(Patch(EYES, at[corner] + side * 0.03 * across, 0.09 * size * sideways, 0.09 * down))
            patches.append(Patch(CHEEKS, cheek, 0.15 * across, 0.17 * down))
    left, right = at[list(MOUTH_CORNERS)]
    height = max(abs(at[57] - at[51]), 0.2 * size)
    patches.append(Patch(MOUTH, at[48:60].mean(), 0.45 * (right - left), 0.5j * height * sideways))
    return [each for each in patches if abs(yaw) <= MIDDLE_YAW or each.region not in (NOSE, MOUTH)]
