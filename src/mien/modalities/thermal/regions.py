"""The temperatures of a face's regions."""

import cv2
import numpy as np

from mien.faces import Faces
from mien.imaging.measures import MOUTH_COVERED, NOT_A_FACE
from mien.imaging.regions import CHEEKS, EYES, FOREHEAD, MOUTH, NOSE, REGIONS, Patch, patches_of

LEAST_PIXELS = 7  # of a patch; a camera needs a spot about three pixels wide to give its true temperature
# Eyes and forehead keep their warmth, so this many degrees below the warmest region they are glasses or hair.
COVERED_BELOW = 4
_HIDDEN = {NOT_A_FACE: REGIONS, MOUTH_COVERED: (NOSE, CHEEKS, MOUTH)}  # by doubt
# Evenly spread over the unit circle, like a sunflower's seeds. They move with the face by parts of a pixel, so that a
# mean does not jump as whole pixels come and go.
_SEEDS = np.sqrt((np.arange(128) + 0.5) / 128) * np.exp(1j * np.arange(128) * np.pi * (3 - 5**0.5))


def region_temperatures(celsius: np.ndarray, faces: Faces) -> np.ndarray:
    """(N, 5) means, or NaN where a region is not in view. The points are in the pixels of `celsius`."""
    results = np.full((len(faces), len(REGIONS)), np.nan)
    for face, means in zip(faces, results, strict=True):
        hidden = {region for doubt, regions in _HIDDEN.items() if doubt in face.doubts[0] for region in regions}
        if np.isnan(face.gaze).any():  # which is how the reader says that the eyes are covered
            hidden.add(EYES)
        patches = patches_of(face.points[0], face.yaw[0], face.pitch[0])
        if any(patch.area < LEAST_PIXELS for patch in patches):  # on so small a face, all points are guesses
            continue
        for place, region in enumerate(REGIONS):
            if region not in hidden and (own := [_mean(celsius, each) for each in patches if each.region == region]):
                means[place] = np.mean(own)
        means[np.isin(REGIONS, (FOREHEAD, EYES)) & (means < np.fmax.reduce(means) - COVERED_BELOW)] = np.nan
    return results


def _mean(celsius: np.ndarray, patch: Patch) -> float:
    places = patch.at(_SEEDS) - 0.5  # the first pixel spans 0 to 1
    if (places < 0).any() or (places > np.subtract(celsius.shape[::-1], 1)).any():
        return np.nan
    values = cv2.remap(
        celsius, places[None].astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    # A few dead pixels are left out.
    return float(np.nanmean(values)) if np.isnan(values).mean() < 0.5 else np.nan
