"""Conditions on features as regions of real vectors, and patterns as sequences of boxes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from wfa2formal.alphabet.features import Box
from wfa2formal.errors import LimitError
from wfa2formal.query.atoms import Feature
from wfa2formal.query.formulas import Formula, tests
from wfa2formal.query.margins import margins
from wfa2formal.query.patterns import NOWHERE, Pattern

MOST_CELLS = 256


def truth_on(condition: Formula, box: Box) -> float:
    """Of a condition on features: 1 if it holds on the whole box, -1 if nowhere, or else 0."""

    def leaf(test: Formula) -> np.ndarray:
        assert isinstance(test, Feature)
        return test.on_boxes(box.select((None, None)))

    return float(margins(condition, leaf, (1, 1))[0, 0].clip(-1, 1))


def cells(conditions: Sequence[Formula], whole: Box) -> Box:
    """Boxes (cells, features) that divide a box, on each of which every condition is settled."""
    waiting, settled = [whole], []
    while waiting:
        box = waiting.pop()
        unsettled = tests(*(it for it in conditions if not truth_on(it, box)))
        if cuts := [it for it in unsettled if isinstance(it, Feature) and not it.on_boxes(box)]:
            below, above = (Box(box.low.copy(), box.high.copy()) for _ in range(2))
            below.high[cuts[0].index], above.low[cuts[0].index] = cuts[0].edge
            waiting += [above, below]
        else:
            settled.append(box.select(None))
        if len(settled) > MOST_CELLS:
            raise LimitError(
                f"The pattern's conditions cut the vectors into more than {MOST_CELLS} regions. "
                "Use fewer thresholds."
            )
    return Box.joined(settled)


class BoxPaths:
    """A pattern whose tokens stand for `regions` (tokens, features), as sequences of boxes."""

    def __init__(self, pattern: Pattern, regions: Box) -> None:
        self._pattern, self._regions = pattern, regions
        self._moves: dict[int, tuple[np.ndarray, Box]] = {}
        self._ending = [np.append(pattern.accepting, False)]  # the states that can end in n steps

    def has_length(self, length: int) -> bool:
        while len(self._ending) <= length:
            onward = self._ending[-1][self._pattern.successor].any(axis=1)
            self._ending.append(np.append(onward, False))
        return bool(self._ending[length][0])

    def of_length(self, length: int, most: int, rng: np.random.Generator) -> tuple[Box, bool]:
        """Boxes (paths, length, features) and whether they are all, or only a random `most`."""
        assert self.has_length(length)
        states, whole = np.zeros(1, np.int64), True
        paths = Box(*np.zeros((2, 1, 0, self._regions.low.shape[1])))
        for left in reversed(range(length)):
            moves = [self._from(state) for state in states.tolist()]
            targets = np.concatenate([to for to, _ in moves])
            parents = np.repeat(np.arange(len(states)), [len(to) for to, _ in moves])
            kept = np.flatnonzero(self._ending[left][targets])
            if len(kept) > most:
                kept, whole = rng.choice(kept, most, replace=False), False
            steps = Box.joined([boxes for _, boxes in moves]).select((kept, None))
            pairs = zip(paths.select(parents[kept]), steps, strict=True)
            states, paths = targets[kept], Box(*(np.concatenate(it, axis=1) for it in pairs))
        return paths, whole

    def _from(self, state: int) -> tuple[np.ndarray, Box]:
        if state not in self._moves:
            targets = self._pattern.successor[state, self._pattern.group]
            reached = np.setdiff1d(targets, [NOWHERE])
            parts = [_merged(self._regions.select(targets == to)) for to in reached]
            self._moves[state] = reached.repeat([len(it.low) for it in parts]), Box.joined(parts)
        return self._moves[state]


def _merged(boxes: Box) -> Box:
    """The same vectors in fewer boxes: neighbours become one, and a point in a box is left out."""
    points = (boxes.low == boxes.high).all(axis=1)
    wide = [boxes.select([at]) for at in np.flatnonzero(~points)]
    while pair := next((it for it in combinations(wide, 2) if _adjoin(*it)), None):
        both = Box.joined(pair)
        wide = [box for box in wide if not any(box is one for one in pair)]
        wide.append(Box(both.low.min(axis=0)[None], both.high.max(axis=0)[None]))
    for box in wide:
        points &= ~box.holds(boxes.low)
    return Box.joined([*wide, boxes.select(points)])


def _adjoin(first: Box, second: Box) -> bool:
    differs = (first.low != second.low) | (first.high != second.high)
    start = np.maximum(first.low, second.low).astype(np.float32)
    end = np.minimum(first.high, second.high).astype(np.float32)
    return differs.sum() <= 1 and bool((np.nextafter(start, end) <= end).all())
