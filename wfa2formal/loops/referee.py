"""Following one query along runs, and knowing from the environment when its outcome is certain.

After a crash from which no action leads on, `eventually env("goal")` is lost, though its monitor
would wait for ever.
"""

from __future__ import annotations

from itertools import product

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from wfa2formal.errors import LimitError
from wfa2formal.loops.policy import Policy
from wfa2formal.networks import Outputs
from wfa2formal.query import Follower, Query, Steps, Test, holds_at, tests
from wfa2formal.query.loops import Env, ExpectedReward, Takes
from wfa2formal.verification.statistics.outcomes import HIT, IRRELEVANT, MISS, OPEN

MAX_CONDITIONS = 10  # in one query; its monitor has a letter for each of their combinations
MOST_EDGES = 20_000_000  # of environment times monitor; beyond, only the monitor settles a run


class Referee:
    def __init__(self, query: Query, policy: Policy) -> None:
        self.query, self.policy, self.arena = query, policy, policy.arena
        follower = Follower(query.goals)
        self.conditions = follower.conditions
        if len(self.conditions) > MAX_CONDITIONS:
            raise LimitError(
                f"The formula has {len(self.conditions)} different conditions, and the limit in a "
                f"closed loop is {MAX_CONDITIONS}. Split it."
            )
        # A letter's number has a bit for each condition, the first condition's being the highest.
        follower.learn(product((False, True), repeat=len(self.conditions)))
        self.monitor = follower.monitor
        self._doomed = self._look_ahead()

    def gains(self, moves: np.ndarray) -> np.ndarray:
        """What each move adds to an expectation."""
        if isinstance(question := self.query.question, ExpectedReward):
            return self.arena.rewards[question.reward][moves]
        return (moves != self.arena.opening).astype(np.float64)

    def after(
        self,
        monitors: np.ndarray,
        places: np.ndarray,
        outputs: Outputs,
        actions: np.ndarray,
        arrivals: np.ndarray,
    ) -> np.ndarray:
        """The monitor's states after a step each, from `places` to `arrivals`."""
        steps = self._steps(places, outputs, actions, arrivals)
        letters = np.zeros(len(places), np.int64)
        for condition in self.conditions:
            letters = 2 * letters + holds_at(condition, steps)
        return self.monitor.successor[monitors, letters]

    def outcomes(self, places: np.ndarray, monitors: np.ndarray) -> np.ndarray:
        """HIT, MISS or IRRELEVANT where that is so whatever the policy goes on to do; or OPEN."""
        if self._doomed is not None:
            return self._doomed[monitors, places]
        known = self.monitor.settled[monitors] | self.arena.halted[places, None]
        holds = self.monitor.accepting[monitors]
        return outcome_of(known & holds, known & ~holds)

    def forever(self) -> tuple[np.ndarray, np.ndarray]:
        """(monitor states, formulas) true, and false, on a run that settles nothing more."""
        monitor = self.monitor
        return (
            np.where(monitor.settled, monitor.accepting, monitor.true_forever),
            np.where(monitor.settled, ~monitor.accepting, monitor.false_forever),
        )

    def _steps(
        self, places: np.ndarray, outputs: Outputs, actions: np.ndarray, arrivals: np.ndarray
    ) -> Steps:
        known: dict[Test, np.ndarray] = {}
        for test in self.query.tests:
            if isinstance(test, Env):
                known[test] = self.arena.labels[test.name][arrivals]
            elif isinstance(test, Takes):
                known[test] = actions == test.label
        return Steps(*outputs, self.policy.token[places], known=known)

    def _look_ahead(self) -> np.ndarray | None:
        """(monitor states, places) the outcomes, by a search of all that any policy could do."""
        arena, monitor = self.arena, self.monitor
        free = [any(test.on_outputs for test in tests(it)) for it in self.conditions]
        waiting = np.flatnonzero(~monitor.settled.all(axis=1))
        if (arena.moves.nnz * len(waiting)) << sum(free) > MOST_EDGES:
            return None
        places, actions = np.nonzero(arena.enabled)
        owner, arrivals, _ = arena.branches(arena.move[places, actions])
        places, actions = places[owner], actions[owner]
        steps = self._steps(places, Outputs(np.zeros((1, 1)), actions), actions, arrivals)
        letters = np.zeros((1, len(places)), np.int32)
        for condition, unknown in zip(self.conditions, free, strict=True):
            either = np.vstack([2 * letters, 2 * letters + 1]) if unknown else None
            letters = 2 * letters + holds_at(condition, steps) if either is None else either
        shape = len(monitor.successor), arena.places
        targets = monitor.successor[waiting][:, letters] * arena.places + arrivals
        sources = np.broadcast_to(waiting[:, None, None] * arena.places + places, targets.shape)
        size = shape[0] * shape[1]
        edges = np.ones(targets.size, bool), (targets.ravel(), sources.ravel())
        backwards = csr_array(edges, (size + 1, size + 1))

        def never(otherwise: np.ndarray, at_halt: np.ndarray) -> np.ndarray:
            seeds = ~otherwise[:, None] & ~arena.halted
            seeds[0] = False  # no run stays in the monitor's start
            seeds |= at_halt[:, None] & arena.halted
            return ~_reached(backwards, np.flatnonzero(seeds))

        true, false = self.forever()
        columns = range(true.shape[1])
        holds = np.column_stack([never(true[:, it], ~monitor.accepting[:, it]) for it in columns])
        fails = np.column_stack([never(false[:, it], monitor.accepting[:, it]) for it in columns])
        met = (monitor.settled[:, :1] | arena.halted) & monitor.accepting[:, :1]
        if self.query.question.counts_steps:  # it matters when the goal comes, not that it will
            holds[:, 0] = met.ravel()
        elif self.query.question.seeks_witness:  # a witness shows the goal, if any run can
            holds[:, 0] &= met.ravel() | ~_reached(backwards, np.flatnonzero(met))
        return outcome_of(holds, fails).reshape(shape)


def outcome_of(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    """From (runs, formulas) what is known of the goal, and of any formula after `given`."""
    judged = np.where(true[:, 0], HIT, np.where(false[:, 0], MISS, OPEN))
    judged = np.where(true[:, 1:].all(axis=1), judged, OPEN)
    return np.where(false[:, 1:].any(axis=1), IRRELEVANT, judged).astype(np.int8)


def _reached(graph: csr_array, seeds: np.ndarray) -> np.ndarray:
    """What can be reached from the seeds. The graph's last node is spare."""
    spare = graph.shape[0] - 1
    links = np.ones(len(seeds), bool), (np.full(len(seeds), spare), seeds)
    found = np.zeros(spare + 1, bool)
    found[breadth_first_order(graph + csr_array(links, graph.shape), spare, True, False)] = True
    return found[:-1]
