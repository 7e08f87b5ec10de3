"""New inputs that look like the sample's, so that a small sample is not the limit."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from wfa2formal.extraction.tracing import subsample
from wfa2formal.sequences import Sequences, ranges

SPLICE_RATES = (0.02, 0.05, 0.1, 0.3)  # from nearly the sample's inputs to ones far from it
MUTATION_RATE = 0.02  # so that tokens turn up where the sample never has them
SPLICE_NEIGHBOURS = 16  # a jump keeps about its depth, so that lengths stay like the sample's
SOURCE_PREFIXES = 200_000  # bounds the sorting that jumps need


class Supply:
    """Hands out the sample's sequences in random order, and variants once they run out."""

    def __init__(self, sample: Sequences, tokens: int, rng: np.random.Generator) -> None:
        self._sample, self._tokens, self._rng = sample, tokens, rng
        self._unused = rng.permutation(len(sample))
        self.mean_prefixes = sample.prefix_count / len(sample)

    @property
    def exhausted(self) -> bool:
        return not len(self._unused)

    def take(self, prefixes: int) -> Sequences:
        """Sequences with about that many prefixes, or the last of the sample's."""
        if self.exhausted:
            return self.variants(prefixes)
        taken, self._unused = np.split(self._unused, [self._count(prefixes)])
        return self._sample.select(taken)

    def variants(self, prefixes: int, longest: int | None = None) -> Sequences:
        """Walks through the sample that jump now and then, with a few random tokens put in."""
        source, jump = self._splices
        longest = min(longest or len(source.tokens), source.lengths.max())
        rng, count = self._rng, max(self._count(prefixes), prefixes // (longest + 1))
        last = np.zeros(len(source.tokens), bool)
        last[source.offsets[1:] - 1] = True
        walkers, places = np.arange(count), rng.choice(source.offsets[:-1], count)
        rates = rng.choice(SPLICE_RATES, count)
        owners: list[np.ndarray] = []
        tokens = []
        while len(walkers) and len(owners) < longest:
            owners.append(walkers)
            tokens.append(source.tokens[places])
            places = np.where(rng.random(len(places)) < rates[walkers], jump(places), places)
            walkers, places = walkers[~last[places]], places[~last[places]] + 1
        owner = np.concatenate(owners)
        text = np.concatenate(tokens)[np.argsort(owner, kind="stable")]
        mutated = rng.random(len(text)) < MUTATION_RATE
        text[mutated] = rng.integers(self._tokens, size=mutated.sum())
        return Sequences.from_lengths(text, np.bincount(owner))

    def tails(self, count: int, longest: int) -> Sequences:
        """What follows random places in the sample, cut to `longest` tokens."""
        sample = self._sample
        starts = self._rng.integers(len(sample.tokens), size=count)
        ends = sample.offsets[np.searchsorted(sample.offsets, starts, side="right")]
        lengths = np.minimum(ends - starts, longest)
        return Sequences.from_lengths(sample.tokens[ranges(starts, lengths)], lengths)

    def _count(self, prefixes: int) -> int:
        return 1 + int(prefixes / self.mean_prefixes)

    @cached_property
    def _splices(self) -> tuple[Sequences, Callable[[np.ndarray], np.ndarray]]:
        """Sequences to walk, and a jump to the same token at a similar depth in another one."""
        filled = self._sample.select(np.flatnonzero(self._sample.lengths))
        source = subsample(filled, SOURCE_PREFIXES, self._rng)
        depths = ranges(np.zeros(len(source), int), source.lengths)
        order = np.argsort(source.tokens * np.int64(depths.max() + 1) + depths)
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order))

        def jump(places: np.ndarray) -> np.ndarray:
            shift = self._rng.integers(-SPLICE_NEIGHBOURS, SPLICE_NEIGHBOURS + 1, len(places))
            other = order[(rank[places] + shift) % len(order)]
            return np.where(source.tokens[other] == source.tokens[places], other, places)

        return source, jump
