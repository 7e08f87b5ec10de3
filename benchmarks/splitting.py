"""Adaptive multilevel splitting (Cérou and Guyader, 2007), which needs no automaton.

A run's level is the best that it reaches: first by the steps that its monitor still needs, then by
the network's margin. Each round drops the lower half, and regrows it from the others.
"""

import numpy as np

from wfa2formal.networks import Outputs
from wfa2formal.verification.frontier import Frontier, PrefixTree
from wfa2formal.verification.search.robustness import MOST_PRICE, Robustness
from wfa2formal.verification.statistics.chances import chances_of
from wfa2formal.verification.statistics.outcomes import HIT, OPEN, Fates
from wfa2formal.verification.walking import pick

PILOT_RUNS, MOST_ROUNDS, LONGEST = 300, 200, 30
MOST_RUNS = 10_000  # for memory; more calls go into independent repetitions


def splitting(runner, query, calls, rng):
    """An estimate from about that many calls. The pilot that sizes it is not charged."""
    before = runner.network.calls
    _estimate(runner, query, PILOT_RUNS, rng)
    runs = PILOT_RUNS * calls // (runner.network.calls - before)
    estimates, limit = [], runner.network.calls + calls
    while runner.network.calls < limit - calls // 10:
        estimates.append(_estimate(runner, query, int(np.clip(runs // 4, 100, MOST_RUNS)), rng))
    return float(np.mean(estimates))


def _estimate(runner, query, count, rng):
    fates, robustness = Fates(query), Robustness(query.formula)
    robustness.follower, chances = fates.follower, chances_of(query.inputs)(query.inputs, runner)
    start = Frontier.start(runner)
    firsts = start.states, *start.outputs, start.monitor, np.zeros(1, np.int64)
    tables = [np.zeros((LONGEST + 1, count, *it.shape[1:]), it.dtype) for it in firsts]
    for table, first in zip(tables, firsts, strict=True):
        table[0] = first
    levels, estimate = np.full((LONGEST + 1, count), -np.inf), 1.0
    regrown, forks = np.arange(count), np.zeros(count, np.int64)
    for _ in range(MOST_ROUNDS):
        rows = regrown[:0]
        for depth in range(LONGEST):
            rows = np.append(rows, regrown[forks == depth])
            rows = rows[levels[depth, rows] < np.inf]
            states, scores, top, monitor, places = (table[depth, rows] for table in tables)
            tokens = pick(chances.following(scores, places), rng)
            going = np.flatnonzero(
                (tokens < len(fates.group)) & (fates.at(places, monitor) == OPEN)
            )
            rows, tokens = rows[going], tokens[going]
            if not len(rows):
                continue
            here = Frontier(runner, PrefixTree(), states, Outputs(scores, top), monitor)
            there = here.extended(fates.follower, going, tokens, settle_ties=False)
            places = fates.successor[places[going], fates.group[tokens]]
            values = there.states, *there.outputs, there.monitor, places
            for table, value in zip(tables, values, strict=True):
                table[depth + 1, rows] = value
            level = 4 * MOST_PRICE * robustness.hops[there.monitor]
            level += robustness.reluctance(there.monitor, there.steps)
            levels[depth + 1, rows] = np.where(
                fates.at(places, there.monitor) == HIT, np.inf, -level
            )
        best = levels.max(axis=0)
        cut = np.sort(best)[count // 2]
        if cut == best.max() and (best < cut).any() and cut < np.inf:
            cut = best[best < cut].max()
        survivors, regrown = np.flatnonzero(best > cut), np.flatnonzero(best <= cut)
        if not len(survivors):
            break
        estimate *= len(survivors) / count
        parents = rng.choice(survivors, len(regrown))
        forks = (levels[:, parents] > cut).argmax(axis=0)
        levels[:, regrown] = -np.inf
        levels[forks, regrown] = levels[forks, parents]
        for table in tables:  # a later, higher cut forks no earlier than this one
            table[forks, regrown] = table[forks, parents]
    return estimate * (levels.max(axis=0) == np.inf).mean()
