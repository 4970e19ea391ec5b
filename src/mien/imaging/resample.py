"""Resizing, turning and padding pictures without aliasing."""

import math

import cv2
import numpy as np

PAD_GREY = 114


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Halve, then interpolate the rest: as smooth as area averaging, and several times faster."""
    across, down = width / image.shape[1], height / image.shape[0]
    while max(across, down) <= 0.5:
        # OpenCV's fast path needs an exact half.
        if image.shape[0] % 2 or image.shape[1] % 2:
            image = cv2.copyMakeBorder(image, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        across, down = 2 * across, 2 * down
    return cv2.resize(image, None, fx=across, fy=down, interpolation=cv2.INTER_LINEAR)[:height, :width]


def fit_within(image: np.ndarray, side: int, *, enlarge: bool = False) -> np.ndarray:
    scale = min(side / max(image.shape[:2]), math.inf if enlarge else 1)
    return resize(image, *(max(1, round(each * scale)) for each in image.shape[1::-1]))


def pad_to_multiple(image: np.ndarray, multiple: int) -> np.ndarray:
    """Add grey to the right and below, so that coordinates stay as they are."""
    below, right = -image.shape[0] % multiple, -image.shape[1] % multiple
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(PAD_GREY,) * 3)


def view_matrix(centre: np.ndarray, scale: float, degrees: float, width: int, height: int) -> np.ndarray:
    """The (2, 3) map from a picture to a view of it around `centre`, turned anticlockwise.

    Coordinates are those of boxes: the first pixel spans 0 to 1.
    """
    cos, sin = scale * math.cos(math.radians(degrees)), scale * math.sin(math.radians(degrees))
    x, y = float(centre[0]), float(centre[1])
    return np.array([[cos, sin, width / 2 - cos * x - sin * y], [-sin, cos, height / 2 + sin * x - cos * y]])


def warp(
    image: np.ndarray, matrix: np.ndarray, width: int, height: int, *, extend_edges: bool, sharp: bool = False
) -> np.ndarray:
    """Render the view that `view_matrix` describes. Beyond the picture lies grey, or its edge pixels.

    A `sharp` view that enlarges the picture is interpolated cubically, which is slower and blurs less.
    """
    scale = math.hypot(matrix[0, 0], matrix[0, 1])
    spare, spans, sides, back = 2 * max(1, 1 / scale), [], [], []
    # On plain floats, one axis at a time: for a small crop, NumPy's calls would take longer than the pixels.
    for (across, down, start), size in zip(cv2.invertAffineTransform(matrix).tolist(), image.shape[1::-1], strict=True):
        corners = [start + across * x + down * y for x in (0, width) for y in (0, height)]
        low = int(min(max(min(corners) - spare, 0), size - 1))
        high = int(min(max(max(corners) + spare, low + 1), size))
        spans.append(slice(low, high))
        sides.append(math.ceil((high - low) * min(1, 1.25 * scale)))
        share = sides[-1] / (high - low)
        # From the view's pixel centres to the region's.
        back.append([across * share, down * share, (start + (across + down) / 2 - low) * share - 0.5])
    region = image[spans[1], spans[0]]
    return cv2.warpAffine(
        resize(region, *sides) if scale < 0.8 else region,
        np.array(back),
        (width, height),
        flags=(cv2.INTER_CUBIC if sharp and scale > 1.25 else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if extend_edges else cv2.BORDER_CONSTANT,
        borderValue=(PAD_GREY,) * 3,
    )
