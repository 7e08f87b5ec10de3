"""Searches that go far from the sample, led by the network's states or by its scores."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wfa2formal.extraction.tracing import subsample
from wfa2formal.networks import Capability
from wfa2formal.query import Follower
from wfa2formal.sequences import Sequences
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Finding
from wfa2formal.verification.search.breadth import BreadthFirst
from wfa2formal.verification.search.evolution import Population, offspring
from wfa2formal.verification.search.novelty import StateGrid
from wfa2formal.verification.stages.searching import Search, shortest_known

TYPICAL_PREFIXES = 1000  # of the sample, whose states set the scale of the first grid
FINER = 1.5  # each grid than the one before; halving makes the next pass too large a leap
GRIDS = 24  # by then the cells are as fine as rounding
DEEPEST = 400  # tokens past the pattern's shortest input; enough to saturate a gate or a counter

BROOD = 400  # fewer cost more in overhead than in arithmetic
SHORT = 10  # tokens that an input counts as at least, since a small set runs out of new ones
FIRST_LENGTH = 24  # of the random inputs in a first generation


class NovelStates(Search):
    """Breadth first, from prefixes whose hidden state is in a new cell of an ever finer grid."""

    name, share, shortens = "inputs that reach new states", 0.25, True

    def applies(self, case: Case) -> bool:
        return super().applies(case) and case.runner.network.offers(Capability.RESUME)

    def run(self, case: Case) -> Iterator[Finding]:
        runner, network, follower = case.runner, case.runner.network, Follower(case.query.goals)
        typical = subsample(runner.sample, min(TYPICAL_PREFIXES, case.budget.left), case.rng)
        hidden = network.hidden(network.trace(typical))
        spacing, spent = float(np.median(np.ptp(hidden, axis=0))) or 1.0, 0
        calls, deepest = case.budget.left, case.walker.to_go[0] + DEEPEST
        for _ in range(GRIDS):
            grid, spacing = StateGrid(hidden.shape[1], spacing, case.rng), spacing / FINER
            search = BreadthFirst(
                runner, case.query, follower, case.walker, case.rng, shortest_known(case)
            )
            while search.breadth and search.depth < deepest:
                if (spent := spent + search.cost) > calls:
                    return
                yield from search.step(grid.fresh, settle_ties=False)
            if not grid.merged:  # so a finer grid would go the same way
                return


class Evolution(Search):
    """Breeds the inputs whose scores come closest, and starts afresh when they get no closer."""

    name, share, shortens = "offspring of the closest inputs", 0.15, True

    def run(self, case: Case) -> Iterator[Finding]:
        runner, rng, walker = case.runner, case.rng, case.walker
        size, population = min(BROOD, 1 + case.budget.left // FIRST_LENGTH), Population()
        for _ in range(case.budget.left // max(size * SHORT, BROOD)):
            if population.stagnant:
                typical = subsample(runner.sample, size * FIRST_LENGTH // 2, rng)
                wishes = Sequences.chain(typical, walker.walks(1 + size // 4, FIRST_LENGTH, rng))
                population = Population()
            else:
                wishes = offspring(population.members, size, len(case.pattern.group), rng)
            brood = population.strangers(walker.fit(wishes, rng), shortest_known(case))
            distances, findings = case.candidates.judged(brood)
            yield from findings
            population.admit(brood, distances)
            if not case.budget.left or not self.applies(case):
                return
