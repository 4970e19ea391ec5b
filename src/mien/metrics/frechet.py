"""The Fréchet distance, which FID takes between the features of real and of generated pictures."""

import numpy as np


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The squared distance between the Gaussians that fit two sets of (N, D) features."""
    first, second = first.astype(float), second.astype(float)
    # With covariances A'A and B'B, the trace of the root of their product is the sum of the singular values of AB'.
    one, other = (np.linalg.qr(each - each.mean(axis=0), "r") / np.sqrt(len(each) - 1) for each in (first, second))
    spread = np.square(one).sum() + np.square(other).sum() - 2 * np.linalg.norm(one @ other.T, "nuc")
    return float(np.square(first.mean(axis=0) - second.mean(axis=0)).sum() + spread)
