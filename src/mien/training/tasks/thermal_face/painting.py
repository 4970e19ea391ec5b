"""A head as a thermal camera would show it, painted from its points. Heat casts no shadows, so little else is needed.

Warmth is in grey levels of a frame whose skin is near 210 and whose room is near 20.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from mien.datasets.measured import SIDE
from mien.imaging.degrade import blur
from mien.imaging.points import BROWS, EYES, JAW, MOUTH, NOSE, NOSE_TIP
from mien.modalities.thermal.simulation import smooth_field
from mien.training.tasks.thermal_face.head import Head

FAR_SIDE_YAW = 60  # degrees, from which the far eye is hidden
_BITS = 3  # OpenCV draws to an eighth of a pixel
_BOTH_SIDES = np.array([[[-1, 1, 1]], [[1, 1, 1]]])
_BALL = np.random.default_rng(0).normal(size=(160, 3))
_BALL /= np.linalg.norm(_BALL, axis=1, keepdims=True)
_GRAIN = np.random.default_rng(1).standard_normal((4 * SIDE, 4 * SIDE), np.float32)
_GRAINS = [(soft := blur(_GRAIN, sigma)) / soft.std() for sigma in (0.9, 1.5, 2.5, 4)]


def painted(head: Head, photo: np.ndarray | None, random: np.random.Generator, *, glasses: bool) -> np.ndarray:
    """A grey (SIDE, SIDE) picture. An RGB `photo` of the head in this pose lends it creases and a fringe."""
    return _Painter(head, random).paint(photo, glasses)


class _Painter:
    def __init__(self, head: Head, random: np.random.Generator) -> None:
        self.head, self.random, self.points = head, random, head.points
        self.skin, self.room = random.uniform(185, 235), random.uniform(0, 1) ** 3 * 140 + 5
        # The picture's left and right, less a side that is turned away.
        self.sides = [side for side, way in enumerate((-1, 1)) if way * head.pose[0] < FAR_SIDE_YAW]

    def paint(self, photo: np.ndarray | None, glasses: bool) -> np.ndarray:
        random, skin = self.random, self.skin
        frame = self.room + smooth_field(SIDE, int(random.integers(2, 7)), random) * random.exponential(10)
        frame = self._hair(self._body(frame))
        face = self._outline()
        detail = self._features() + self._grain() * random.uniform(0, 3) + self._facial_hair()
        if photo is not None:
            detail += self._creases(photo)
        rim = (blur(face, 2.5) - 1) * random.uniform(-5, 45)  # skin that slants away looks colder
        frame = _over(frame, skin + self._patches() + detail + rim, self._softened(face))
        frame = self._ears(self._fringe(frame))
        if glasses:
            frame = self._glasses(frame)
        return blur(frame, random.uniform(0.4, 1.1)).clip(0, 255).astype(np.uint8)

    def _body(self, frame: np.ndarray) -> np.ndarray:
        random = self.random
        radius, collar = random.uniform(4.6, 6.4), random.uniform(7, 15)
        neck = np.vstack([_BALL[:60] * radius + (0, down, 2.2) for down in (0, 16)])
        throat = np.vstack([self.points[JAW] * (0.9, 0.95, 0.95), [0, random.uniform(8, 12), 5]])
        frame = _over(frame, self.skin + random.normal(-4, 10) + 4 * self._grain(3), blur(self._hull(neck, throat), 1))
        shoulders = _BALL * (22, 4, 10) + (0, collar + 8, 0)
        cloth = self._hull(np.vstack([_BALL * (radius + 2, 2, radius + 1) + (0, collar, 0), shoulders]))
        warmth = self._between(random.uniform(0.15, 0.8)) + self._grain(3) * random.uniform(3, 20)
        return _over(frame, warmth, blur(cloth, 1))

    def _hair(self, frame: np.ndarray) -> np.ndarray:
        random = self.random
        length = random.random() ** 2
        radii = np.array([7.5, 8.2, 9.6]) * random.uniform(0.95, 1.06, 3) + 2.5 * length
        skull = _BALL * radii + (0, -5, 1)
        if length > 0.6:  # it hangs beside the neck
            skull = np.vstack([skull, _BALL[:40] * (8, 2, 4) + (0, random.uniform(2, 14), -2)])
        self.hair = self._between(random.uniform(0.75, 1.02) - 0.65 * length) + self._grain() * random.uniform(1, 12)
        return _over(frame, self.hair, blur(self._hull(skull), 0.8 + 2 * length))

    def _outline(self) -> np.ndarray:
        """Several hulls, since a profile is not convex."""
        points, height = self.points, self.random.uniform(8.3, 12)
        brow = np.array([[2, -height, 13.5 - 0.42 * height], [5.3, 0.7 - height, 7], [6.9, -5.5, 5]])
        forehead = np.vstack([*(brow * _BOTH_SIDES), points[BROWS], points[[0, 16, 27]]])
        cheeks = points[[*range(JAW.stop), 17, 26, 27, 31, 35, 48, 54]]
        mouth = points[[*range(MOUTH.start, MOUTH.stop), 31, 33, 35]]
        chin = points[[5, 7, 8, 9, 11, 48, 54, 57]] + (0, 0, 0.1)
        return self._hull(forehead, cheeks, points[NOSE], mouth, chin)

    def _softened(self, face: np.ndarray) -> np.ndarray:
        """With round corners. In profile, the cheek runs into the neck and the temple without an edge."""
        cover = blur((blur(face, 1.5) > 0.45).astype(np.float32), self.random.uniform(0.5, 1.6))
        if abs(self.head.pose[0]) < 30:
            return cover
        behind = (self.head.centre[0] - np.arange(SIDE, dtype=np.float32)) * np.sign(self.head.pose[0]).item()
        return _over(cover, blur(face, self.random.uniform(1, 4)), (behind / (3 * self.head.scale)).clip(0, 1))

    def _patches(self) -> np.ndarray:
        """The broad pattern. The nose may be much colder than the rest, or no different."""
        random, points = self.random, self.points
        warmth = smooth_field(SIDE, 7, random) * random.uniform(1, 8)
        cheek = np.array([random.uniform(3.5, 5), random.uniform(-0.8, 1.2), 8.6]) * _BOTH_SIDES
        chill = random.normal(14, 16)
        soft = self._marks([(cheek[side], -chill, random.uniform(2.5, 4.5)) for side in self.sides])
        soft += self._marks([(points[[8]] - (0, 1, 0), random.normal(-6, 10), 3.5)])
        cold = random.normal(0, 10) if random.random() < 0.35 else random.uniform(15, 115)
        top = points[27] + (points[NOSE_TIP] - points[27]) * random.uniform(0, 0.75)
        wings = points[[31, 35]] + np.array([[-1, 0, 0], [1, 0, 0]]) * random.uniform(0.1, 0.9)
        tip = points[NOSE_TIP] + _BALL[:30] * 0.9 - (0, 0, 0.3)
        nose = self._hull(np.vstack([top + _BALL[:30] * 0.5, tip, wings - (0, 0.1, 0.3), wings - (0, 1, 0.6)]))
        return warmth + blur(soft, 4.5) - cold * (0.75 * blur(nose, random.uniform(1, 3)) + 0.5 * blur(nose, 4))

    def _features(self) -> np.ndarray:
        random, points = self.random, self.points
        brow, corner, lid, lash, eye, nostril, fold, lip = random.normal(
            (-24, 16, 10, -14, -5, -8, 6, 3), (16, 8, 7, 12, 10, 24, 7, 12)
        )
        soft, fine, thickness = [], [], random.uniform(0.6, 1.3)
        for side in self.sides:
            ring, outwards = points[EYES][6 * side :][:6], np.array([2 * side - 1, 0, 0])
            wing, mouth = points[31 + 4 * side], points[48 + 6 * side]
            soft += [
                (ring[:4] - (0, 0.6, 0), lid, 1),
                (ring[[3 - 3 * side]] - 0.4 * outwards, corner, 1.6),
                (np.array([wing + 0.9 * outwards - (0, 0.3, 0.6), mouth + 0.7 * outwards]), fold, 0.8),
            ]
            fine += [
                (points[BROWS][5 * side :][:5], brow, thickness),
                (ring, eye, 0),
                (ring[:4], lash, 0.3),
                (points[[32 + 2 * side]] + 0.3 * outwards - (0, 0.15, 0), nostril, 0.8),
            ]
        inside = random.normal(-25, 20) if random.random() < 0.5 else random.normal(16, 8)  # teeth, or breath
        fine += [(points[48:60], lip, 0), (points[60:68], inside, 0)]
        fine += [(points[[48, 61, 62, 63, 54]], random.normal(10, 10), 0.3)]
        return blur(self._marks(soft), 2) + blur(self._marks(fine), random.uniform(0.6, 1.5))

    def _facial_hair(self) -> np.ndarray | float:
        random, points = self.random, self.points
        if random.random() < 0.65:
            return 0
        moustache = points[48:55] - (0, 0.6, 0)
        beard = points[8 * self.sides[0] : 9 + 8 * self.sides[-1]]
        hair = self._marks([(beard, random.random(), random.uniform(1.5, 5)), (moustache, random.random(), 0.9)])
        return blur(hair, 1.5) * (self._grain(0) * 0.3 - 1) * random.uniform(15, 70)

    def _creases(self, photo: np.ndarray) -> np.ndarray:
        """Folds are dark in light and warm in heat, but what else is dark may be either."""
        grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY).astype(np.float32)
        detail = blur(grey, 0.9) - blur(grey, self.random.uniform(2, 4))
        detail = np.tanh(detail / (2 * detail[SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4].std() + 1))
        # Heat shows no pupils.
        eyes = blur(self._marks([(ring, 1, 1.2) for ring in self.points[EYES].reshape(2, 6, 3)]), 1.5)
        return detail * (1 - eyes) * (self.random.normal(-5, 7) + 4 * smooth_field(SIDE, 3, self.random))

    def _fringe(self, frame: np.ndarray) -> np.ndarray:
        if self.random.random() < 0.6:
            return frame
        low = self.random.uniform(6, 10)
        cover = blur(self._hull(_BALL * (7.5, 3.5, 9) + (self.random.normal(0, 1.5), -low - 3.5, 2.5)), 4)
        cover = ((cover * (1 + 0.4 * self._grain(2)) - 0.3) * 2.5).clip(0, 1)
        return _over(frame, self.hair - self.random.uniform(0, 50), cover)

    def _ears(self, frame: np.ndarray) -> np.ndarray:
        random, yaw = self.random, self.head.pose[0]
        if random.random() < 0.25:  # under hair
            return frame
        rim = np.array([[7.5, -3.8, 2.2], [8.4, -4.6, 0.8], [8.8, -3.2, -0.4], [8.3, -0.6, 0.2], [7.4, 1, 2]])
        ears = [ear for ear, way in zip(rim * _BOTH_SIDES, (-1, 1), strict=True) if way * yaw < 12]
        cover = self._marks([(ear, 0.5, 0) for ear in ears] + [(ear, 1, 0.9) for ear in ears])
        return _over(frame, self._between(random.uniform(0.45, 1)), blur(cover, 1))

    def _glasses(self, frame: np.ndarray) -> np.ndarray:
        """Glass is opaque to heat, and cold."""
        random, eyes = self.random, self.points[EYES].reshape(2, 6, 3).mean(axis=1)
        turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        ring = np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
        lens = np.sign(ring) * abs(ring) ** random.uniform(0.5, 1) * random.uniform((2.2, 1.3, 0), (2.9, 2.3, 0))
        eyes = eyes + np.array([0, random.uniform(0, 0.7), 2])
        arms = np.array([[6, -4, 10.8], [7.6, -4, 2]]) * _BOTH_SIDES
        marks = [(lens + eye, 1, 0) for eye in eyes] + [(eyes - (0, 0.6, 0), 0.8, 0.4)]
        cover = self._marks([(arms[side], 0.6, 0.5) for side in self.sides] + marks)
        return _over(frame, self._between(random.uniform(0.05, 0.65)) + 6 * self._grain(3), blur(cover, 0.9))

    def _between(self, share: float) -> float:
        return self.room + share * (self.skin - self.room)

    def _grain(self, coarseness: int | None = None) -> np.ndarray:
        top, left, chosen = self.random.integers((3 * SIDE, 3 * SIDE, len(_GRAINS)))
        return _GRAINS[chosen if coarseness is None else coarseness][top : top + SIDE, left : left + SIDE]

    def _fixed(self, places: np.ndarray) -> np.ndarray:
        return np.rint((self.head.pixels(places) - 0.5) * 2**_BITS).astype(np.int32)

    def _hull(self, *parts: np.ndarray) -> np.ndarray:
        cover = np.zeros((SIDE, SIDE), np.float32)
        for places in parts:
            cv2.fillConvexPoly(cover, cv2.convexHull(self._fixed(places)), 1, shift=_BITS)
        return cover

    def _marks(self, marks: Sequence[tuple[np.ndarray, float, float]]) -> np.ndarray:
        """Each is places, a value and a width in cm: a dot or a line, or without a width a filled shape."""
        layer = np.zeros((SIDE, SIDE), np.float32)
        for places, value, width in marks:
            path = self._fixed(places)
            if width:
                pixels = max(1, round(width * self.head.scale))
                cv2.polylines(layer, [path], len(path) == 1, value, pixels, shift=_BITS)
            else:
                cv2.fillPoly(layer, [path], value, shift=_BITS)
        return layer


def _over(below: np.ndarray, above: np.ndarray | float, cover: np.ndarray) -> np.ndarray:
    return below + cover * (above - below)
