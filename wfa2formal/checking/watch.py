"""Following a live stream of tokens with an automaton and some formulas."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.errors import QueryError, SampleError
from wfa2formal.query import Follower, Queries, Steps
from wfa2formal.query.formulas import needs_row
from wfa2formal.sequences import ranges

Status = Literal["holds", "violated", "holds so far", "violated so far"]
_STATUSES: tuple[Status, ...] = ("violated so far", "holds so far", "violated", "holds")


class Reading(NamedTuple):
    label: str
    status: dict[str, Status]  # by the query's name. Without "so far", no token can change it


class Watch:
    """It judges each query's formula on the outputs of `predict_steps`, whatever its `over`."""

    def __init__(self, automaton: Automaton, queries: Queries) -> None:
        self._automaton, self._followers = automaton, {}
        for query in queries:
            formula = query.goals[0] if query.question.counts_steps else query.formula
            with query.named_in_errors():
                if needs_row(formula):
                    raise QueryError("`unchanged` needs a row, and a monitor has none.")
            self._followers[query.name] = Follower([formula])
        self.reset()

    def reset(self) -> None:
        """Begin a new input."""
        self._weights = np.zeros(self._automaton.states)
        self._weights[self._automaton.start] = 1
        self._latest = self._output(np.zeros(1, np.int64))
        self._states = dict.fromkeys(self._followers, 0)

    def step(self, token: str) -> Reading:
        automaton, status = self._automaton, dict[str, Status]()
        self._weights = self._moved(number := self._number(token))
        before, self._latest = self._latest, self._output(np.array([number]))
        step = self._latest._replace(previous=before)
        for name, follower in self._followers.items():
            state = self._states[name] = follower.after(self._states[name], step)
            settled, holds = follower.monitor.settled, follower.monitor.accepting
            status[name] = _STATUSES[2 * settled.item(state) + holds.item(state)]
        return Reading(automaton.labels[step.top.item()], status)

    def _number(self, token: str) -> int:
        alphabet = self._automaton.alphabet
        if isinstance(token, str) and token in alphabet.ids:
            return alphabet.ids[token]
        if len(tokens := alphabet.encode([[token]]).tokens) != 1:
            raise SampleError(f"{token!r} is a marker or several tokens, and a step reads one.")
        return tokens.item()

    def _moved(self, token: int) -> np.ndarray:
        """The states' weights after a token. SciPy's indexing is too slow for one vector."""
        automaton, matrix, [states] = self._automaton, self._automaton.rows, self._weights.nonzero()
        rows = automaton.row_of[states, automaton.token_class[token]]
        sizes = matrix.indptr[rows + 1] - (firsts := matrix.indptr[rows])
        entries = ranges(firsts, sizes)
        weights = self._weights[states].repeat(sizes) * matrix.data[entries]
        return np.bincount(matrix.indices[entries], weights, automaton.states)

    def _output(self, tokens: np.ndarray) -> Steps:
        automaton = self._automaton
        scores = (self._weights @ automaton.scores).astype(automaton.scores.dtype)
        return Steps(scores[None], (self._weights @ automaton.final).argmax()[None], tokens)
