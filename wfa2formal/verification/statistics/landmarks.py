"""A model of the network near a rare event, made of hidden states that earlier sweeps met.

The run's automaton knows the sample, and a rare event may lie far from that. Here the network reads
every token from each landmark, and goes on from the landmark nearest to where it arrives. A
condition that nearly held counts as holding with a small chance, so that the values lead towards an
event that no sweep has reached yet.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.networks import States
from wfa2formal.verification.frontier import Frontier, PrefixTree
from wfa2formal.verification.runner import Runner
from wfa2formal.verification.search.robustness import margin
from wfa2formal.verification.statistics.outcomes import Fates
from wfa2formal.verification.statistics.values import FiniteModel

AXES = 16  # principal components, in which distance is measured
FITTED = 500  # states are enough to find those
DISTANCES_AT_ONCE = 1 << 18  # more fall out of the cache
FAINTEST = 1e-30  # the least chance of a condition's other value


class Landmarks:
    def __init__(self, runner: Runner, states: States, fates: Fates) -> None:
        self._network, self._fates = runner.network, fates
        count, size = len(states), len(fates.group)
        outputs = self._network.read(states)
        here = Frontier(runner, PrefixTree(), states, outputs, np.zeros(count, np.int64))
        parents, tokens = np.divmod(np.arange(count * size), size)
        there = here.extended(fates.follower, parents, tokens, settle_ties=False)
        assert there.steps is not None

        hidden = self._network.hidden(states)
        self._centre = hidden.mean(axis=0)
        centred = hidden - self._centre
        self._axes = np.linalg.svd(centred[:: 1 + count // FITTED], False)[2][:AXES].T
        points = centred @ self._axes
        self._table = np.vstack([points.T, -(points**2).sum(axis=1) / 2])

        neighbours, odds = self.nearest(states, np.arange(count)), np.ones((1, len(tokens)))
        for condition in fates.free:
            margins = margin(condition, there.steps).reshape(count, size).astype(np.float64)
            odds = (odds[:, None] * _blurred(margins, neighbours)).reshape(-1, len(tokens))
        arrivals = self._arrivals(tokens, self.nearest(there.states), odds)
        row_of = np.arange(count * size).reshape(count, size)
        self.model = FiniteModel(outputs.scores, np.arange(size), row_of, arrivals)

    def nearest(self, states: States, other_than: np.ndarray | None = None) -> np.ndarray:
        points = (self._network.hidden(states) - self._centre) @ self._axes
        points = np.column_stack([points, np.ones(len(points), points.dtype)])
        found = np.empty(len(points), np.int64)
        parts = 1 + len(points) * self._table.shape[1] // DISTANCES_AT_ONCE
        for rows in np.array_split(np.arange(len(points)), parts):
            closeness = points[rows] @ self._table
            if other_than is not None:
                closeness[np.arange(len(rows)), other_than[rows]] = -np.inf
            found[rows] = closeness.argmax(axis=1)
        return found

    def _arrivals(
        self, tokens: np.ndarray, targets: np.ndarray, odds: np.ndarray
    ) -> dict[tuple[int, int], csr_array]:
        """`odds` is (values of the free conditions, steps)."""
        fates, arrivals = self._fates, {}
        assert fates.letters is not None
        for group, letters in enumerate(fates.letters.tolist()):
            rows = np.flatnonzero(fates.group[tokens] == group)
            for letter, chances in zip(letters, odds, strict=True):
                entries = chances[rows], (rows, targets[rows])
                arrivals[group, letter] = csr_array(entries, (len(tokens), self._table.shape[1]))
        return arrivals


def _blurred(margins: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """(false and true, steps) a condition's chances, given how much neighbours' margins differ."""
    blur = np.abs(margins - margins[neighbours]).mean() + 1e-6
    other = np.maximum(np.exp(-np.abs(margins.ravel()) / blur) / 2, FAINTEST)
    return np.where(margins.ravel() > 0, [other, 1 - other], [1 - other, other])
