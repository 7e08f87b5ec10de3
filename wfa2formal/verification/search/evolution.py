"""A genetic search on the distance from a witness."""

from __future__ import annotations

import numpy as np

from wfa2formal.sequences import Sequences, ranges

MEAN_RUN = 2.5  # tokens in a run that is deleted, copied or borrowed
KINDS = ("replace", "insert", "delete", "copy", "borrow", "cross")
SURVIVORS = 100
PROGRESS = 0.99  # the factor by which the least distance must fall
PATIENCE = 12  # generations without that


class Population:
    """The closest inputs so far, best first."""

    def __init__(self) -> None:
        self.members, self._distances = Sequences.of([]), np.zeros(0)
        self._seen: set[bytes] = set()
        self._record, self._idle = np.inf, 0

    @property
    def stagnant(self) -> bool:
        return self._idle >= PATIENCE or not len(self.members)

    def strangers(self, inputs: Sequences, shortest: float) -> Sequences:
        """Those not met before that are shorter than `shortest`, sorted to share their prefixes."""
        content, starts = (
            inputs.tokens.tobytes(),
            (inputs.tokens.itemsize * inputs.offsets).tolist(),
        )
        rows = np.flatnonzero(inputs.lengths < shortest).tolist()
        keyed = {content[starts[row] : starts[row + 1]]: row for row in rows}
        fresh = sorted(keyed.keys() - self._seen)
        self._seen.update(fresh)
        return inputs.select(np.array([keyed[key] for key in fresh], np.int64))

    def admit(self, inputs: Sequences, distances: np.ndarray) -> None:
        inputs, distances = (
            Sequences.chain(self.members, inputs),
            np.append(self._distances, distances),
        )
        kept = np.lexsort((inputs.lengths, distances))[:SURVIVORS]
        self.members, self._distances = inputs.select(kept), distances[kept]
        self._idle += 1
        if (least := distances.min(initial=np.inf)) < PROGRESS * self._record:
            self._record, self._idle = least, 0


def offspring(parents: Sequences, count: int, tokens: int, rng: np.random.Generator) -> Sequences:
    """Each is a parent with one run of its tokens replaced by another. Early parents are favoured.

    The new run is any one token, nothing, a run of the same parent or of another, or the
    other's whole ending.
    """
    first, second = (len(parents) * rng.random((2, count)) ** 2).astype(np.int64)
    kinds = rng.choice(KINDS, count)
    replace, insert, delete, copy, _, cross = (kinds == kind for kind in KINDS)
    second = np.where(copy, first, second)
    lengths, others = parents.lengths[first], parents.lengths[second]
    run = rng.geometric(1 / MEAN_RUN, count)
    cut, source = rng.integers(lengths + 1), rng.integers(others + 1)
    source = np.where(copy & (rng.random(count) < 0.5), cut, source)
    overwrites = rng.random(count) < 0.5
    removed = np.select([replace, insert, delete, cross], [1, 0, run, lengths], run * overwrites)
    removed = np.minimum(removed, lengths - cut)
    added = np.minimum(np.select([delete, cross], [0, others], run), others - source)
    source = parents.offsets[second] + source
    drawn = replace | insert
    added[drawn], source[drawn] = 1, len(parents.tokens) + np.arange(drawn.sum())
    pool = np.append(parents.tokens, rng.integers(tokens, size=drawn.sum()))
    starts = np.column_stack(
        [parents.offsets[first], source, parents.offsets[first] + cut + removed]
    )
    sizes = np.column_stack([cut, added, lengths - cut - removed])
    return Sequences.from_lengths(pool[ranges(starts.ravel(), sizes.ravel())], sizes.sum(axis=1))
