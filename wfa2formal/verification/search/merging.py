"""Running prefixes with exactly the same state once, and knowing what that proves.

A batch gives merged prefixes the same future, so merging is as good as running both in batches.
Two things need more: a near tie, which a plain call settles for its own prefix alone, and a claim
about every length, over which rounding could add up. Both need the merging to be `exact`.
"""

from __future__ import annotations

import numpy as np

from wfa2formal.networks import Capability, Network, States
from wfa2formal.sequences import row_keys
from wfa2formal.verification.frontier import Frontier


class Merger:
    """A filter that passes each triple of network, pattern and monitor state once."""

    def __init__(self, network: Network) -> None:
        self._network, self._seen = network, set[bytes]()
        self.active = network.offers(Capability.RESUME)
        self._exact = network.offers(Capability.WHOLE_STATE)
        self._unchecked: list[tuple[States, np.ndarray, States]] = []  # before, tokens, after
        self._checked: set[bytes] = set()
        self.merged = self.tied = False

    def fresh(
        self, earlier: Frontier, longer: Frontier, places: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """Those of the rows of `longer`, which extends `earlier`, whose triple is new."""
        self.tied |= longer.tied
        if not self.active:
            return rows
        if self._exact:
            parents, tokens = longer.prefixes.parents, longer.prefixes.tokens
            assert tokens is not None
            self._unchecked.append((earlier.states[parents], tokens, longer.states))
        keys = _keys(longer.states[rows], places[rows], longer.monitor[rows])
        new = _unseen(keys, self._seen)
        self.merged |= len(new) < len(rows)
        return rows[new]

    @property
    def sound(self) -> bool:
        """Whether the prefixes that were run speak for those that were not."""
        return not (self.merged and self.tied) or self.exact()

    def exact(self) -> bool:
        """Whether plain calls go through these very states, bit for bit."""
        while self._exact and self._unchecked:
            before, tokens, after = self._unchecked.pop()
            for row in _unseen(_keys(before, tokens, after), self._checked)[:, None]:
                alone = self._network.advance(before[row], tokens[row])
                self._exact &= alone.tobytes() == after[row].tobytes()
        return self._exact


def _keys(*parts: np.ndarray) -> list[bytes]:
    """The bytes of each row of the parts."""
    if not (count := len(parts[0])):
        return []
    table = np.hstack([np.ascontiguousarray(it).reshape(count, -1).view(np.uint8) for it in parts])
    return row_keys(table).tolist()


def _unseen(keys: list[bytes], seen: set[bytes]) -> np.ndarray:
    """A place of each key that `seen` lacks, and then has."""
    new = {key: place for place, key in enumerate(keys) if key not in seen}
    seen.update(new)
    return np.fromiter(new.values(), np.int64, len(new))
