"""Running a set that is too large for that, shortest inputs first, for a proof up to a length."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from fractions import Fraction
from functools import partial
from itertools import islice

from wfa2formal.query import Follower
from wfa2formal.results import Doubt, Estimate
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Cleared, Covered, Finding, Interval, Tried
from wfa2formal.verification.search.breadth import BreadthFirst
from wfa2formal.verification.search.merging import Merger
from wfa2formal.verification.stages.searching import Search, shortest_known

TESTED_LENGTH = 256  # about the longest input on which stepping was compared with plain calls
MOST_NUMBERS = 1 << 25  # in the states that are remembered: some 400 MB with their copies
TRIAL_SHARE = 0.02  # of its calls, to see whether an unaffordable set thins out
LONGEST = 10_000  # tokens; each length has an overhead, however few its prefixes


class ShortestFirst(Search):
    name, share, shortens = "inputs of the set, shortest first", 0.3, True

    def applies(self, case: Case) -> bool:
        return super().applies(case) and case.query.inputs.listed and case.options.exhaustive > 0

    def run(self, case: Case) -> Iterator[Finding]:
        network = case.runner.network
        calls = min(case.budget.left, case.options.exhaustive, network.cost.rows(MOST_NUMBERS))
        merger = Merger(network)
        if not (yield from _run(case, merger, calls)):
            merger.active = merger.merged = False
            yield from _run(case, merger, calls)


def _run(case: Case, merger: Merger, calls: int) -> Generator[Finding, None, bool]:
    """False if a near tie has spoilt the merging."""
    runner, follower = case.runner, Follower(case.query.goals)
    search = BreadthFirst(runner, case.query, follower, case.walker, case.rng, shortest_known(case))
    trial = calls if _affordable(case, calls) else TRIAL_SHARE * calls
    limit, spent, inputs = runner.work + 2 * calls, 0, 0  # plain calls may cost as much again
    step = search.begin()
    while True:
        for finding in step:
            inputs += finding.inputs if isinstance(finding, Tried) else 0
            yield finding
            if runner.work > limit and search.depth:
                return True
        if search.refuted:
            yield Doubt.UNCONFIRMED
            return True
        if not merger.sound:
            return False
        yield from _proof(case, search.cleared, merger, inputs)
        allowed = calls if search.dropped or not search.depth else trial
        spent += search.breadth
        if not search.breadth or spent > allowed or search.depth == LONGEST:
            return True
        step = search.step(partial(merger.fresh, search.frontier), settle_ties=True)


def _proof(case: Case, cleared: float, merger: Merger, inputs: int) -> Iterator[Finding]:
    longest = math.inf if case.pattern.longest is None else case.pattern.longest
    cleared = min(cleared, longest)
    if cleared > TESTED_LENGTH and merger.merged and not merger.exact():
        cleared = TESTED_LENGTH
    if case.walker.to_go[0] <= cleared < math.inf and cleared > case.findings.cleared:
        yield Cleared(int(cleared))
    if cleared == longest and not case.findings.witness:
        share = float(case.query.question.minimises)  # of the inputs, those where the formula holds
        yield Covered()
        yield Interval(Estimate(share, share, share, inputs), "proved", Fraction(share))


def _affordable(case: Case, calls: int) -> bool:
    """Whether all prefixes can be run up to the length that matters.

    That is the length of the set's shortest input. A black box is too slow to be asked for more
    than a proof that its witness is a shortest one.
    """
    witness, length = case.findings.witness, int(case.walker.to_go[0])
    if witness and case.runner.network.cost.rereads:
        length = witness.length - 1
    return sum(counts.sum() for _, counts in islice(case.walker.layers(), 1, length + 1)) <= calls
