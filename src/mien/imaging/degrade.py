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


def compress(image: np.ndarray, quality: int) -> np.ndarray:
    """As saved in a JPEG."""
    decoded = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_UNCHANGED)
    return np.asarray(decoded)


def add_noise(image: np.ndarray, sigma: float, random: np.random.Generator) -> np.ndarray:
    return (image + sigma * random.standard_normal(image.shape, np.float32)).clip(0, 255).astype(np.uint8)


def darken(image: np.ndarray, share: float, sigma: float, random: np.random.Generator) -> np.ndarray:
    """With this share of the light, and the sensor's noise."""
    return add_noise(image * np.float32(share), sigma, random)


def at_random(image: np.ndarray, face: float, random: np.random.Generator) -> np.ndarray:
    """One of the ways in which photos are poor, mostly mild, for a face of so many pixels."""
    strength = random.random() ** 1.5
    match random.choice(5, p=[0.3, 0.25, 0.15, 0.15, 0.15]):
        case 0:
            return coarsen(image, 0.85 - 0.6 * strength)
        case 1:
            return blur(image, (0.01 + 0.05 * strength) * face)
        case 2:
            return add_noise(image, 2 + 12 * strength, random)
        case 3:
            return darken(image, 0.5 - 0.35 * strength, 1 + 4 * strength, random)
    return compress(image, round(45 - 38 * strength))


def cover(image: np.ndarray, face: float, random: np.random.Generator) -> np.ndarray:
    """A patch on the face in the middle: anywhere, or across it as a mask or dark glasses would lie."""
    is_band = random.random() < 0.4
    sides = (random.uniform(0.6, 1), random.uniform(0.15, 0.35)) if is_band else random.uniform(0.13, 0.45, 2)
    middle = np.array(image.shape[1::-1]) / 2 + face * random.uniform(-0.45, 0.45, 2) * (0.1 if is_band else 1, 1)
    (left, top), (right, bottom) = ((middle + way * face * np.array(sides) / 2).clip(0).astype(int) for way in (-1, 1))
    image = image.copy()
    image[top:bottom, left:right] = (random.integers(256) + random.normal(0, 20, image.shape[2:])).clip(0, 255)
    return image


def as_if_thermal(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A visible grey face as a warm oval with faint features, which may be warmer or colder than the skin."""
    side, grey = len(crop), crop.astype(np.float32)
    detail = blur(grey, side * random.uniform(0.008, 0.02)) - blur(grey, side * random.uniform(0.06, 0.15))
    detail *= random.uniform(6, 18) / (detail.std() + 1)
    # In heat, creases and eyes are warm, and brows and teeth are cold.
    sign = np.tanh(2 * _smooth_field(side, 3, random) + random.normal(0, 1.5))
    down, across = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    edge = np.hypot(across / random.uniform(0.75, 1), down / random.uniform(1.05, 1.5))
    skin = 1 / (1 + np.exp((edge - 1) * 25))
    return (
        (skin * (200 + sign * detail - 25 * edge**2) + (1 - skin) * random.uniform(10, 110))
        .clip(0, 255)
        .astype(np.uint8)
    )


def rewarm(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Other warm and cold patches, and perhaps a cold or warm nose. These tell the day, not the expression."""
    side = len(crop)
    down, across = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    nose = np.exp(
        -((across - random.normal(0, 0.2)) ** 2 + (down - random.normal(0.08, 0.08)) ** 2) / random.uniform(0.02, 0.07)
    )
    gain = 1 + 0.06 * _smooth_field(side, 5, random) + nose * random.uniform(-0.4, 0.2) * (random.random() < 0.5)
    return (crop * gain * 0.72).clip(0, 255).astype(np.uint8)  # skin is near white, and relighting would clip it


def warm_things(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A cold room with a few warm shapes, such as cups and screens, that have a trace of this picture's texture."""
    height, width = pixels.shape[:2]
    room = cv2.resize(random.uniform(0, 90, (3, 3)), (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(random.integers(1, 5)):
        middle, sides = random.uniform(0.2, 0.8, 2) * (width, height), random.uniform(0.1, 0.6, 2) * min(width, height)
        shape, cover = (
            (middle.tolist(), sides.tolist(), random.choice([0, random.uniform(0, 180)])),
            np.zeros_like(room),
        )
        if random.random() < 0.5:
            cv2.ellipse(cover, shape, 1, -1 if random.random() < 0.8 else 2)
        else:
            cv2.fillConvexPoly(cover, cv2.boxPoints(shape).astype(np.int32), 1)
        warmth = cv2.resize(random.normal(random.uniform(90, 255), random.uniform(0, 50), (3, 2)), (width, height))
        cover = blur(cover, random.uniform(0.5, 2))
        room += cover * (warmth + random.uniform(0, 0.2) * (blur(np.flipud(pixels[..., 0]), 1.5) - 128.0) - room)
    return cv2.cvtColor(room.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)


def _smooth_field(side: int, cells: int, random: np.random.Generator) -> np.ndarray:
    return cv2.resize(random.standard_normal((cells, cells), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
