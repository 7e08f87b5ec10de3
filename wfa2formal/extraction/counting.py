"""From the state of each prefix to an automaton's counts, outputs and examples."""

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.automata import Observed
from wfa2formal.sequences import Sequences


def count_steps(sequences: Sequences, path: np.ndarray, states: int) -> Observed:
    """The observed counts, where `path` has the state of each prefix."""
    shape = (states, int(sequences.tokens.max(initial=0)) + 1, states)
    keys, counts, done = [], [], 0
    for chunk in sequences.chunks(1 << 21):
        steps = chunk.steps + done
        key, count = np.unique(
            np.ravel_multi_index((path[steps - 1], chunk.tokens, path[steps]), shape),
            return_counts=True,
        )
        keys.append(key)
        counts.append(count)
        done += chunk.prefix_count
    if len(keys) > 1:
        key, merged = np.unique(np.concatenate(keys), return_inverse=True)
        count = np.bincount(merged, np.concatenate(counts)).astype(np.int64)
    source, token, target = np.unravel_index(key, shape)
    ends = np.bincount(path[sequences.whole_prefixes], minlength=states)
    return Observed(source, token, target, count, ends)


def pair_counts(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], weights: np.ndarray | None = None
) -> csr_array:
    """The number, or total weight, of each (row, column) pair."""
    weights = np.ones(len(rows)) if weights is None else weights.astype(np.float64)
    return csr_array((weights, (rows, columns)), shape=shape)


def normalised(counts: csr_array) -> csr_array:
    """Each row divided by its sum. Empty rows stay empty."""
    sums = np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
    return csr_array((counts.data / sums, counts.indices, counts.indptr), shape=counts.shape)


def group_means(
    groups: np.ndarray, values: np.ndarray, count: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """The mean row of `values` in each of `count` groups; zeros for an empty group."""
    members = pair_counts(groups, np.arange(len(groups)), (count, len(groups)), weights)
    return normalised(members).astype(np.result_type(values, np.float32)) @ values


def ranking_with_top(scores: np.ndarray, top: np.ndarray) -> np.ndarray:
    """A final matrix that ranks each state's dominant label first, and the rest by score."""
    final = scores / 2
    final[np.arange(len(top)), top] += 0.5
    return final


def shortest_examples(sequences: Sequences, path: np.ndarray, states: int) -> Sequences:
    """For each state, the shortest prefix that `path` puts there; empty if there is none."""
    places = np.arange(len(path))
    depths = places - np.repeat(sequences.empty_prefixes, sequences.lengths + 1)
    best = np.full(states, np.iinfo(np.int64).max // len(path) * len(path))
    np.minimum.at(best, path, depths * len(path) + places)
    return sequences.prefixes(best % len(path))
