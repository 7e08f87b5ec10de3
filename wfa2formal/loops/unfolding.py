"""Sound bounds on the network's own number, by following its likeliest histories.

A history is expanded while its probability is above a cut. What is dropped is the bounds' width.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from wfa2formal.loops.histories import Endings, Histories, Trail
from wfa2formal.loops.referee import Referee
from wfa2formal.networks import Outputs
from wfa2formal.results import Estimate
from wfa2formal.verification.findings import Interval
from wfa2formal.verification.statistics.outcomes import HIT, MISS, OPEN

WANTED_WIDTH = 2e-4  # narrower than 20,000 simulated runs can give, even of a rare event
FIRST_CUT, CUT_FACTOR, LAST_CUT = 1e-4, 0.03, 1e-30
BRANCHES_PER_CALL = 8  # so many outcomes of an action cost about as much as a call of the network
MOST_BRANCHES, MOST_NUMBERS = 2_000_000, 1 << 25  # in one step, for the sake of memory
STEP_COST = 200  # in calls: what a step costs however few histories it has
MOST_TIES = 100  # settled by plain calls; further histories with a near tie are dropped
ROUNDING = 1e-12  # of a probability, for each step
_TINY = 1e-300  # keeps a possible run from underflowing to an impossible one


@dataclass(eq=False)
class HistoryTree:
    endings: Endings
    # By outcome, OPEN being what was dropped: the mass, at its least and most under rounding.
    least: np.ndarray = field(default_factory=lambda: np.zeros(OPEN + 1))
    most: np.ndarray = field(default_factory=lambda: np.zeros(OPEN + 1))
    gathered: tuple[float, float] = (0.0, 0.0)  # towards an expectation, likewise
    histories: int = 0
    work: int = 0
    whole_to: int = 0  # no run was dropped before it had taken so many steps
    exhausted: bool = False  # the budget ended it

    @property
    def complete(self) -> bool:
        return not self.most[OPEN]

    def interval(self, counts_steps: bool) -> Interval | None:
        """None if no run was seen to meet the condition after `given`."""
        least, most = self.least, self.most
        if counts_steps:
            low = math.inf if most[MISS] else self.gathered[0]
            high = self.gathered[1] if self.complete and not most[MISS] else math.inf
            middle = low if math.isinf(high) else (low + high) / 2
        elif not most[HIT] + most[MISS]:
            return None
        else:
            low = least[HIT] / (least[HIT] + most[MISS] + most[OPEN])
            high = 1 / (1 + least[MISS] / max(most[HIT] + most[OPEN], _TINY))
            # Only the absence of a run makes a probability exactly 0 or 1.
            low = min(low, math.nextafter(1, 0)) if most[MISS] + most[OPEN] else 1.0
            high = high if most[HIT] + most[OPEN] else 0.0
            middle = (low + high) / 2
        return Interval(Estimate(float(middle), float(low), float(high), self.histories), "proved")


def unfoldings(referee: Referee, calls: int, horizon: int) -> Iterator[HistoryTree]:
    """Ever deeper ones, for as long as they are of use and the calls last."""
    query, cut, last = referee.query, FIRST_CUT, 0
    if query.question.seeks_witness:  # breadth first, which finds a shortest witness
        yield (found := unfold(referee, 0, calls // 2, horizon))
        calls -= found.work
    while cut >= LAST_CUT and calls > 2 * last:
        yield (found := unfold(referee, cut, calls, horizon))
        calls, cut, last = calls - found.work, cut * CUT_FACTOR, found.work
        interval = found.interval(query.question.counts_steps)
        narrow = found.most[OPEN] <= WANTED_WIDTH * found.least[:2].sum()
        settled = not query.makes_claim or (
            query.bound and interval and query.bound.decide(*interval.ends) is not None
        )
        if found.exhausted or found.complete or (narrow and settled):
            return


def unfold(referee: Referee, cut: float, calls: int, horizon: int) -> HistoryTree:
    policy, arena, query = referee.policy, referee.arena, referee.query
    found, trail = HistoryTree(Endings.empty(OPEN, arena.places)), Trail()
    histories, ties = Histories(policy), MOST_TIES
    most_histories = policy.network.cost.rows(MOST_NUMBERS)
    error = ROUNDING + 2 * policy.runner.score_error * policy.samples_actions

    def count(outcomes: np.ndarray, masses: np.ndarray, depth: int) -> None:
        total = np.bincount(outcomes, masses, OPEN + 1)
        found.least += total * (1 - error) ** (depth + 1)
        found.most += total * (1 + error) ** (depth + 1)

    def gather(amount: float, depth: int) -> None:
        low, high = found.gathered
        found.gathered = (
            low + amount * (1 - error) ** (depth + 1),
            high + amount * (1 + error) ** (depth + 1),
        )

    opening = np.array([arena.opening])
    history, place, mass = arena.branches(opening)
    monitor = np.zeros(len(place), np.int64)
    trail.add(history, np.column_stack([history, place]))
    gather(referee.gains(opening).sum(), 0)
    for depth in range(horizon + 1):
        outcome = referee.outcomes(place, monitor)
        found.endings.add(outcome, place, mass, trail)
        if found.complete:
            found.whole_to = depth
        live = np.flatnonzero(outcome == OPEN)
        keys = history[live] * len(policy.network.alphabet) + policy.token[place[live]]
        group = np.unique(keys, return_inverse=True)[1]
        # A belief spread over many states is worth following though each of them is unlikely.
        heavy = (np.bincount(group, mass[live])[group] >= cut) & (mass[live] >= cut * 1e-4)
        live = live[heavy]
        found.work += policy.cost(width := len(np.unique(group[heavy])), depth)
        widest = len(live) * arena.moves.nnz // arena.moves.shape[0]
        widest *= arena.move.shape[1] if policy.samples_actions else 1
        found.work += widest // BRANCHES_PER_CALL + STEP_COST
        found.exhausted = found.work > calls or widest > MOST_BRANCHES or width > most_histories
        answered = query.question.seeks_witness and HIT in found.endings.routes
        if found.exhausted or answered or depth == horizon:
            live = live[:0]
        if len(live):
            after, outputs = histories.extend(history[live], place[live])
            found.histories += len(outputs.top)
            unsure = np.unique(after[policy.near_tie(query.goals, outputs.at(after), place[live])])
            unsure = unsure[np.argsort(-np.bincount(after, mass[live])[unsure], kind="stable")]
            _settle(referee, histories, outputs, unsure[:ties])
            sure, ties = ~np.isin(after, unsure[ties:]), max(ties - len(unsure), 0)
            live, after = live[sure], after[sure]
        count(np.delete(outcome, live), np.delete(mass, live), depth)
        if not len(live):
            break

        chances = policy.chances(outputs.at(after), place[live])
        row, action = np.nonzero(chances)
        moves, weight = arena.move[place[live[row]], action], mass[live[row]] * chances[row, action]
        gather(float(weight @ referee.gains(moves)), depth + 1)
        owner, arrival, chance = arena.branches(moves)
        parent, history, action = live[row[owner]], after[row[owner]], action[owner]
        read = outputs.at(history)
        monitor = referee.after(monitor[parent], place[parent], read, action, arrival)
        mass = np.maximum(weight[owner] * chance, _TINY)
        keys = (history * arena.places + arrival) * len(referee.monitor.successor) + monitor
        _, first, same = np.unique(keys, return_index=True, return_inverse=True)
        heaviest = np.zeros(len(first))
        np.maximum.at(heaviest, same, mass)
        likeliest = np.flatnonzero(mass == heaviest[same])  # these make the most telling routes
        first[same[likeliest]] = likeliest
        history, place, monitor = history[first], arrival[first], monitor[first]
        mass = np.bincount(same, mass)
        trail.add(parent[first], np.column_stack([action[first], place]))
    return found


def _settle(referee: Referee, histories: Histories, outputs: Outputs, unsure: np.ndarray) -> None:
    if len(unsure):
        plain = referee.policy.runner.plain_outputs(histories.spelt(unsure))
        outputs.scores[unsure], outputs.top[unsure] = plain
