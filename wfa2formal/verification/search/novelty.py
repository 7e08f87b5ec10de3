"""Telling new hidden states from those that a search has met, by the cells of a grid."""

from __future__ import annotations

import numpy as np

from wfa2formal.verification.frontier import Frontier


class StateGrid:
    """A filter that passes one prefix for each cell, pattern state and monitor state."""

    def __init__(self, size: int, spacing: float, rng: np.random.Generator) -> None:
        self._spacing, self._offsets = spacing, rng.random(size, np.float32)
        self._factors = rng.integers(1 << 62, size=size + 2)  # a collision only loses a cell
        self._seen = np.zeros(0, np.int64)  # in order
        self.merged = False  # whether it has held a prefix back

    def fresh(self, frontier: Frontier, places: np.ndarray, rows: np.ndarray) -> np.ndarray:
        hidden = frontier.runner.network.hidden(frontier.states)[rows]
        cells = np.floor(np.clip(hidden / self._spacing + self._offsets, -1e15, 1e15))
        keys = cells.astype(np.int64) @ self._factors[2:]
        keys += places[rows] * self._factors[0] + frontier.monitor[rows] * self._factors[1]
        keys, first = np.unique(keys, return_index=True)
        at = np.searchsorted(self._seen, keys)
        new = at == np.searchsorted(self._seen, keys, side="right")
        self._seen = np.insert(self._seen, at[new], keys[new])
        self.merged |= new.sum() < len(rows)
        return rows[first[new]]
