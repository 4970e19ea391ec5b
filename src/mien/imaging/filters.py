"""Filters that a reader's card may ask for on its grey crops."""

from typing import Literal

import cv2
import numpy as np

type Filters = Literal["paper", "detail"]
DETAIL_SIGMA = 0.045  # in sides of the crop


def paper_filters(grey: np.ndarray) -> np.ndarray:
    """The thermal paper's preprocessing: a bilateral filter, a Gaussian, then CLAHE."""
    smooth = cv2.GaussianBlur(cv2.bilateralFilter(grey, 5, 50, 50), (3, 3), 0)
    return cv2.createCLAHE(2, (8, 8)).apply(smooth)


def skin_detail(grey: np.ndarray) -> np.ndarray:
    """A face crop's creases, lips and brows at one contrast. The broad pattern of warmth varies by day, and goes."""
    values, sigma = grey.astype(np.float32), DETAIL_SIGMA * len(grey)
    low, high = np.percentile(values, [3, 95])
    skin = (((values - low) / (high - low + 1) * 3 - 1).clip(0, 1) + 0.01).astype(np.float32)
    # Against the skin nearby and not the background, whose edge would drown all else.
    detail = values - cv2.GaussianBlur(values * skin, (0, 0), sigma) / cv2.GaussianBlur(skin, (0, 0), sigma)
    usual = np.abs(detail[skin > 0.9]).mean() + 0.3 if (skin > 0.9).any() else 1
    return (128 + 110 * np.tanh(detail / (3 * usual)) * skin).astype(np.uint8)


def filtered(grey: np.ndarray, filters: Filters | None) -> np.ndarray:
    return {"paper": paper_filters, "detail": skin_detail}[filters](grey) if filters else grey
