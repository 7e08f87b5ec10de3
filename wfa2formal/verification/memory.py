"""The network's outputs on the sample, kept so that all queries and stages share one run."""

from collections.abc import Callable

import numpy as np

from wfa2formal.networks import Outputs
from wfa2formal.sequences import Sequences, ranges

MOST_NUMBERS = 1 << 25  # 128 MB of scores; the rows that do not fit are run each time


class SampleMemory:
    def __init__(self, sample: Sequences, labels: int) -> None:
        size = min(sample.prefix_count, MOST_NUMBERS // labels)
        self._kept = Outputs(np.empty((size, labels), np.float32), np.empty(size, np.intp))
        self._starts, self._known = sample.empty_prefixes, np.zeros(sample.prefix_count, bool)

    def answers(
        self,
        batch: Sequences,
        rows: np.ndarray,
        every_prefix: bool,
        run: Callable[[Sequences], Outputs],
    ) -> Outputs:
        """`run(batch)` for prefixes of the sample's `rows`, of which only new ones are run."""
        counts = batch.lengths + 1 if every_prefix else np.ones(len(batch), np.int64)
        places = ranges(self._starts[rows] + batch.lengths + 1 - counts, counts)
        known = np.logical_and.reduceat(self._known[places], np.cumsum(counts) - counts)
        if known.all():
            return self._kept.at(places)
        new = np.repeat(~known, counts)
        fresh, fitting = (
            run(batch.select(np.flatnonzero(~known))),
            places[new] < len(self._kept.top),
        )
        stored = places[new][fitting]
        self._kept.scores[stored], self._kept.top[stored] = fresh.at(fitting)
        self._known[stored] = True
        if new.all():
            return fresh
        outputs = self._kept.at(np.where(new, 0, places))
        outputs.scores[new], outputs.top[new] = fresh
        return outputs
