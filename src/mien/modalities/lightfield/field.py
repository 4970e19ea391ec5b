"""A light field, and what can be made from its views."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from mien.errors import UsageError
from mien.imaging.boxes import sizes
from mien.imaging.face import within_oval
from mien.imaging.resample import resize
from mien.modalities.lightfield.coarse_search import disparity_range, face_plane
from mien.modalities.lightfield.disparity import Depth, estimate_depth
from mien.modalities.lightfield.views import Views, is_usable, star_offsets

MOST_DEPTH_PIXELS = 1_500_000  # larger views are matched at this size
FACE_VIEWS = 81  # at most; a wider aperture would blur the nose and ears
FACE_REACH = 1.5  # face sizes from its middle, within which a reader's crop lies
ON_FACE = 0.008  # in face sizes: a disparity further than this from a face's own is of something else


@dataclass(frozen=True, eq=False)
class LightField:
    """A grid of views. Disparity and the all-in-focus image are worked out on first use, unless they are given."""

    views: np.ndarray = field(repr=False)  # (rows, columns, H, W, 3) uint8 RGB
    usable: np.ndarray = field(repr=False)  # (rows, columns); false for a dark corner
    span: tuple[float, float] | None = None  # of its disparities, if known
    given_disparity: np.ndarray | None = field(default=None, repr=False)
    given_all_in_focus: np.ndarray | None = field(default=None, repr=False)

    @property
    def centre(self) -> np.ndarray:
        return self.views[len(self.views) // 2, self.views.shape[1] // 2]

    @property
    def picture(self) -> np.ndarray:
        return self.all_in_focus

    @property
    def preview(self) -> np.ndarray:
        return self.centre

    @property
    def disparity(self) -> np.ndarray:
        """(H, W) pixels from one view to the next; higher is nearer."""
        return self._depth.disparity

    @property
    def confidence(self) -> np.ndarray:
        return self._depth.confidence

    @cached_property
    def all_in_focus(self) -> np.ndarray:
        """The centre view with less noise: each pixel is the mean of the views that see it."""
        if self.given_all_in_focus is not None:
            return self.given_all_in_focus
        star, total, weights = self.star(4), self.centre.astype(np.float32), np.ones(self.centre.shape[:2], np.float32)
        others, noise = Views(star.images[1:], star.offsets[1:]), None
        for view in others.aligned(self.disparity):
            misfit = cv2.blur(cv2.cvtColor(cv2.absdiff(view, self.centre), cv2.COLOR_RGB2GRAY).astype("f4"), (3, 3))
            noise = noise or float(np.median(misfit)) + 0.5
            weight = 1 / (1 + np.square(np.square(misfit / (2 * noise))))
            total += view * weight[..., None]
            weights += weight
        return np.rint(total / weights[..., None]).astype(np.uint8)

    def refocus(self, disparity: float, aperture: float = 1) -> np.ndarray:
        """As a lens focused at `disparity` would see it. An aperture of 1 takes all views, and 0 the centre alone."""
        if not (np.isfinite(disparity) and 0 <= aperture <= 1):
            raise UsageError(f"need a finite disparity and an aperture from 0 to 1, not {disparity} and {aperture}")
        radii = np.hypot(*self.nearest().offsets.T)
        return self.nearest((radii <= aperture * radii.max()).sum()).mean(float(disparity))

    def focused_on(self, box: np.ndarray) -> np.ndarray:
        """The centre view, in which a face and its surroundings are the mean of the views, aligned on that face."""
        disparity, picture = self.face_depth(box)[0], self.centre.copy()
        views, window = self.nearest(FACE_VIEWS).around(box, FACE_REACH, disparity)
        picture[window] = views.mean(disparity)
        return picture

    def disparity_at(self, x: int, y: int) -> float:
        height, width = self.centre.shape[:2]
        if not (0 <= x < width and 0 <= y < height):
            raise UsageError(f"the pixel {x} {y} lies outside views of {width}x{height}")
        return float(np.median(self.disparity[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3]))

    def face_depth(self, box: np.ndarray) -> tuple[float, float]:
        """A face's disparity and its relief, within the oval of its box, without what lies before or behind it.

        The relief is NaN where the depth map shows little but an occluder.
        """
        if (key := tuple(box)) not in self._faces:
            size, values = float(sizes(box)), within_oval(self.disparity, box)
            span = self._span if self.given_disparity is None else np.percentile(self.disparity, [0, 100])
            plane = face_plane(self.star(2), box, *span)
            own = values[np.abs(values - plane) <= max(ON_FACE * size, 0.25)]
            low, middle, high = np.percentile(own, [5, 50, 95]) if len(own) > 0.3 * len(values) else (np.nan, plane, 0)
            self._faces[key] = float(middle), float(high - low)
        return self._faces[key]

    def nearest(self, most: int | None = None) -> Views:
        """The usable views, from the centre outwards."""
        offsets = np.argwhere(self.usable)[:, ::-1] - np.array(self.usable.shape[::-1]) // 2
        return self.pick(offsets[np.hypot(*offsets.T).argsort(kind="stable")][:most])

    def pick(self, offsets: np.ndarray) -> Views:
        row, column = np.array(self.usable.shape) // 2
        return Views([self.views[row + down, column + across] for across, down in offsets], offsets)

    def star(self, most: int) -> Views:
        return self.pick(star_offsets(self.usable, most))

    def neighbours(self) -> Views:
        around = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
        return self.pick(np.array([offset for offset in around if is_usable(self.usable, *offset)]))

    @cached_property
    def _faces(self) -> dict[tuple[float, ...], tuple[float, float]]:
        return {}

    @cached_property
    def _span(self) -> tuple[float, float]:
        return self.span or disparity_range(self.neighbours())

    @cached_property
    def _depth(self) -> Depth:
        if self.given_disparity is not None:
            return Depth(self.given_disparity, np.ones_like(self.given_disparity))
        star, (low, high) = self.star(4), self._span
        if (scale := (MOST_DEPTH_PIXELS / self.centre[..., 0].size) ** 0.5) >= 1:
            return estimate_depth(star.grey(), low, high)
        size = self.centre.shape[1::-1]
        small = star._replace(images=[resize(view, *(round(scale * side) for side in size)) for view in star.images])
        disparity, confidence = estimate_depth(small.grey(), low * scale, high * scale)
        return Depth(
            *(cv2.resize(each, size, interpolation=cv2.INTER_NEAREST) for each in (disparity / scale, confidence))
        )
