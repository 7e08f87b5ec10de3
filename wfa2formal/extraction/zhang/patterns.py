"""Decision confidence patterns, whose number is the number of clusters."""

import numpy as np

from wfa2formal.networks import Outputs
from wfa2formal.sequences import row_keys

COVERED_PROBABILITY = 0.7  # as in the paper
# The paper leaves the levels to the user. A handful of clusters would say little.
FEWEST_AT_ONE_LEVEL, WANTED_PATTERNS = 16, 30
FINER_LEVELS = (2, 3, 5, 10, 15, 20, 30, 50, 100)


def choose_top_k(scores: np.ndarray) -> int:
    """The least k at which the top k probabilities sum to 0.7 on average."""
    covered = np.cumsum(np.sort(scores, axis=1).mean(axis=0, dtype=np.float64)[::-1])
    # The allowance is float32's rounding: 0.7 itself must count as 0.7.
    return min(1 + int(np.sum(covered < COVERED_PROBABILITY - 1e-7)), scores.shape[1])


def choose_levels(outputs: Outputs, top_k: int) -> int:
    """One interval if that gives a useful number of patterns; otherwise enough for about 30."""
    if len(patterns(outputs, top_k, 1)) >= FEWEST_AT_ONE_LEVEL:
        return 1
    enough = (t for t in FINER_LEVELS if len(patterns(outputs, top_k, t)) >= WANTED_PATTERNS)
    return next(enough, FINER_LEVELS[-1])


def patterns(outputs: Outputs, top_k: int, levels: int) -> set[bytes]:
    """The distinct patterns: the k top labels in order, each with its probability's interval."""
    scores, top = outputs
    order = -scores
    order[np.arange(len(top)), top] = -np.inf  # rounding can tie what the network told apart
    ranking = np.argsort(order, axis=1, kind="stable")[:, :top_k]
    intervals = np.minimum(np.take_along_axis(scores, ranking, axis=1) * levels, levels - 1)
    return set(row_keys(np.hstack([ranking, intervals]).astype(np.int32)).tolist())
