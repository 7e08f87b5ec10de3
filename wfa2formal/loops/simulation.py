"""Independent runs of the network in its environment, and the intervals that they support."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from wfa2formal.loops.histories import Endings, Histories, Trail
from wfa2formal.loops.referee import Referee
from wfa2formal.results import Estimate
from wfa2formal.verification.findings import Interval
from wfa2formal.verification.statistics.outcomes import HIT, IRRELEVANT, MISS, OPEN
from wfa2formal.verification.statistics.tally import Tally
from wfa2formal.verification.walking import pick

PILOT_RUNS = LEAST_RUNS = 200  # the pilot sets the size of the final sample, and is no part of it
MOST_STEPS_HELD = 4_000_000  # in one batch of runs, for the sake of memory
_UNITS = 1 << 30  # a tally counts in whole numbers, so the largest total is divided into so many


@dataclass(eq=False)
class Simulation:
    endings: Endings
    outcomes: np.ndarray  # (runs,) OPEN where a run was cut
    totals: np.ndarray  # (runs,) towards an expectation
    steps: int = 0
    work: int = 0

    @classmethod
    def empty(cls, referee: Referee) -> Simulation:
        return cls(Endings.empty(OPEN, referee.arena.places), np.zeros(0, np.int8), np.zeros(0))

    @property
    def cut(self) -> int:
        return int((self.outcomes == OPEN).sum())

    def intervals(self, counts_steps: bool) -> Iterator[Interval]:
        runs, cut = len(self.outcomes), self.cut
        hits, irrelevant = (int((self.outcomes == it).sum()) for it in (HIT, IRRELEVANT))
        tally = Tally(runs - cut, runs - cut - irrelevant, hits, cut=cut)
        if runs == irrelevant:
            return
        if not counts_steps:
            yield Interval(tally.share(), "tested")
            return
        unit = float(self.totals.max()) / _UNITS or 1 / _UNITS
        amounts = np.floor(self.totals / unit)
        tally = replace(tally, steps=int(amounts.sum()), squared_steps=float(amounts @ amounts))
        found = tally.mean_steps(_UNITS)
        mean = Estimate(found.estimate * unit, found.low * unit, found.high * unit, runs)
        # One run too rare to be drawn may be long enough to make the mean anything higher.
        yield Interval(replace(mean, high=math.inf), "tested")
        if not cut and not (self.outcomes == MISS).any():
            yield Interval(mean, "estimated")


def simulate(
    referee: Referee, runs: int, calls: int, horizon: int, rng: np.random.Generator
) -> Iterator[Simulation]:
    """The same growing record after each batch. Costly runs make the sample smaller."""
    pilot, found = Simulation.empty(referee), Simulation.empty(referee)
    add_runs(referee, pilot, Histories(referee.policy), min(PILOT_RUNS, runs), horizon, rng)
    affordable = calls * len(pilot.outcomes) // max(pilot.work, 1)
    runs = min(runs, max(affordable, LEAST_RUNS))
    batch = min(
        MOST_STEPS_HELD * len(pilot.outcomes) // (pilot.steps + 1), referee.policy.runner.rows
    )
    while left := runs - len(found.outcomes):
        add_runs(referee, found, Histories(referee.policy), min(left, max(batch, 1)), horizon, rng)
        yield found


def add_runs(
    referee: Referee,
    record: Simulation,
    histories: Histories,
    runs: int,
    horizon: int,
    rng: np.random.Generator,
) -> None:
    policy, arena = referee.policy, referee.arena
    trail, opening = Trail(), np.full(runs, arena.opening)
    history, monitor, run = np.zeros(runs, np.int64), np.zeros(runs, np.int64), np.arange(runs)
    place, totals = arena.draw(opening, rng), referee.gains(opening)
    outcomes = np.full(runs, OPEN, np.int8)
    trail.add(run, np.column_stack([history, place]))
    for depth in range(horizon + 1):
        outcomes[run] = referee.outcomes(place, monitor)
        record.endings.add(outcomes[run], place, np.ones(len(run)), trail)
        if not len(live := np.flatnonzero(outcomes[run] == OPEN)) or depth == horizon:
            break
        run, before = run[live], place[live]
        history, outputs = histories.extend(history[live], before)
        record.work += policy.cost(len(outputs.top), depth) + len(run) // 4
        record.steps += len(run)
        outputs = outputs.at(history)
        action = pick(policy.chances(outputs, before), rng)
        moves = arena.move[before, action]
        totals[run] += referee.gains(moves)
        place = arena.draw(moves, rng)
        monitor = referee.after(monitor[live], before, outputs, action, place)
        trail.add(live, np.column_stack([action, place]))
    record.outcomes = np.append(record.outcomes, outcomes)
    record.totals = np.append(record.totals, totals)
