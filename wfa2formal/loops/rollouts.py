"""Rollouts from which a controller is made and on which it is measured, and its Moore machine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wfa2formal.automata import Automaton, Observed, Provenance, RowSource
from wfa2formal.automata.building import from_arrays
from wfa2formal.automata.minimisation import equivalent_states
from wfa2formal.loops.controller import Controller
from wfa2formal.loops.histories import Histories, Route
from wfa2formal.loops.policy import Policy
from wfa2formal.loops.referee import Referee
from wfa2formal.loops.simulation import Simulation, add_runs
from wfa2formal.networks import Outputs, States

FIRST_RUNS, MOST_RUNS = 20, 2000  # for each query
MISTAKE_WEIGHT = 10  # of a state from which the controller went wrong, beside 1 for any other


@dataclass(eq=False)
class Rollouts:
    """The network's states along runs that it steered itself, or that a controller steered."""

    states: list[States] = field(default_factory=list)
    weights: list[np.ndarray] = field(default_factory=list)
    pairs: list[np.ndarray] = field(default_factory=list)  # (2, steps) an entry, and the one before
    steps: int = 0
    agreeing: float = 0.0  # of the steps; with sampled actions, the chances that both share


class _Recorded(Histories):
    def __init__(self, policy: Policy, controller: Controller | None, record: Rollouts) -> None:
        super().__init__(policy)
        self.controller, self.record = controller, record
        self.node, self.entry = np.zeros(1, np.int64), np.full(1, -1)  # of each history

    def extend(self, histories: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, Outputs]:
        record, policy, controller = self.record, self.policy, self.controller
        after, outputs = super().extend(histories, places)
        record.states.append(self.states)
        record.weights.append(np.bincount(after).astype(np.float64))
        record.steps += len(places)
        if controller is None:
            return after, outputs
        entries = controller.entries(self.node[histories], places)
        record.pairs.append(np.vstack([entries, self.entry[histories]]))
        own = policy.chances(controller.outputs.at(entries), places)
        shared = np.minimum(own, policy.chances(outputs.at(after), places)).sum(axis=1)
        record.agreeing += float(shared.sum())
        if self.entry[0] >= 0:
            record.weights[-2] += MISTAKE_WEIGHT * np.bincount(
                histories, 1 - shared, len(self.node)
            ).clip(0)
        self.entry = np.empty(len(self.states), np.int64)
        self.entry[after] = entries
        self.node = controller.successor[self.entry]
        return after, controller.outputs.at(self.entry)


def roll_out(
    referees: Sequence[Referee],
    controller: Controller | None,
    steps: int,
    horizon: int,
    rng: np.random.Generator,
) -> Rollouts:
    """About so many steps in all, in runs that last as long as one of the queries needs."""
    record = Rollouts()
    for number, referee in enumerate(referees, 1):
        done, runs = Simulation.empty(referee), FIRST_RUNS
        while runs > 0:
            add_runs(
                referee, done, _Recorded(referee.policy, controller, record), runs, horizon, rng
            )
            left = steps * number // len(referees) - record.steps
            affordable = left * len(done.outcomes) // (done.steps + 1)
            runs = min(affordable, MOST_RUNS - len(done.outcomes)) * (
                len(done.outcomes) == FIRST_RUNS
            )
    return record


class MooreView:
    """A controller as an automaton, whose states are pairs of a node and the likeliest action."""

    def __init__(self, controller: Controller) -> None:
        self.controller, policy = controller, controller.policy
        width, labels = len(policy.observations), len(policy.network.labels)
        acting = np.flatnonzero(~policy.arena.halted)
        places = acting[np.unique(policy.token[acting], return_index=True)[1]]
        actions = policy.chances(controller.outputs, np.tile(places, controller.nodes)).argmax(1)
        pairs, state = np.unique(controller.successor * labels + actions, return_inverse=True)
        node, action = np.divmod(np.append(0, pairs), labels)
        table = 1 + state.reshape(-1, width)[node]
        number, kept = equivalent_states(table, action, 0, free_start=True)
        self._table, self._action = number[table[kept]], action[kept]
        self._state = np.append(number[1 + state], 0)  # after each entry, and last before any

    def path(self, route: Route) -> tuple[int, ...]:
        states = [0]
        for column in self.controller.entries(np.zeros(1, np.int64), route.places[:-1]):
            states.append(int(self._table[states[-1], column]))
        return tuple(states)

    def automaton(self, rollouts: Rollouts, provenance: Provenance) -> Automaton:
        policy, width = self.controller.policy, self._table.shape[1]
        labels, tokens = policy.network.labels, policy.network.alphabet.decode(policy.observations)
        scores = np.eye(len(labels))[self._action]
        made = from_arrays(self._table, scores, tokens=tokens, labels=labels, task="tagger")
        made = replace(
            made, provenance=provenance, row_source=np.full_like(made.row_source, RowSource.ASKED)
        )
        if not rollouts.pairs:
            return made
        entries, before = np.hstack(rollouts.pairs)
        keys, count = np.unique(self._state[before] * width + entries % width, return_counts=True)
        source, token = np.divmod(keys, width)
        target, size = self._table[source, token], len(self._table)
        ends = np.bincount(target, count, size) - np.bincount(source, count, size)
        ends[0] += (before < 0).sum()
        return replace(made, observed=Observed(source, token, target, count, ends.astype(np.int64)))
