"""Following a live stream of tokens with an automaton and some formulas."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.errors import QueryError, SampleError
from wfa2formal.query import Follower, Queries, Steps
from wfa2formal.query.formulas import needs_row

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
        tokens = automaton.alphabet.encode([[token]]).tokens
        if len(tokens) != 1:
            raise SampleError(f"{token!r} is a marker or several tokens, and a step reads one.")
        states = np.flatnonzero(self._weights)
        rows = automaton.row_of[states, automaton.token_class[tokens[0]]]
        self._weights = self._weights[states] @ automaton.rows[rows]
        before, self._latest = self._latest, self._output(tokens)
        for name, follower in self._followers.items():
            [letter] = follower.letters(self._latest._replace(previous=before))
            monitor = follower.monitor
            state = self._states[name] = monitor.successor[self._states[name], letter]
            status[name] = _STATUSES[2 * monitor.settled[state, 0] + monitor.accepting[state, 0]]
        return Reading(automaton.labels[self._latest.top[0]], status)

    def _output(self, tokens: np.ndarray) -> Steps:
        automaton = self._automaton
        scores = (self._weights @ automaton.scores).astype(automaton.scores.dtype)
        return Steps(scores[None], (self._weights @ automaton.final).argmax()[None], tokens)
