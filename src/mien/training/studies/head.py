"""A 3D face that is fitted to a photo's points, takes the photo as its skin, and is posed anew.

Places are in pixels, with x to the right, y down and z towards the camera. The first pixel spans 0 to 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.optimize import lsq_linear

from mien.imaging import degrade

# Among iBUG's 68 points: the outline, whose points slide as the head turns; eyes and mouth; where lips meet.
OUTLINE, HOLES, LIPS = slice(0, 17), (slice(36, 42), slice(42, 48), slice(60, 68)), [62, 66]
HOLE_REACH = 3.5  # cm from the middle of a hole, within which its rim lies and no other
# How many cm of misfit at one point weigh as much as one identity mode's deviation, or one action in full.
IDENTITY_COST, ACTION_COST = 0.12, 0.6


class Fit(NamedTuple):
    identity: np.ndarray
    actions: np.ndarray  # from 0 to 1
    camera: np.ndarray  # (3, 3) from the model's cm to pixels
    vertices: np.ndarray  # (V, 3) in the photo

    @property
    def scale(self) -> float:
        """Pixels in a cm."""
        return float(np.linalg.norm(self.camera[0]))


class Skin(NamedTuple):
    """A posed head as a camera sees it."""

    colours: np.ndarray  # (H, W, 3) float; the photo's surroundings follow the head
    cover: np.ndarray  # (H, W) 1 on the head
    height: np.ndarray  # (H, W) its z, continued smoothly beyond its edge


@dataclass(frozen=True)
class HeadModel:
    """ICT-FaceKit's face, in cm, with x to the right, y up and z out."""

    neutral: np.ndarray  # (V, 3)
    triangles: np.ndarray  # (T, 3)
    landmarks: np.ndarray  # the vertices of the 68 points
    action_names: np.ndarray
    actions: np.ndarray  # (A, V, 3) offsets
    identities: np.ndarray  # (I, V, 3) offsets

    @staticmethod
    def load(path: Path) -> HeadModel:
        with np.load(path) as arrays:
            return HeadModel(
                **{name: each.astype("f4") if each.dtype.kind == "f" else each for name, each in arrays.items()}
            )

    def strengths(self, named: Mapping[str, float]) -> np.ndarray:
        """Of all actions. A name without `_L` or `_R` means both sides."""
        return np.array([named.get(name.partition("_")[0], 0) for name in self.action_names])

    def fit(self, points: np.ndarray, identity: np.ndarray | None = None) -> Fit:
        """The head whose 68 points lie on these. Given an `identity`, only its actions and its pose are free."""
        rest = self.neutral if identity is None else self.neutral + np.tensordot(identity, self.identities, 1)
        free = len(self.identities) if identity is None else 0
        modes = np.concatenate([self.identities[:free, self.landmarks], self.actions[:, self.landmarks]])
        is_action = np.arange(len(modes)) >= free
        costs, bounds = np.where(is_action, ACTION_COST, IDENTITY_COST), np.where(is_action, [[0], [1]], [[-3], [3]])
        trust = np.ones((len(points), 1))
        trust[OUTLINE] = 0.25
        shape = rest[self.landmarks]
        camera, shift = _camera(shape, points, trust)
        for _ in range(3):
            # Small changes of size, turn and place are free, or else the modes would stand in for them.
            moves = [shape, *np.cross(np.eye(3)[:, None], shape), *np.eye(2, 3)[:, None].repeat(len(shape), axis=1)]
            weight = trust / np.linalg.norm(camera[0])
            seen = (np.concatenate([modes, moves]) @ camera[:2].T * weight).reshape(-1, points.size).T
            system = np.vstack([seen, costs[:, None] * np.eye(len(modes), seen.shape[1])])
            wanted = np.append((points - shift - rest[self.landmarks] @ camera[:2].T) * weight, 0 * costs)
            limits = np.hstack([bounds, [[-np.inf] * len(moves), [np.inf] * len(moves)]])
            amounts = lsq_linear(system, wanted, tuple(limits), "bvls").x[: len(modes)]
            shape = rest[self.landmarks] + np.tensordot(amounts, modes, 1)
            camera, shift = _camera(shape, points, trust)
        identity, actions = amounts[:free] if identity is None else identity, amounts[free:]
        shape = self.neutral + np.tensordot(identity, self.identities, 1) + np.tensordot(actions, self.actions, 1)
        vertices = shape @ camera.T + [*shift, 0]
        # What the modes cannot reach is bent into place, so that lips part where the photo's lips meet.
        own, scale = vertices[self.landmarks, :2], np.linalg.norm(camera[0])
        bend = RBFInterpolator(
            own, points - own, smoothing=0.02 / trust[:, 0] ** 2, kernel="gaussian", epsilon=0.6 / scale, degree=0
        )
        vertices[:, :2] += bend(vertices[:, :2])
        return Fit(identity, actions, camera, vertices)

    def acting(self, fit: Fit, actions: np.ndarray) -> np.ndarray:
        """The fit's vertices, with these actions added to the photo's own."""
        return fit.vertices + np.tensordot(actions.astype("f4"), self.actions, 1) @ fit.camera.T

    def draw(self, photo: np.ndarray, fit: Fit, posed: np.ndarray, size: tuple[int, int], lamp: np.ndarray) -> Skin:
        """The photo on the `posed` vertices. It was lit from the front, and `lamp` is the way to the new light."""
        (before, triangles), (after, _) = self._closed(fit.vertices), self._closed(posed)
        old, new = _normals(before, triangles), _normals(after, triangles)
        light = ((0.5 + (new @ lamp).clip(0)) / (0.5 + old[:, 2].clip(0))).clip(0.6, 1.25)
        shown, shares = rasterise(after, triangles, size)
        values = np.column_stack([before[:, :2] - 0.5, after[:, 2], light])
        maps = np.einsum("hwc,hwcv->hwv", shares, values[triangles[shown]]).astype(np.float32)

        # Beyond the head, the photo moves as the head does on the whole, and then as its nearest part.
        cover, (ys, xs) = (shown >= 0).astype(np.float32), np.indices(shown.shape) + 0.5
        whole = np.linalg.lstsq(np.column_stack([after[:, :2], np.ones(len(after))]), values[:, :2])[0]
        plain = np.dstack([np.dstack([xs, ys, np.ones_like(xs)]) @ whole, 0 * xs + after[:, 2].min(), 0 * xs + 1])
        near = degrade.blur((maps - plain).astype(np.float32) * cover[..., None], size[0] / 40)
        around = plain + near / (degrade.blur(cover, size[0] / 40)[..., None] + 0.02)
        across, down, height, gain = np.where(cover[..., None] > 0, maps, around).astype(np.float32).transpose(2, 0, 1)

        shrink = np.sqrt(abs(np.linalg.det(whole[:2])))
        sharp = degrade.blur(photo, 0.35 * shrink) if shrink > 1 else photo
        colours = cv2.remap(sharp, across, down, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        # The photo does not show the inside of a mouth that opens, so that is dark.
        inside, least = shown >= len(triangles) - len(self._rims[-1]), fit.scale / 8
        gain[inside] *= min(1, (self._gape(before) + least) / (self._gape(after) * shrink + least))
        return Skin(colours * degrade.blur(gain, 0.6)[..., None], cover, height)

    def _closed(self, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The model has holes for eyes and mouth. A fan of triangles closes each; the mouth's is last, and hollow."""
        middles = np.array([vertices[rim[:, 0]].mean(axis=0) for rim in self._rims])
        middles[-1, 2] -= 1.5 * self._gape(vertices)
        fans = [np.insert(rim, 0, len(vertices) + number, axis=1) for number, rim in enumerate(self._rims)]
        return np.vstack([vertices, middles]), np.vstack([self.triangles, *fans])

    def _gape(self, vertices: np.ndarray) -> float:
        return float(np.linalg.norm(np.subtract(*vertices[self.landmarks[LIPS], :2])))

    @cached_property
    def _rims(self) -> list[np.ndarray]:
        """For each hole, the edges around it."""
        edges = self.triangles[:, [[1, 0], [2, 1], [0, 2]]].reshape(-1, 2)
        _, first, counts = np.unique(np.sort(edges), axis=0, return_index=True, return_counts=True)
        free = edges[first[counts == 1]]
        middles = [self.neutral[self.landmarks[hole]].mean(axis=0) for hole in HOLES]
        return [free[np.linalg.norm(self.neutral[free[:, 0]] - middle, axis=1) < HOLE_REACH] for middle in middles]


def rasterise(vertices: np.ndarray, triangles: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the nearest triangle at its middle or -1, and the shares of that triangle's three corners."""
    corners = vertices[triangles]
    low, high = (np.ceil(edge(corners[..., :2], axis=1) - 0.5).clip(0, size).astype(int) for edge in (np.min, np.max))
    counts = (high - low).prod(axis=1)
    own = np.repeat(np.arange(len(triangles)), counts)
    down, across = np.divmod(np.arange(len(own)) - (counts.cumsum() - counts)[own], (high - low)[own, 0])
    xs, ys = low[own, 0] + across, low[own, 1] + down
    dx, dy = corners[own, :, 0] - xs[:, None] - 0.5, corners[own, :, 1] - ys[:, None] - 0.5
    areas = np.cross(dx, dy)  # of the triangles between the pixel and each edge
    inside = np.flatnonzero((areas >= 0).all(axis=1) ^ (areas <= 0).all(axis=1))
    weights = areas[inside] / areas[inside].sum(axis=1, keepdims=True)
    pixels, nearest_first = (ys * size[0] + xs)[inside], np.argsort(-(weights * corners[own[inside], :, 2]).sum(axis=1))
    covered, first = np.unique(pixels[nearest_first], return_index=True)
    shown, shares = np.full(size[::-1], -1), np.zeros((*size[::-1], 3))
    shown.flat[covered], shares.reshape(-1, 3)[covered] = (
        own[inside][nearest_first[first]],
        weights[nearest_first[first]],
    )
    return shown, shares


def _camera(shape: np.ndarray, points: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The turn and scale, and then the shift, that bring a shape's points onto a picture's, seen from afar."""
    middle, target = (np.average(each, axis=0, weights=trust[:, 0] ** 2) for each in (shape, points))
    left, scales, right = np.linalg.svd(
        np.linalg.lstsq((shape - middle) * trust, (points - target) * trust)[0].T, False
    )
    across, down = left @ right
    camera = scales.mean() * np.array([across, down, np.cross(down, across)])
    return camera, target - camera[:2] @ middle


def _normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    first, second, third = vertices[triangles.T]
    own = np.cross(third - first, second - first)
    sums = np.column_stack([np.bincount(triangles.ravel(), np.repeat(axis, 3), len(vertices)) for axis in own.T])
    return sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9)
