"""Trying the automaton's own witnesses on the network."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wfa2formal.sequences import Sequences
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Finding
from wfa2formal.verification.search.guide import guide_for
from wfa2formal.verification.stages.searching import Search
from wfa2formal.verification.surrogate import predicted

PATHS = 256  # varied enough to get past a few wrong transitions
LESSONS = 64  # the shortest spurious paths; more would outweigh the sample


class AutomatonPaths(Search):
    """Where the automaton is sure of a witness that is none, a better one may show a real one."""

    name, share, needs_automaton = "candidates from the automaton", 0.05, True

    def run(self, case: Case) -> Iterator[Finding]:
        surrogate, calls, paths = case.surrogate, case.budget.left, _paths(case)
        yield from case.candidates.run(paths, calls)
        if case.options.method != "auto":  # the others do not learn
            return
        while (
            case.lacks_witness and len(paths) and len(surrogate.refinements) < case.options.rounds
        ):
            automaton = surrogate.automaton
            assert automaton is not None
            if not automaton.deterministic:  # extraction costs more than a search, and seldom pays
                return
            spurious = np.flatnonzero(predicted(automaton, case.query, paths))
            lessons = spurious[np.argsort(paths.lengths[spurious], kind="stable")[:LESSONS]]
            if not len(lessons) or not surrogate.refine(case.query, paths.select(lessons)):
                return
            yield from case.candidates.run(paths := _paths(case), calls)


def _paths(case: Case) -> Sequences:
    guide = guide_for(case.surrogate.automaton, case.query)
    if guide is None or not guide.has_path:
        return Sequences.of([])
    paths = case.walker.fit(guide.candidates(PATHS, case.rng), case.rng)
    return Sequences.of({tokens.tobytes(): tokens for tokens in paths}.values())
