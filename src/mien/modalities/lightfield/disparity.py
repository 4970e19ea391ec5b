"""Disparity from views: a sweep that allows for occlusion, semi-global matching, then sub-pixel refinement."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mien.imaging.degrade import blur
from mien.modalities.lightfield.views import RAYS, Views

SWEEP_STEP = 0.35  # pixels that the outermost view moves between two trial disparities
MOST_TRIALS = 96
MOST_COSTS = 100_000_000  # pixels times trials; bounds memory
# Costs are in grey levels, and these are multiples of the typical cost of a right match.
HIDDEN_COST, SLOPE_COST, JUMP_COST = 0.2, 2.0, 6.0
SMOOTHNESS = 300.0
EDGE, EDGE_REACH, EDGE_WEIGHT = 0.25, 4, 0.03  # a step of disparity; pixels; how far a pixel on it is believed
SAME_SURFACE = 0.08  # of disparity, between neighbouring pixels
_SLOPE = np.array([-1, 9, -45, 0, 45, -9, 1], np.float32) / 60
REFINEMENTS = 4
TRUSTED_ERROR = 0.07  # the expected error at which confidence is a half


class Depth(NamedTuple):
    disparity: np.ndarray  # (H, W) float32, in pixels from one view to the next
    confidence: np.ndarray  # (H, W) from 0 to 1


def estimate_depth(star: Views, low: float, high: float) -> Depth:
    """From grey views on the rays of a star, for a scene whose disparities lie from `low` to `high`."""
    count = np.ceil((high - low) * np.abs(star.offsets).max() / SWEEP_STEP) + 1
    trials = np.linspace(low, high, int(max(8, min(count, MOST_TRIALS, MOST_COSTS / star.images[0].size))))
    # Interpolation smooths noise, so without a little blur the sweep would favour shifts of half a pixel.
    costs, noise = _sweep(star._replace(images=[blur(view, 0.45) for view in star.images]), trials)
    places = _lowest(_semi_global(costs, star.images[0], noise))
    disparity: np.ndarray = cv2.medianBlur(np.interp(places, np.arange(len(trials)), trials).astype(np.float32), 3)
    for _ in range(REFINEMENTS):
        disparity, confidence = _refine(star, _snapped(disparity, star.images[0], noise), noise)
    return Depth(cv2.medianBlur(disparity, 3), confidence)


def _sweep(star: Views, trials: np.ndarray) -> tuple[np.ndarray, float]:
    """(H, T, W) costs, and the typical cost of a right match.

    Beside an edge, the views on one side cannot see a pixel. So three neighbouring rays of the eight suffice.
    """
    centre, others = star.images[0], Views(star.images[1:], star.offsets[1:])
    rays = [RAYS.index(tuple(direction)) for direction in np.sign(others.offsets).tolist()]
    counts = np.bincount(rays, minlength=len(RAYS))
    whole, part = np.empty((2, len(centre), len(trials), centre.shape[1]), np.float32)
    for index, trial in enumerate(trials):
        sums = np.zeros((len(RAYS), *centre.shape), np.float32)
        for ray, view in zip(rays, others.aligned(trial, sharp=False), strict=True):
            sums[ray] += cv2.absdiff(view, centre)
        whole[:, index], best = sums.sum(axis=0) / len(rays), np.full_like(centre, np.inf)
        for first in range(len(RAYS)):
            if views := int(counts[[first - 2, first - 1, first]].sum()):
                np.minimum(best, (sums[first - 2] + sums[first - 1] + sums[first]) / views, out=best)
        part[:, index] = best
    noise = float(np.median(whole[::2, :, ::2].min(axis=1))) + 0.2
    part += HIDDEN_COST * noise
    return np.minimum(whole, part, out=part), noise


def _semi_global(costs: np.ndarray, centre: np.ndarray, noise: float) -> np.ndarray:
    """Each cost plus that of the cheapest path to it from four sides (Hirschmüller 2008). Edges make jumps cheap."""
    total = np.zeros_like(costs)
    for axis in (0, 1):
        lines, sums = (each.transpose(2, 1, 0) if axis else each for each in (costs, total))
        contrast = np.abs(np.diff(centre.T if axis else centre, axis=0))
        jumps = noise * (SLOPE_COST + JUMP_COST / (1 + contrast / (4 * noise)))
        for way in (slice(None), slice(None, None, -1)):
            path = np.ascontiguousarray(lines[way][0])
            sums[way][0] += path
            for line, summed, jump in zip(lines[way][1:], sums[way][1:], jumps[way], strict=True):
                path = path - path.min(axis=0)
                sloped = path + SLOPE_COST * noise
                np.minimum(path[1:], sloped[:-1], out=path[1:])
                np.minimum(path[:-1], sloped[1:], out=path[:-1])
                path = np.minimum(path, jump, out=path) + line
                summed += path
    return total


def _lowest(costs: np.ndarray) -> np.ndarray:
    """Where each pixel's costs are lowest, between trials, by a parabola."""
    best = np.array([row.argmin(axis=0) for row in costs]).clip(1, costs.shape[1] - 2)
    before, at, after = (np.take_along_axis(costs, best[:, None] + step, axis=1)[:, 0] for step in (-1, 0, 1))
    return best + ((before - after) / (2 * np.maximum(before - 2 * at + after, 1e-6))).clip(-1, 1)


