"""k-means that gives the same centres for the same seed."""

import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from wfa2formal.deadline import Deadline
from wfa2formal.sequences import row_keys

MOST_ITERATIONS = 100  # the centres hardly move after that
# Points x clusters x (width + 20) in a second, on one core. k-means cannot be interrupted.
WORK_PER_SECOND = 1e8


def cluster_centres(
    points: np.ndarray, clusters: int, rng: np.random.Generator, deadline: Deadline
) -> np.ndarray:
    """At most `clusters` centres: fewer where there are fewer distinct points."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    # Over a small alphabet most prefixes repeat, so each point is fitted once, with a weight.
    points = np.ascontiguousarray(points, np.float32)
    _, firsts, weights = np.unique(row_keys(points), return_index=True, return_counts=True)
    if len(firsts) <= clusters:
        return points[firsts]
    affordable = WORK_PER_SECOND * deadline.left / (clusters * (points.shape[1] + 20))
    if affordable < len(firsts):
        kept = rng.permutation(len(firsts))[: max(int(affordable), clusters)]
        firsts, weights = firsts[kept], weights[kept]
    means = KMeans(
        clusters, n_init=1, max_iter=MOST_ITERATIONS, random_state=int(rng.integers(1 << 32))
    )
    # Threads would add in a varying order. The caller drops and reports empty clusters.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return means.fit(points[firsts], sample_weight=weights).cluster_centers_
