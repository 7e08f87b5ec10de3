"""States as tuples of the last few clusters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfa2formal.sequences import Sequences, row_keys


@dataclass(frozen=True)
class Contexts:
    """The tuples that are states, numbered in order of first occurrence.

    A tuple that is no state, because it was never seen or is too rare for the limit on states,
    joins the commonest tuple that ends in the same cluster.
    """

    tuples: np.ndarray  # (states, length) of clusters, the newest last
    commonest: np.ndarray  # (clusters,) a state
    seen: int  # how many tuples occurred

    @classmethod
    def of(
        cls, sequences: Sequences, path: np.ndarray, *, clusters: int, length: int, most: int | None
    ) -> Contexts:
        """`path` has the cluster of each prefix. `most` is at least the number of clusters."""
        windows = _windows(sequences, path, length)
        _, firsts, counts = np.unique(row_keys(windows), return_index=True, return_counts=True)
        firsts = firsts[np.lexsort((firsts, -counts))]
        used, leaders = np.unique(path[firsts], return_index=True)
        followers = np.delete(firsts, leaders)
        kept = np.sort(np.concatenate([firsts[leaders], followers])[:most])
        commonest = np.zeros(clusters, np.int32)
        commonest[used] = np.searchsorted(kept, firsts[leaders])
        return cls(windows[kept], commonest, len(firsts))

    def __len__(self) -> int:
        return len(self.tuples)

    def states(self, sequences: Sequences, path: np.ndarray) -> np.ndarray:
        """The state of each prefix, from the cluster of each prefix."""
        known = row_keys(self.tuples)
        keys = row_keys(_windows(sequences, path, self.tuples.shape[1]))
        order = np.argsort(known)
        found = order[np.searchsorted(known[order], keys) % len(known)]
        return np.where(known[found] == keys, found, self.commonest[path])


def _windows(sequences: Sequences, path: np.ndarray, length: int) -> np.ndarray:
    """Per prefix, its last clusters, padded with the empty prefix's."""
    windows = np.empty((len(path), length), np.uint16)
    windows[:, -1] = path
    for column in reversed(range(length - 1)):
        windows[1:, column] = windows[:-1, column + 1]
        windows[sequences.empty_prefixes, column] = path[sequences.empty_prefixes]
    return windows
