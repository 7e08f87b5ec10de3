"""The one representation of weighted automata and Moore machines."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal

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
    """How often the sample took each step. All arrays but `ends` have an entry per step."""

    source: np.ndarray
    token: np.ndarray  # a token, not its class
    target: np.ndarray
    count: np.ndarray
    ends: np.ndarray  # (states,) sequences that ended there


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
        left = np.bincount(self.observed.source, self.observed.count, self.states)
        return left + self.observed.ends

    def state_name(self, state: int) -> str:
        return f"q{state}" if self.state_names is None else self.state_names[state]
