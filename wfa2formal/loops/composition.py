"""The Markov chain of environment, controller and monitor, and Storm's number for it."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from wfa2formal.deadline import Deadline
from wfa2formal.errors import LimitError
from wfa2formal.loops.arena import bottom_components, eliminated
from wfa2formal.loops.controller import Controller
from wfa2formal.loops.histories import Route
from wfa2formal.loops.referee import Referee, outcome_of
from wfa2formal.markov.model import NONE, Model, Property
from wfa2formal.storm import Bounds, NoAnswer, Storm
from wfa2formal.storm.client import LONGEST_WAIT
from wfa2formal.storm.solver import RELATIVE_SLACK, SLOW_SECONDS, STIFF, rarest_exit
from wfa2formal.verification.statistics.outcomes import HIT, MISS, OPEN

MAX_TRIPLES = 1 << 28  # of node, place and monitor state; only those reached take up memory
MAX_TRANSITIONS = 8_000_000
MOST_ELIMINATED = 3_000  # states; elimination fills the matrix in


@dataclass(frozen=True, eq=False)
class Composition:
    """State 0 starts a run. The others are numbered breadth first, and loop once decided."""

    referee: Referee
    model: Model
    outcome: np.ndarray  # (states,) with those of runs that go on for ever
    origin: np.ndarray  # (states, 3) the state before, the action, and the place after it
    undecidable: bool  # some runs recur for ever among states that settle nothing
    lingers: bool  # a run of probability 0 could meet the goal by never leaving a cycle

    @property
    def properties(self) -> list[Property]:
        query = self.referee.query
        if query.question.counts_steps:
            return [Property("goal", reward="gain")]
        if query.given is not None:
            return [Property("goal"), Property("fail")]
        return [Property("fail" if query.question.minimises else "goal")]

    @property
    def text(self) -> str:
        return ("{0} / ({0} + {1})" if self.properties[1:] else "{0}").format(*self.properties)

    def route_to_goal(self) -> Route | None:
        """A shortest one."""
        if not (self.outcome == HIT).any():
            return None
        states = [int((self.outcome == HIT).argmax())]
        while before := int(self.origin[states[-1], 0]):
            states.append(before)
        _, actions, places = self.origin[states[::-1]].T
        return Route(places, actions[1:])

    def solve(self, storm: Storm, seconds: float) -> Bounds | None:
        """The query's number, or None if the condition after `given` is impossible."""
        if self.undecidable:
            raise NoAnswer(
                "On a run that never ends, this formula is never settled. Bound its `always`, "
                "`eventually` or `until` with `within`."
            )
        question = self.referee.query.question
        hits, misses = ((self.outcome == it).any() for it in (HIT, MISS))
        if question.counts_steps and misses:
            return Bounds(math.inf, math.inf, math.inf)
        if not question.counts_steps and not (hits and misses):
            return Bounds(*[float(hits != question.minimises)] * 3) if hits or misses else None
        if self.model.states > MOST_ELIMINATED:
            return self._iterated(self.model, storm, seconds)
        # Iteration crawls around a loop that is rarely left. Elimination does not.
        with suppress(NoAnswer):
            if rarest_exit(self.model) >= STIFF:
                return self._iterated(self.model, storm, min(seconds, SLOW_SECONDS))
        return self._iterated(self._shortened(), storm, seconds)

    def _shortened(self) -> Model:
        """The same chain, with one transition from the start to each final state."""
        model, passed = self.model, np.flatnonzero(self.outcome == OPEN)  # the start is the first
        order = np.append(0, passed)
        row, gain = eliminated(model.transitions[order], model.rewards["gain"][order, None], passed)
        rows = vstack([row / row.sum(), eye_array(model.states, format="csr")[1:]], format="csr")
        gains = np.append(gain, np.zeros(model.states - 1))
        return replace(model, transitions=rows.sorted_indices(), rewards={"gain": gains})

    def _iterated(self, model: Model, storm: Storm, seconds: float) -> Bounds:
        slack, timeout = RELATIVE_SLACK + 1e-15 / rarest_exit(model), min(seconds, LONGEST_WAIT)
        if slack > STIFF:
            raise NoAnswer("The model has a loop that is left too rarely for floating point.")
        found = [storm.solve(model, asked, timeout=timeout) for asked in self.properties]
        (value, low, high), *other = (
            (it.value, it.low * (1 - slack), it.high * (1 + slack) + 1e-280) for it in found
        )
        for rest, least, most in other:
            if not low + least:
                raise NoAnswer("The condition after `given` is too rare to divide by.")
            value, low, high = value / (value + rest), low / (low + most), high / (high + least)
        most = self.referee.query.question.most
        return Bounds(min(value, most), low, min(high, most))


