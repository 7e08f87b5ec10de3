"""Tokens for a network that reads vectors: each token stands for one typical vector."""

import numpy as np

from wfa2formal.alphabet.encoding import Alphabet

_FITTED_VECTORS = 50_000  # k-means gains little from more
# A feature's spread is its range without the outermost values. The standard deviation would
# magnify features that are nearly always one value, such as pixels at the edge of an image.
_OUTERMOST = 0.001
_LEAST_SPREAD = 1 / 8  # of the whole range, for features whose other values are all outermost


def learn_codebook(vectors: np.ndarray, size: int, seed: int) -> Alphabet:
    """An alphabet of at most `size` k-means centres, called c0, c1, ... in lexical order.

    Distances count each feature by its spread, so that the user's units do not matter.
    """
    random = np.random.default_rng(seed)
    points = vectors[random.choice(len(vectors), min(len(vectors), _FITTED_VECTORS), replace=False)]
    low, high = vectors.min(axis=0), vectors.max(axis=0)
    inner = np.ptp(np.quantile(points, [_OUTERMOST, 1 - _OUTERMOST], axis=0), axis=0)
    spread = np.maximum(inner, _LEAST_SPREAD * (high - low))
    scale = np.where(high > low, spread, 1).astype(np.float32)
    centres = np.unique(points, axis=0)
    if len(centres) > size:
        from sklearn.cluster import KMeans
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):  # sums depend on the number of threads
            fit = KMeans(size, n_init=1, random_state=random.integers(2**31))
            fit.fit((points - low) / scale)
        centres = np.unique(np.clip(fit.cluster_centers_ * scale + low, low, high), axis=0)
    names = tuple(f"c{number}" for number in range(len(centres)))
    return Alphabet(names, codebook=centres.astype(np.float32), scale=scale)
