"""Moving through a pattern: which tokens may come next, and how to reach its end."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from wfa2formal.query import Pattern
from wfa2formal.query.patterns import NOWHERE, gathered
from wfa2formal.sequences import Sequences, ranges

BLOCK = 128  # columns; about the root of a large vocabulary


class Walker:
    """The tokens that a pattern allows in each of its states: all, or only those in `tokens`."""

    def __init__(self, pattern: Pattern, tokens: np.ndarray | None = None) -> None:
        tokens = np.arange(len(pattern.group)) if tokens is None else tokens
        self.pattern, self._open = pattern, pattern.successor != NOWHERE
        self._members = tokens[np.argsort(pattern.group[tokens], kind="stable")]
        self._sizes = np.bincount(pattern.group[tokens], minlength=self._open.shape[1])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self.counts = self._open @ self._sizes  # for each state

    def after(self, states: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        return self.pattern.successor[states, self.pattern.group[tokens]]

    def every(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pair of a place in `states` and a token that is allowed there."""
        places, groups = np.nonzero(self._open[states])
        sizes = self._sizes[groups]
        return np.repeat(places, sizes), self._members[ranges(self._starts[groups], sizes)]

    def batches(self, states: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The pairs of `every`, at most `size` at a time."""
        cuts = np.flatnonzero(np.diff(np.cumsum(self.counts[states]) // size)) + 1
        for part in np.split(np.arange(len(states)), cuts):
            places, tokens = self.every(states[part])
            for first in range(0, len(tokens), size):
                yield part[places[first : first + size]], tokens[first : first + size]

    def layers(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For the lengths 0, 1, ...: the states that prefixes reach, and how many reach each."""
        states, counts = np.zeros(1, np.int64), np.ones(1)
        while len(states):
            yield states, counts
            places, groups = np.nonzero(self._open[states])
            targets = self.pattern.successor[states[places], groups]
            states, which = np.unique(targets, return_inverse=True)
            counts = np.minimum(np.bincount(which, counts[places] * self._sizes[groups]), 1e100)

    @cached_property
    def to_go(self) -> np.ndarray:
        """For each state, the fewest tokens that complete an input."""
        return steps_to(self.pattern.accepting, self.pattern.successor)

    def fit(self, wishes: Sequences, rng: np.random.Generator) -> Sequences:
        """Inputs of the pattern that are like the wishes.

        A token that is not allowed gives way to a random one that is. An input stops where the
        pattern does, and one that stops too early is completed by a random shortest way.
        """
        going, states = np.arange(len(wishes)), np.zeros(len(wishes), np.int64)
        owners, columns = [going[:0]], [going[:0]]
        while True:
            wishing = (wishes.lengths[going] >= len(owners)) & (self.counts[states] > 0)
            alive = wishing | ~self.pattern.accepting[states]
            going, states, wishing = going[alive], states[alive], wishing[alive]
            if not len(going):
                break
            tokens = np.zeros(len(going), np.int64)
            tokens[wishing] = wishes.tokens[wishes.offsets[going[wishing]] + len(owners) - 1]
            drawn = np.flatnonzero(~wishing | (self.after(states, tokens) == NOWHERE))
            tokens[drawn] = self._draw(states[drawn], ~wishing[drawn], rng)
            states = self.after(states, tokens)
            owners.append(going)
            columns.append(tokens)
        return gathered(owners, columns, len(wishes))

    def walks(self, count: int, steps: int, rng: np.random.Generator) -> Sequences:
        """Independent inputs: 1 to `steps` tokens, even among those allowed, and a completion."""
        lengths = rng.integers(1, steps + 1, count)
        tokens = rng.integers(len(self.pattern.group), size=lengths.sum())
        return self.fit(Sequences.from_lengths(tokens, lengths), rng)

    def _draw(self, states: np.ndarray, hurry: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        nearer = self.to_go[self.pattern.successor[states]] < self.to_go[states, None]
        groups = pick(self._open[states] * (nearer | ~hurry[:, None]) * self._sizes, rng)
        return self._members[self._starts[groups] + rng.integers(self._sizes[groups])]


def pick(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A column for each row, drawn by its weight."""
    if (width := weights.shape[1]) > 8 * BLOCK:  # running sums are slow, so a block is drawn first
        firsts = BLOCK * pick(np.add.reduceat(weights, np.arange(0, width, BLOCK), axis=1), rng)
        columns = firsts[:, None] + np.arange(BLOCK)
        inside = np.take_along_axis(weights, columns % width, axis=1) * (columns < width)
        return firsts + pick(inside, rng)
    limits = np.cumsum(weights, axis=1, dtype=np.float64)
    return (limits <= rng.random((len(limits), 1)) * limits[:, -1:]).sum(axis=1)


def steps_to(goal: np.ndarray, successor: np.ndarray) -> np.ndarray:
    """For each state of a deterministic automaton, the fewest steps to a goal, or infinity."""
    sources, symbols = np.nonzero(successor != NOWHERE)
    width = len(goal)
    sources, targets = np.divmod(np.unique(sources * width + successor[sources, symbols]), width)
    return cost_to(goal, sources, targets, np.ones(len(sources)))


def cost_to(
    goal: np.ndarray, sources: np.ndarray, targets: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """For each node of a graph without parallel edges, the cost of its cheapest path to a goal."""
    if not goal.any():
        return np.full(len(goal), np.inf)
    backwards = csr_array((costs, (targets, sources)), (len(goal), len(goal)))
    return dijkstra(backwards, indices=np.flatnonzero(goal), min_only=True)