def compose(referee: Referee, controller: Controller, deadline: Deadline) -> Composition:
    policy, arena = referee.policy, referee.arena
    shape = len(referee.monitor.successor), controller.nodes, arena.places
    _limit(math.prod(shape), MAX_TRIPLES, "possible states")
    numbers, count, size = np.zeros(math.prod(shape), np.int32), 1, 0
    source, place, chance = arena.branches(opening := np.array([arena.opening]))
    action = monitor = node = np.zeros(len(place), np.int64)
    edges, gains = [], [referee.gains(opening)]
    outcomes, origins, monitors = [np.array([OPEN])], [np.zeros((1, 3), np.int64)], [monitor[:1]]
    while len(place):
        deadline.check()
        _limit(size := size + len(place), MAX_TRANSITIONS, "transitions")
        outcome = referee.outcomes(place, monitor)
        keys = np.ravel_multi_index((monitor, node * (outcome == OPEN), place), shape)
        unseen = np.flatnonzero(numbers[keys] == 0)
        fresh = unseen[np.unique(keys[unseen], return_index=True)[1]]
        numbers[keys[fresh]] = states = count + np.arange(len(fresh))
        edges.append((source.astype(np.int32), numbers[keys], chance))
        outcomes.append(outcome[fresh])
        monitors.append(monitor[fresh])
        origins.append(np.column_stack([source[fresh], action[fresh], place[fresh]]))

        live, states = fresh[outcome[fresh] == OPEN], states[outcome[fresh] == OPEN]
        node, outputs = controller.step(node[live], place[live])
        chances = policy.chances(outputs, place[live])
        row, action = np.nonzero(chances)
        moves, weight = arena.move[place[live[row]], action], chances[row, action]
        gains.append(np.bincount(states[row] - count, weight * referee.gains(moves), len(fresh)))
        owner, arrival, chance = arena.branches(moves)
        row, action, chance = row[owner], action[owner], np.maximum(chance * weight[owner], 1e-300)
        before = monitor[live[row]], place[live[row]]
        monitor = referee.after(*before, outputs.at(row), action, arrival)
        source, node, place, count = states[row], node[row], arrival, count + len(fresh)

    source, target, chance = map(np.concatenate, zip(*edges, strict=True))
    outcome, monitor = np.concatenate(outcomes), np.concatenate(monitors)
    stopped, lingers = _judge_endless(referee, source, target, outcome, monitor)
    kept, loops = ~stopped[source], np.flatnonzero(stopped)
    places = np.append(source[kept], loops), np.append(target[kept], loops)
    rows = csr_array((np.append(chance[kept], np.ones(len(loops))), places), (count, count))
    rows.data /= np.repeat(rows.sum(axis=1), np.diff(rows.indptr))
    nothing = np.full(count, NONE)
    model = Model(
        kind="dtmc",
        transitions=rows,
        choice_offsets=np.arange(count + 1),
        labels={"goal": outcome == HIT, "fail": outcome == MISS},
        rewards={"gain": np.concatenate(gains) * ~stopped},
        automaton_state=nothing,
        choice_token=nothing,
    )
    undecidable = bool((stopped & (outcome == OPEN)).any())
    return Composition(referee, model, outcome, np.concatenate(origins), undecidable, lingers)


def _judge_endless(
    referee: Referee,
    source: np.ndarray,
    target: np.ndarray,
    outcome: np.ndarray,
    monitor: np.ndarray,
) -> tuple[np.ndarray, bool]:
    """Fill in the outcomes of states that recur for ever. Gives all final states, and `lingers`."""
    component, bottom = bottom_components(source, target, len(outcome))
    true, false = (it[monitor] for it in referee.forever())
    cyclic = source[component[source] == component[target]]
    endless = np.flatnonzero(bottom & (outcome == OPEN))

    def throughout(flags: np.ndarray) -> np.ndarray:
        everywhere = np.ones(flags.shape, bool)
        np.logical_and.at(everywhere, component[endless], flags[endless])
        return everywhere[component[endless]]

    outcome[endless] = outcome_of(throughout(true), throughout(false))
    return bottom, not false[cyclic, 0].all()


def _limit(size: int, most: int, what: str) -> None:
    if size > most:
        raise LimitError(f"With the environment and the query, it has over {most:,} {what}.")
