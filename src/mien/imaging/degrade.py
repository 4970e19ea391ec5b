"""Making pictures worse on purpose: for training, and for finding where answers stop being reliable."""

import cv2
import numpy as np

from mien.imaging.resample import resize

_LEVELS = np.linspace(0, 1, 256)


def relight(image: np.ndarray, gamma: float, gain: np.ndarray | float, lift: float) -> np.ndarray:
    """`gain` is one number, or one for each colour."""
    curves = (_LEVELS[:, None] ** gamma * gain + lift) * 255
    return cv2.LUT(image, curves.round().clip(0, 255).astype(np.uint8)[None])


def coarsen(image: np.ndarray, share: float) -> np.ndarray:
    """As if taken with this share of the resolution."""
    height, width = image.shape[:2]
    return resize(resize(image, max(1, round(width * share)), max(1, round(height * share))), width, height)


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def add_noise(image: np.ndarray, sigma: float, random: np.random.Generator) -> np.ndarray:
    return (image + sigma * random.standard_normal(image.shape, np.float32)).clip(0, 255).astype(np.uint8)
