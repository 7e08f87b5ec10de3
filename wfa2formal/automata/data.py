"""The one representation of weighted automata and Moore machines."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.alphabet import Alphabet, Task
from wfa2formal.automata.provenance import Provenance
from wfa2formal.sequences import Sequences

Kind = Literal["wfa", "moore"]
KINDS = {"wfa": "weighted automaton", "moore": "Moore machine"}


class RowSource(IntEnum):
    """What a transition row rests on."""

    OBSERVED = 0  # the sample took this step
    ASKED = 1  # the network was asked to take it
    GUESSED = 2  # filled in without the network


@dataclass(frozen=True, eq=False)
class Observed:
    """The sample as a chain: how often it took each step from one node to another.

    A node is a state with a little more memory, and node 0 is the empty prefix. Without `state`
    and `top`, the nodes are the states themselves.
    """

    source: np.ndarray  # (steps,)
    token: np.ndarray  # (steps,) a token, not its class
    target: np.ndarray  # (steps,)
    count: np.ndarray  # (steps,)
    ends: np.ndarray  # (nodes,) sequences that ended there
    state: np.ndarray | None = None  # (nodes,)
    top: np.ndarray | None = None  # (nodes,) the network's own label
    keeps_lengths: bool = True  # False in a file of version 1

    @cached_property
    def visits(self) -> np.ndarray:
        """How often the sample was in each node."""
        return np.bincount(self.source, self.count, len(self.ends)) + self.ends


class ScoreRanges(NamedTuple):
    """The least and greatest score of each label among a state's members: (states, labels + 1).

    The last column is for the lead of a member's top label over its runner-up.
    """

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def unknown(cls, states: int, labels: int) -> ScoreRanges:
        shape = (states, labels + 1)
        return cls(np.zeros(shape, np.float32), np.ones(shape, np.float32))

    @property
    def known(self) -> bool:
        return bool(self.low.any() or (self.high < 1).any())


class Fingerprint(NamedTuple):
    """What the network answered on a few inputs, to tell it from other code with its weights."""

    inputs: Sequences
    scores: np.ndarray  # (inputs, labels)


class Nodes(NamedTuple):
    """What some inputs move through: the states, or the nodes of `Observed`."""

    start: int
    state: np.ndarray
    top: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class AutomatonData:
    """A complete automaton with stochastic rows. In a Moore machine each row has one target.

    Tokens of one class share their transitions, and (state, class) pairs can share a row: from
    state q, token a leads to the distribution `rows[row_of[q, token_class[a]]]`.
    """

    kind: Kind
    task: Task
    alphabet: Alphabet
    labels: tuple[str, ...]
    start: int
    token_class: np.ndarray  # (tokens,)
    row_of: np.ndarray  # (states, classes)
    rows: csr_array  # (distinct rows, states) float64, no explicit zeros
    row_source: np.ndarray  # (states, classes) of RowSource
    top: np.ndarray  # (states,) the dominant label
    scores: np.ndarray  # (states, labels) the network's mean probabilities
    final: np.ndarray  # (states, labels) what `predict` averages over paths
    provenance: Provenance
    observed: Observed | None = None  # None where no sample was run
    examples: Sequences | None = None  # for each state, a prefix that it stands for
    state_names: tuple[str, ...] | None = None
    stop_label: str | None = None  # a language model's label for the end of input
    answers_empty: bool = True  # False: the network has no output on the empty input
    ranges: ScoreRanges | None = None  # None: `scores` are exact, as in one made by hand
    fingerprint: Fingerprint | None = None

    @property
    def states(self) -> int:
        return len(self.top)

    @property
    def classes(self) -> int:
        return self.row_of.shape[1]

    @cached_property
    def transitions(self) -> int:
        """The number of (state, token class, target) triples with a positive weight."""
        return int(np.diff(self.rows.indptr)[self.row_of].sum())

    @cached_property
    def deterministic(self) -> bool:
        return self.rows.nnz == self.rows.shape[0]

    @cached_property
    def token_counts(self) -> np.ndarray:
        """How often the sample showed each token."""
        if self.observed is None:
            return np.zeros(len(self.alphabet))
        return np.bincount(self.observed.token, self.observed.count, len(self.alphabet))

    @cached_property
    def visits(self) -> np.ndarray:
        """How often the sample was in each state."""
        if self.observed is None:
            return np.zeros(self.states)
        return np.bincount(self.nodes(observed=True).state, self.observed.visits, self.states)

    @cached_property
    def entered(self) -> np.ndarray:
        """For each state, whether some input of one token or more can lead there."""
        entered, level = np.zeros(self.states, bool), np.array([self.start])
        while len(level):
            targets = np.unique(self.rows[np.unique(self.row_of[level])].indices)
            level = targets[~entered[targets]]
            entered[level] = True
        return entered

    @cached_property
    def stateless_tops(self) -> np.ndarray:
        """(states, labels) where the sample had a label on top that no entered state has."""
        nodes, found = self.nodes(observed=True), np.zeros(self.scores.shape, bool)
        found[nodes.state, nodes.top] = nodes.top != self.top[nodes.state]
        found[:, self.top[self.entered]] = False
        return found

    def nodes(self, *, observed: bool) -> Nodes:
        seen = self.observed
        if not observed or seen is None or seen.state is None or seen.top is None:
            return Nodes(self.start, np.arange(self.states), self.top)
        return Nodes(0, seen.state, seen.top)

    def state_name(self, state: int) -> str:
        return f"q{state}" if self.state_names is None else self.state_names[state]
