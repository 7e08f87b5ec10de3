"""Exact nearest neighbours by Euclidean distance."""

import numpy as np

DISTANCES_PER_BLOCK = 1 << 18  # small enough to stay in the processor's cache


def nearest(points: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """For each point, the index of the nearest candidate."""
    # The nearest c has the greatest p.c - c.c / 2. Centring keeps that accurate in float32.
    origin = candidates.mean(axis=0, dtype=np.float32)
    centred = (candidates - origin).astype(np.float32)
    weights = np.vstack([centred.T, -np.square(centred).sum(axis=1) / 2])
    size = max(64, DISTANCES_PER_BLOCK // max(weights.shape))
    block, found = np.ones((size, len(weights)), np.float32), np.empty(len(points), np.int32)
    for first in range(0, len(points), size):
        part = points[first : first + size]
        block[: len(part), :-1] = part - origin
        found[first : first + size] = (block[: len(part)] @ weights).argmax(axis=1)
    return found
