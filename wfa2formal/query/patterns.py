"""A set of inputs as a deterministic automaton: counting, drawing and matching them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from wfa2formal.automata.running import walk
from wfa2formal.query.atoms import TokenSet
from wfa2formal.sequences import Sequences

NOWHERE = -1


def gathered(owners: list[np.ndarray], tokens: list[np.ndarray], count: int) -> Sequences:
    """That many sequences, from each step's tokens and the sequences that they belong to."""
    owner = np.concatenate(owners)
    in_order = np.concatenate(tokens)[np.argsort(owner, kind="stable")]
    return Sequences.from_lengths(in_order, np.bincount(owner, minlength=count))


@dataclass(frozen=True, eq=False, repr=False)
class Pattern:
    """A deterministic automaton over groups of tokens. It starts in state 0.

    Every state leads to an accepting one, unless the pattern has no input at all.
    """

    group: np.ndarray  # (tokens,) the tokens of a group act alike
    successor: np.ndarray  # (states, groups) a state, or NOWHERE
    accepting: np.ndarray  # (states,)
    token_sets: tuple[TokenSet, ...] = ()  # those that the pattern was written with

    @classmethod
    def everything(cls, tokens: int, token_sets: tuple[TokenSet, ...] = ()) -> Pattern:
        """`any*` over that many tokens."""
        return cls(
            np.zeros(tokens, np.int64), np.zeros((1, 1), np.int64), np.ones(1, bool), token_sets
        )

    @classmethod
    def at_least(cls, length: int, tokens: int) -> Pattern:
        """The inputs of that length or more."""
        states = np.arange(length + 1)
        return cls(
            np.zeros(tokens, np.int64), np.minimum(states + 1, length)[:, None], states == length
        )

    @property
    def empty(self) -> bool:
        return not self.accepting.any()

    @cached_property
    def group_sizes(self) -> np.ndarray:
        return np.bincount(self.group)

    @cached_property
    def completions(self) -> list[int] | None:
        """For each state, how many sequences lead on to acceptance; None for an infinite set."""
        table, sizes = self.successor.tolist(), self.group_sizes.tolist()
        followers = {state: set(row) - {NOWHERE} for state, row in enumerate(table)}
        counts = [0] * (len(table) + 1)  # the last stands for NOWHERE
        try:
            for state in TopologicalSorter(followers).static_order():
                onward = (size * counts[to] for size, to in zip(sizes, table[state], strict=True))
                counts[state] = int(self.accepting[state]) + sum(onward)
        except CycleError:
            return None
        return counts[:-1]

    @property
    def count(self) -> int | None:
        """The number of distinct inputs, or None if there are infinitely many."""
        return None if self.completions is None else self.completions[0]

    @cached_property
    def longest(self) -> int | None:
        """The most tokens in an input, or None in an infinite set."""
        if self.count is None:
            return None
        states, length = np.zeros(1, np.int64), -1
        while len(states):
            states, length = np.setdiff1d(self.successor[states], [NOWHERE]), length + 1
        return length

    @cached_property
    def shares(self) -> np.ndarray:
        """(states, groups + 1): the share of completions that go on with each group, or end."""
        open_groups = self.successor != NOWHERE
        counts = np.array(self.completions, object)  # Python integers, which do not overflow
        onward = open_groups * self.group_sizes.astype(object) * counts[self.successor]
        weights = np.column_stack([onward, self.accepting.astype(np.int64).astype(object)])
        return (weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)).astype(np.float64)

    def matches(self, sequences: Sequences) -> np.ndarray:
        """Whether each sequence is in the set."""
        return self.matching_prefixes(sequences)[sequences.whole_prefixes]

    def matching_prefixes(self, sequences: Sequences) -> np.ndarray:
        table = np.vstack([self.successor, np.full(self.successor.shape[1], NOWHERE)])
        groups = Sequences(self.group[sequences.tokens], sequences.offsets)
        return np.append(self.accepting, False)[walk(table, 0, groups)]

    def draw(self, count: int, rng: np.random.Generator) -> Sequences:
        """Independent inputs from a finite set that is not empty, each equally likely."""
        if not self.count:
            raise ValueError("Only a finite set with some input has a uniform distribution.")
        members, starts = self._members
        limits = np.cumsum(self.shares, axis=1)
        limits /= limits[:, -1:]
        drawing, states = np.arange(count), np.zeros(count, np.int64)
        owners, tokens = [drawing[:0]], [members[:0]]
        while len(drawing):
            groups = (limits[states] <= rng.random((len(states), 1))).sum(axis=1)
            going = groups < len(starts)
            drawing, groups = drawing[going], groups[going]
            states = self.successor[states[going], groups]
            owners.append(drawing)
            tokens.append(members[starts[groups] + rng.integers(self.group_sizes[groups])])
        return gathered(owners, tokens, count)

    @cached_property
    def _members(self) -> tuple[np.ndarray, np.ndarray]:
        """The tokens in order of their groups, and where each group starts."""
        members = np.argsort(self.group, kind="stable").astype(np.int32)
        return members, np.cumsum(self.group_sizes) - self.group_sizes
