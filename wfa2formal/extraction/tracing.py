"""Running a sample through the network in bounded memory."""

import numpy as np

from wfa2formal.networks import Network
from wfa2formal.sequences import Sequences

NUMBERS_PER_TRACE = 1 << 25  # 128 MB of states and scores
MOST_PREFIXES = 1 << 18  # with narrow states, the arrays of indices take the memory


def prefixes_per_trace(network: Network) -> int:
    """How many prefixes fit in memory comfortably."""
    return min(network.cost.rows(NUMBERS_PER_TRACE), MOST_PREFIXES)


def subsample(sequences: Sequences, prefixes: int, rng: np.random.Generator) -> Sequences:
    """Random whole sequences, in random order, with about that many prefixes together."""
    order = rng.permutation(len(sequences))
    count = 1 + np.searchsorted(np.cumsum(sequences.lengths[order] + 1), prefixes)
    return sequences.select(order[:count])
