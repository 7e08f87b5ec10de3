"""A model's chance of an outcome from every state of pattern, monitor and model.

`markov.Product` holds only the triples that an automaton reaches. The network reaches others.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.automata import Automaton
from wfa2formal.query import Monitor, Steps
from wfa2formal.query.patterns import NOWHERE
from wfa2formal.verification.statistics.chances import Chances
from wfa2formal.verification.statistics.outcomes import OPEN, Fates, outcomes, settled_outcomes

MOST_VALUES = 1 << 24  # triples of states, or the model's states times tokens times places
MOST_WORK = 1 << 29  # multiplications in all rounds: about a second
MOST_ROUNDS = 300
CLOSE_ENOUGH = 1.01  # steering needs only the size of a value


@dataclass(frozen=True, eq=False)
class FiniteModel:
    """A finite model of the network, in the terms of one query."""

    scores: np.ndarray  # (states, labels)
    kind: np.ndarray  # (tokens,) those of a kind are in one group, and share their rows
    row_of: np.ndarray  # (states, kinds)
    arrivals: dict[tuple[int, int], csr_array]  # for a group and a letter: (rows, states)

    @classmethod
    def of(cls, automaton: Automaton, fates: Fates) -> FiniteModel:
        pairs = fates.group * automaton.classes + automaton.token_class
        _, examples, kind = np.unique(pairs, return_index=True, return_inverse=True)
        steps = Steps.of(automaton, tokens=fates.examples)
        steps = steps._replace(previous=steps)  # near enough, as these values only steer
        arrivals = {
            (group, letter): csr_array(automaton.rows * (letters == letter))
            for group, letters in enumerate(fates.follower.letters(steps))
            for letter in np.unique(letters).tolist()
        }
        for rows in arrivals.values():
            rows.eliminate_zeros()
        row_of = automaton.row_of[:, automaton.token_class[examples]]
        return cls(automaton.scores, kind, row_of, arrivals)


def most_states(fates: Fates) -> int:
    """The largest model whose values fit in memory."""
    monitor_states = len(fates.follower.monitor.successor)
    return MOST_VALUES // len(fates.successor) // max(monitor_states, len(fates.group))


class Values:
    """Solved by value iteration, and again whenever the network shows the monitor a new letter."""

    def __init__(self, model: FiniteModel, chances: Chances, fates: Fates, outcome: int) -> None:
        self.model, self._fates, self._outcome = model, fates, outcome
        self._moves = [self._moves_at(place, chances) for place in range(len(fates.successor))]
        self._groups = fates.group[np.unique(model.kind, return_index=True)[1]]  # of each kind
        self._solved: tuple[Monitor, np.ndarray] | None = None

    def after(self, place: int, monitor_state: int, states: np.ndarray) -> np.ndarray:
        """(those states, kinds) the chance after a token of each kind."""
        monitor, model = self._fates.follower.monitor, self.model
        if self._solved is None or self._solved[0] is not monitor:
            self._solved = monitor, self._solve(monitor)
        row_of = model.row_of[states]
        chances = np.zeros(row_of.shape)
        for (group, letter), rows in model.arrivals.items():
            if (onward := self._fates.successor[place, group]) != NOWHERE:
                values = self._solved[1][onward, :, monitor.successor[monitor_state, letter]]
                kinds = self._groups == group
                chances[:, kinds] += (rows @ values)[row_of[:, kinds]]
        return chances

    def _solve(self, monitor: Monitor) -> np.ndarray:
        """(pattern states, states, monitor states)"""
        successor, settled = self._fates.successor, settled_outcomes(monitor)
        values = np.zeros((len(successor), len(self.model.scores), len(settled)))
        values[..., settled == self._outcome] = 1
        going = np.flatnonzero(settled == OPEN)
        ends_well, onward = outcomes(monitor)[going] == self._outcome, monitor.successor[going]
        work = len(going) * sum(step.nnz for _, steps in self._moves for step in steps.values())
        for _ in range(int(np.clip(MOST_WORK // max(work, 1), 1, MOST_ROUNDS))):
            before = values.copy()
            for place, (ends, steps) in reversed(list(enumerate(self._moves))):
                total = np.outer(ends, ends_well)
                for (group, letter), step in steps.items():
                    total += step @ values[successor[place, group]].take(onward[:, letter], axis=1)
                values[place][:, going] = total
            if (values <= CLOSE_ENOUGH * before).all():
                break
        return values

    def _moves_at(
        self, place: int, chances: Chances
    ) -> tuple[np.ndarray, dict[tuple[int, int], csr_array]]:
        """The chance of ending in each state, and for each group and letter that of each step."""
        model, fates, states = self.model, self._fates, len(self.model.scores)
        following, steps = chances.following(model.scores, np.full(states, place)), {}
        for (group, letter), rows in model.arrivals.items():
            if fates.successor[place, group] != NOWHERE:
                tokens = np.flatnonzero(fates.group == group)
                columns = model.row_of[:, model.kind[tokens]].ravel()
                parts = following[:, tokens].ravel(), columns, len(tokens) * np.arange(states + 1)
                taken = csr_array(parts, (states, rows.shape[0]))
                taken.sum_duplicates()
                steps[group, letter] = taken @ rows
        return following[:, -1], steps
