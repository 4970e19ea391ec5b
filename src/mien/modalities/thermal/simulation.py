"""Made-up thermal pictures, for training."""

import cv2
import numpy as np

from mien.imaging.degrade import blur


def as_if_thermal(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A visible grey face as a warm oval with faint features, which may be warmer or colder than the skin."""
    side, grey = len(crop), crop.astype(np.float32)
    detail = blur(grey, side * random.uniform(0.008, 0.02)) - blur(grey, side * random.uniform(0.06, 0.15))
    detail *= random.uniform(6, 18) / (detail.std() + 1)
    # In heat, creases and eyes are warm, and brows and teeth are cold.
    sign = np.tanh(2 * smooth_field(side, 3, random) + random.normal(0, 1.5))
    down, across = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    edge = np.hypot(across / random.uniform(0.75, 1), down / random.uniform(1.05, 1.5))
    skin = 1 / (1 + np.exp((edge - 1) * 25))
    return (
        (skin * (200 + sign * detail - 25 * edge**2) + (1 - skin) * random.uniform(10, 110))
        .clip(0, 255)
        .astype(np.uint8)
    )


def rewarm(crop: np.ndarray, random: np.random.Generator, nose_share: float = 0.5) -> np.ndarray:
    """Other warm and cold patches, and perhaps a cold or warm nose. These tell the day, not the expression."""
    side = len(crop)
    gain = 1 + 0.06 * smooth_field(side, 5, random)
    if random.random() < nose_share:
        offsets = np.linspace(-1, 1, side) - random.normal((0.08, 0), (0.08, 0.2))[:, None]
        gain += np.outer(*np.exp(-(offsets**2) / random.uniform(0.02, 0.07))) * random.uniform(-0.4, 0.2)
    return (crop * gain * 0.72).clip(0, 255).astype(np.uint8)  # skin is near white, and relighting would clip it


def warm_things(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A cold room with a few warm shapes, such as cups and screens, that have a trace of this picture's texture."""
    height, width = pixels.shape[:2]
    scene = cv2.resize(random.uniform(0, 90, (3, 3)), (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(random.integers(1, 5)):
        middle, sides = random.uniform(0.2, 0.8, 2) * (width, height), random.uniform(0.1, 0.6, 2) * min(width, height)
        shape, cover = (
            (middle.tolist(), sides.tolist(), random.choice([0, random.uniform(0, 180)])),
            np.zeros_like(scene),
        )
        if random.random() < 0.5:
            cv2.ellipse(cover, shape, 1, -1 if random.random() < 0.8 else 2)
        else:
            cv2.fillConvexPoly(cover, cv2.boxPoints(shape).astype(np.int32), 1)
        warmth = cv2.resize(random.normal(random.uniform(90, 255), random.uniform(0, 50), (3, 2)), (width, height))
        cover = blur(cover, random.uniform(0.5, 2))
        scene += cover * (warmth + random.uniform(0, 0.2) * (blur(np.flipud(pixels[..., 0]), 1.5) - 128.0) - scene)
    return cv2.cvtColor(scene.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)


def smooth_field(side: int, cells: int, random: np.random.Generator) -> np.ndarray:
    return cv2.resize(random.standard_normal((cells, cells), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
