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


def heaviest(counts: csr_array) -> np.ndarray:
    """The first column of greatest weight in each row. No row is empty."""
    sizes = np.diff(counts.indptr)
    peaks = np.repeat(np.maximum.reduceat(counts.data, counts.indptr[:-1]), sizes)
    columns = np.where(counts.data == peaks, counts.indices, counts.shape[1])
    return np.minimum.reduceat(columns, counts.indptr[:-1]).astype(np.int64)


def first_in_groups(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """For each group that occurs, in order, the index of its first member with the least key."""
    least = np.full(groups.max() + 1, keys.max())
    np.minimum.at(least, groups, keys)
    best = np.flatnonzero(keys == least[groups])
    return best[np.unique(groups[best], return_index=True)[1]]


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
    places = np.zeros(states, np.int64)
    best = first_in_groups(path, sequences.depths)
    places[path[best]] = best
    return sequences.prefixes(places)
