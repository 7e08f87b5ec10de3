"""Tokens for a network that reads vectors: each token stands for one typical vector."""

import numpy as np

from wfa2formal.alphabet.encoding import Alphabet

_FITTED_VECTORS = 50_000


def learn_codebook(vectors: np.ndarray, size: int, seed: int) -> Alphabet:
    """An alphabet of at most `size` k-means centres, called c0, c1, ... in lexical order."""
    random = np.random.default_rng(seed)
    points = vectors[random.choice(len(vectors), min(len(vectors), _FITTED_VECTORS), replace=False)]
    centres = np.unique(points, axis=0)
    if len(centres) > size:
        from sklearn.cluster import KMeans
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):  # sums depend on the number of threads
            fit = KMeans(size, n_init=1, random_state=random.integers(2**31)).fit(points)
        centres = np.unique(fit.cluster_centers_.astype(np.float32), axis=0)
    return Alphabet(tuple(f"c{number}" for number in range(len(centres))), codebook=centres)
