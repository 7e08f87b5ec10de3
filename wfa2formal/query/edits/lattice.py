"""The variants of many texts as one graph in flat arrays, with a number of edits on each arc."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wfa2formal.sequences import Sequences


class Arcs(NamedTuple):
    """An arc reads any one token of `pool[first : first + width]`, or nothing if `width` is 0."""

    source: np.ndarray
    target: np.ndarray
    edits: np.ndarray
    first: np.ndarray
    width: np.ndarray

    @classmethod
    def of(
        cls,
        source: ArrayLike,
        target: ArrayLike,
        edits: ArrayLike = 0,
        first: ArrayLike = 0,
        width: ArrayLike = 0,
    ) -> Arcs:
        columns = np.broadcast_arrays(source, target, edits, first, width)
        return cls(*(column.astype(np.int64).ravel() for column in columns))

    @classmethod
    def chain(cls, parts: Iterable[Arcs]) -> Arcs:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def at(self, rows: np.ndarray) -> Arcs:
        return Arcs(*(column[rows] for column in self))

    def shifted(self, source: int, target: np.ndarray | int, first: int = 0) -> Arcs:
        return self._replace(
            source=self.source + source, target=self.target + target, first=self.first + first
        )


@dataclass(frozen=True, eq=False)
class Lattice:
    """A text's variants are the paths from its entry to its exit. Several may spell the same."""

    states: int
    entry: np.ndarray  # (texts,)
    exit: np.ndarray  # (texts,)
    arcs: Arcs
    pool: np.ndarray  # tokens
    sizes: np.ndarray  # (texts,) about how many paths
    whole: np.ndarray  # (texts,) no variant was left out


def layered(texts: Sequences, most: int, changes: Arcs, pool: np.ndarray) -> Lattice:
    """Levenshtein's construction: a copy of each text for each number of edits spent.

    `changes` lead from one prefix of a text to another, as places in an array per prefix.
    """
    width, steps = texts.prefix_count, texts.steps
    kept = Arcs.of(steps - 1, steps, 0, len(pool) + np.arange(len(steps)), 1)
    moves, exits = Arcs.chain([kept, changes]), (most + 1) * width + np.arange(len(texts))
    layers = []
    for spent in range(most + 1):
        affordable = moves.at(spent + moves.edits <= most)
        layers.append(affordable.shifted(spent * width, (spent + affordable.edits) * width))
        layers.append(Arcs.of(spent * width + texts.whole_prefixes, exits))
    states = (most + 1) * width + len(texts)
    pool = np.concatenate([pool, texts.tokens]).astype(np.int32)
    return Lattice(
        states,
        texts.empty_prefixes,
        exits,
        Arcs.chain(layers),
        pool,
        _sizes(texts, most, changes),
        np.ones(len(texts), bool),
    )


def _sizes(texts: Sequences, most: int, changes: Arcs) -> np.ndarray:
    """For each text, about how many choices of changes cost up to `most` edits in all."""
    owners, widths = np.searchsorted(texts.whole_prefixes, changes.source), changes.width.clip(1)
    options = [
        np.bincount(owners, widths * (changes.edits == cost), len(texts))
        for cost in range(most + 1)
    ]
    # The coefficients of exp(sum of options[cost] * x**cost), by the recurrence for its derivative.
    ways = np.ones((most + 1, len(texts)))
    for total in range(1, most + 1):
        ways[total] = sum(it * options[it] * ways[total - it] for it in range(1, total + 1)) / total
    return ways.sum(axis=0)


def replacements(texts: Sequences, word: np.ndarray, options: Sequences, edits: int) -> Arcs:
    """Arcs that replace each token by one of `options[word]`, for a pool of `options.tokens`."""
    steps = texts.steps
    arcs = Arcs.of(steps - 1, steps, edits, options.offsets[word], options.lengths[word])
    return arcs.at(arcs.width > 0)
