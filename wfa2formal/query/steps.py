"""What a condition looks at: steps of a network's runs, or of an automaton."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from wfa2formal.automata import Automaton, Nodes

LEAD = -1  # the column of an automaton's ranges for the top label's lead
UNSURE = -1  # in place of a top label


class Members(Enum):
    """Which members of an automaton's state a test is about."""

    MEAN = 0
    SOME = 1
    ALL = -1

    @property
    def opposite(self) -> Members:
        return Members(-self.value)


class Steps(NamedTuple):
    """`top` and `token` broadcast against each other."""

    scores: np.ndarray  # top.shape + (labels,)
    top: np.ndarray
    token: np.ndarray
    # Where steps are an automaton's nodes, `scores` has a row for each state, not for each step.
    automaton: Automaton | None = None
    nodes: Nodes | None = None
    previous: Steps | None = None  # for the outputs before the tokens, if a test looks back
    reference: np.ndarray | None = None  # (steps, networks) the top labels on the unedited rows
    known: Mapping[Any, Any] | None = None  # truths that stand in for some tests
    vectors: np.ndarray | None = None  # (steps, features) the raw inputs behind the tokens

    @classmethod
    def of(
        cls, automaton: Automaton, nodes: Nodes | None = None, tokens: np.ndarray | None = None
    ) -> Steps:
        """Arriving in each node, by default each state; with `tokens`, in a row for each."""
        nodes = nodes or automaton.nodes(observed=False)
        token = np.zeros(1, np.int64) if tokens is None else tokens[:, None]
        return cls(automaton.scores, nodes.top, token, automaton, nodes)

    def extreme(
        self, values: np.ndarray, column: int | slice, members: Members, wants_high: bool
    ) -> np.ndarray:
        """For each step, the value that a test looks at. `column` is its place in the ranges."""
        if self.automaton is None or self.nodes is None:
            return values
        if self.automaton.ranges is not None:
            low, high = (ends[:, column] for ends in self.automaton.ranges)
            if members is Members.MEAN:
                values = np.clip(values.astype(low.dtype), low, high)
            else:
                values = high if wants_high == (members is Members.SOME) else low
        return values[self.nodes.state]

    def on_top(self, label: int, members: Members) -> np.ndarray:
        """A label that no state has may still be on top for some members of one."""
        if members is Members.SOME and self.automaton and self.top is self.automaton.top:
            return (self.top == label) | self.automaton.stateless_tops[:, label]
        return self.sure_top(members) == label

    def sure_top(self, members: Members) -> np.ndarray:
        """The nodes of the observed chain have the network's own labels, so those are sure."""
        if members is Members.MEAN or self.automaton is None or self.top is not self.automaton.top:
            return self.top
        return np.where(self.automaton.stateless_tops.any(axis=1), UNSURE, self.top)

    def rank(self, label: np.ndarray, members: Members, wants_first: bool) -> np.ndarray:
        """A label's place, from 1. Of equal scores, the earlier label's comes first."""
        # An automaton's nodes far outnumber its states, so labels are compared state by state.
        states = self.automaton.nodes(observed=False) if self.automaton and self.nodes else None
        own, rivals = (
            self._replace(nodes=states).extreme(self.scores, slice(LEAD), members, high)
            for high in (wants_first, not wants_first)
        )
        order = np.arange(rivals.shape[-1])
        column = np.broadcast_to(label[..., None], (*rivals.shape[:-1], 1))
        own = np.take_along_axis(own, column, axis=-1)
        ahead = (rivals > own) | ((rivals == own) & (order < column))
        np.put_along_axis(ahead, column, False, axis=-1)
        top = self.sure_top(members)
        rows = (self.nodes.state,) if states and self.nodes else np.indices(top.shape, sparse=True)
        overtakes = (top >= 0) & ~ahead[*rows, top]  # the top label is ahead whatever its score
        return np.where(top == label, 1, 1 + ahead.sum(axis=-1)[*rows] + overtakes)
