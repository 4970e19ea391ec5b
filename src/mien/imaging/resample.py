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
    linear = np.array([[cos, sin], [-sin, cos]])
    return np.column_stack([linear, np.array([width, height]) / 2 - linear @ centre])


def warp(image: np.ndarray, matrix: np.ndarray, width: int, height: int, *, extend_edges: bool) -> np.ndarray:
    """Render the view that `view_matrix` describes. Beyond the picture lies grey, or its edge pixels."""
    scale = math.hypot(matrix[0, 0], matrix[0, 1])
    back: np.ndarray = cv2.invertAffineTransform(matrix)
    corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]]) @ back.T
    size, spare = np.array(image.shape[1::-1]), 2 * max(1, 1 / scale)
    low = np.clip(corners.min(axis=0) - spare, 0, size - 1).astype(int)
    high = np.clip(corners.max(axis=0) + spare, low + 1, size).astype(int)
    region, span = image[low[1] : high[1], low[0] : high[0]], high - low
    shrunk = np.ceil(span * min(1, 1.25 * scale)).astype(int)
    if scale < 0.8:
        region = resize(region, *shrunk)
    # From the view's pixel centres to the region's.
    back[:, 2] += back[:, :2].sum(axis=1) / 2 - low
    back *= (shrunk / span)[:, None]
    back[:, 2] -= 0.5
    return cv2.warpAffine(
        region,
        back,
        (width, height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if extend_edges else cv2.BORDER_CONSTANT,
        borderValue=(PAD_GREY,) * 3,
    )
