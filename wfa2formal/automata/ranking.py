"""The first few labels of many, without computing or sorting them all."""

import numpy as np
from scipy.sparse import csr_array

CANDIDATES_PER_PLACE = 8  # from each state; with fewer, more mixtures need all their labels


class Ranker:
    """Ranks the first `depth` labels of `weights @ final`, where no weight is negative.

    >>> Ranker(np.array([[0.7, 0.3, 0.0], [0.0, 0.4, 0.6]]), 2)(csr_array([[0.1, 0.9]])).tolist()
    [[2, 1]]
    """

    def __init__(self, final: np.ndarray, depth: int = 1) -> None:
        self._final, self.depth = final, depth
        self._labels = np.unique(ranking(final.copy(), CANDIDATES_PER_PLACE * depth))
        self._candidates = np.ascontiguousarray(final[:, self._labels], np.float64)
        self._best_other = np.delete(final, self._labels, axis=1).max(axis=1, initial=-np.inf)

    def __call__(self, weights: csr_array) -> np.ndarray:
        """(rows, depth) labels, the first of equals first."""
        values = weights @ self._candidates
        columns = ranking(values.copy(), self.depth)
        last, labels = values[np.arange(len(values)), columns[:, -1]], self._labels[columns]
        # No other label can beat the mixture of each state's best other label.
        if len(unsure := np.flatnonzero(last <= weights @ self._best_other)):
            labels[unsure] = ranking(weights[unsure] @ self._final, self.depth)
        return labels


def ranking(values: np.ndarray, depth: int) -> np.ndarray:
    """The columns of each row's largest values, the first of equals first. Spoils `values`."""
    if depth > 1 and values.shape[1] <= 8 * depth:
        return np.argsort(-values, axis=1, kind="stable")[:, :depth]
    columns = []
    for _ in range(depth):
        columns.append(values.argmax(axis=1))
        values[np.arange(len(values)), columns[-1]] = -np.inf
    return np.column_stack(columns)
