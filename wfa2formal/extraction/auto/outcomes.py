"""What states must be pure in: an output's top label, and the queries' conditions on it."""

import numpy as np

from wfa2formal.extraction.job import Focus
from wfa2formal.networks import Outputs
from wfa2formal.sequences import row_keys

# Where labels outnumber groups, a group for each that fits would leave the common ones unsplit.
COVERED, LEAST_KEPT = 0.9, 32  # labels keep a group until they have this share, and are so many


class Outcomes:
    """Numbers the kinds of output. Outputs of one outcome agree on every label and condition."""

    def __init__(self, focus: Focus, labels: int) -> None:
        self._conditions, self._labels = focus.conditions, labels
        self._truths: dict[bytes, int] = {}

    def __call__(self, outputs: Outputs) -> np.ndarray:
        top = outputs.top.astype(np.int64)
        if self._conditions is None:
            return top
        truths = np.column_stack([self._conditions(*outputs), np.ones(len(top), bool)])
        distinct, which = np.unique(row_keys(np.packbits(truths, axis=1)), return_inverse=True)
        numbers = [self._truths.setdefault(row.tobytes(), len(self._truths)) for row in distinct]
        return top + self._labels * np.array(numbers, np.int64)[which]

    def label(self, outcomes: np.ndarray) -> np.ndarray:
        return outcomes % self._labels

    def groups(self, outcomes: np.ndarray, weights: np.ndarray, most: int) -> dict[int, int]:
        """A group for each outcome, numbered from 0 with the commonest first.

        If `most` groups are too few, conditions give way before labels, and rare labels share one
        group.
        """
        mass = np.bincount(outcomes, weights)
        ranked = sorted(np.unique(outcomes).tolist(), key=lambda outcome: -mass[outcome])
        leaders: dict[int, int] = {}
        for outcome in ranked:
            leaders.setdefault(outcome % self._labels, outcome)
        kept = most - 1
        if len(leaders) > most:
            covered = np.cumsum(np.bincount(self.label(outcomes), weights)[list(leaders)])
            kept = min(kept, max(1 + int((covered < COVERED * covered[-1]).sum()), LEAST_KEPT))
        groups = {outcome: min(rank, kept) for rank, outcome in enumerate(leaders.values())}
        count = max(groups.values()) + 1
        for outcome in (outcome for outcome in ranked if outcome not in groups):
            groups[outcome] = groups[leaders[outcome % self._labels]]
            if count < most and groups[outcome] < kept:
                groups[outcome], count = count, count + 1
        return groups


def look_up(groups: dict[int, int], outcomes: np.ndarray, default: int) -> np.ndarray:
    """The group of each outcome."""
    table = np.full(max(outcomes.max(initial=0), *groups) + 1, default)
    table[list(groups)] = list(groups.values())
    return table[outcomes]
