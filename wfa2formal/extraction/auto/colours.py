"""What states must be pure in: an output's top label, and the queries' conditions on it."""

import numpy as np

from wfa2formal.extraction.job import Focus
from wfa2formal.networks import Outputs


class Colouring:
    """Numbers the kinds of output. Outputs of one colour agree on every label and condition."""

    def __init__(self, focus: Focus, labels: int) -> None:
        self._conditions, self._labels = focus.conditions, labels
        self._truths: dict[bytes, int] = {}

    def __call__(self, outputs: Outputs) -> np.ndarray:
        top = outputs.top.astype(np.int64)
        if self._conditions is None:
            return top
        truths = np.column_stack([self._conditions(*outputs), np.ones(len(top), bool)])
        packed = np.ascontiguousarray(np.packbits(truths, axis=1))
        distinct, which = np.unique(packed.view(f"V{packed.shape[1]}"), return_inverse=True)
        numbers = [self._truths.setdefault(row.tobytes(), len(self._truths)) for row in distinct]
        return top + self._labels * np.array(numbers, np.int64)[which.ravel()]

    def label(self, colours: np.ndarray) -> np.ndarray:
        return colours % self._labels

    def groups(self, colours: np.ndarray, weights: np.ndarray, most: int) -> dict[int, int]:
        """A group for each colour, numbered from 0 with the commonest first.

        If `most` groups are too few, conditions give way before labels, and rare labels share the
        last group.
        """
        mass = np.bincount(colours, weights)
        ranked = sorted(np.unique(colours).tolist(), key=lambda colour: -mass[colour])
        leaders: dict[int, int] = {}
        for colour in ranked:
            leaders.setdefault(colour % self._labels, colour)
        groups = {colour: min(rank, most - 1) for rank, colour in enumerate(leaders.values())}
        for colour in ranked:
            spare = len(groups) if len(groups) < most else groups[leaders[colour % self._labels]]
            groups.setdefault(colour, spare)
        return groups


def look_up(groups: dict[int, int], colours: np.ndarray, default: int) -> np.ndarray:
    """The group of each colour."""
    table = np.full(max(colours.max(initial=0), *groups) + 1, default)
    table[list(groups)] = list(groups.values())
    return table[colours]