def _snapped(disparity: np.ndarray, centre: np.ndarray, noise: float) -> np.ndarray:
    """A pixel on an edge is a mix, and matches the nearer side. It takes the median of neighbours of its shade."""
    on_edge, reach = _steps(disparity) > EDGE, EDGE_REACH
    ys, xs = np.nonzero(on_edge)
    result, window = disparity.copy(), (2 * reach + 1,) * 2
    windows = [sliding_window_view(np.pad(each, reach, "edge"), window) for each in (disparity, centre, on_edge)]
    for start in range(0, len(ys), 50_000):
        at = ys[start : start + 50_000], xs[start : start + 50_000]
        values, shades, doubtful = (each[at].reshape(len(at[0]), -1) for each in windows)
        own = centre[at].reshape(-1, 1)
        unlikeness: np.ndarray = np.abs(shades - own) + 2 * noise
        weights = np.where(doubtful, EDGE_WEIGHT, 1) / unlikeness
        order = values.argsort(axis=1)
        sums = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
        middle = (sums < sums[:, -1:] / 2).sum(axis=1, keepdims=True)
        result[at] = np.take_along_axis(np.sort(values, axis=1), middle, axis=1)[:, 0]
    return result


def _steps(disparity: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(disparity, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


def _refine(star: Views, disparity: np.ndarray, noise: float) -> Depth:
    """One Gauss-Newton step. A view that disagrees on a pixel is likely occluded there, and counts for little."""
    centre = star.images[0]
    # Weighted sums over the views, for the regression of their differences from the centre on their offsets.
    total, kx, ky, kxx, kxy, kyy, r, rx, ry, misfit = np.zeros((10, *centre.shape), np.float32)
    for view, (across, down) in zip(star.aligned(disparity), star.offsets.tolist(), strict=True):
        difference = view - centre
        weight = 1 / (1 + np.square(difference * (1 / (4 * noise))))
        weighted = weight * difference
        terms = [(total, weight, 1), (kx, weight, across), (ky, weight, down), (kxx, weight, across**2)]
        terms += [(kxy, weight, across * down), (kyy, weight, down**2), (misfit, weighted * difference, 1)]
        for sums, values, factor in (*terms, (r, weighted, 1), (rx, weighted, across), (ry, weighted, down)):
            if factor:
                cv2.scaleAdd(values, factor, sums, sums)
    # Of the mean view, which has less noise. Two taps would understate fine texture, and the step would overshoot.
    gx, gy = (cv2.filter2D(centre + r / total, -1, taps) for taps in (_SLOPE[None], _SLOPE[:, None]))
    mean_slope = (gx * kx + gy * ky) / total
    evidence = np.maximum(gx * gx * kxx + 2 * gx * gy * kxy + gy * gy * kyy - total * mean_slope**2, 0) + 1e-3
    # A single pixel's step is noisy, so it is pooled with its neighbours'.
    wanted, evidence = blur(gx * rx + gy * ry - mean_slope * r, 0.7), blur(evidence, 0.7)
    step = (wanted / evidence).clip(-0.15, 0.15)
    smooth = _smoothed(disparity, disparity + step, evidence, SMOOTHNESS * noise**2)
    variance = (misfit / total + noise**2) / (10 * cv2.GaussianBlur(evidence, (0, 0), 2))  # smoothing pools pixels
    variance += (_steps(smooth) / 4) ** 2  # an edge may be a pixel off
    return Depth(smooth, 1 / (1 + variance / TRUSTED_ERROR**2))


def _smoothed(start: np.ndarray, wanted: np.ndarray, evidence: np.ndarray, strength: float) -> np.ndarray:
    """Least squares between what each pixel wants and its neighbours on the same surface, by Jacobi's method."""
    down, across = (strength * np.exp(-np.square(np.diff(start, axis=axis) / SAME_SURFACE)) for axis in (0, 1))

    def around(values: np.ndarray, sums: np.ndarray) -> np.ndarray:
        sums[1:] += down * values[:-1]
        sums[:-1] += down * values[1:]
        sums[:, 1:] += across * values[:, :-1]
        sums[:, :-1] += across * values[:, 1:]
        return sums

    # A little of each pixel's own last value keeps the iteration from oscillating.
    inertia = 0.3 * strength
    scale, values = 1 / around(np.ones_like(start), evidence + inertia), start
    for _ in range(30):
        values = around(values, evidence * wanted + inertia * values) * scale
    return values
