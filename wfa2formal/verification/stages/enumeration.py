"""Running every input of a finite set, with each shared prefix run once."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from wfa2formal.query import Follower, is_about_last_step
from wfa2formal.results import MOST_COUNTEREXAMPLES, Doubt
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Cleared, Covered, Finding, Suspects, Tried
from wfa2formal.verification.frontier import Frontier
from wfa2formal.verification.stages.stage import Stage
from wfa2formal.verification.statistics.tally import Tally

PREFIXES_PER_INPUT = 10  # a set of few inputs can still be too large, if they are long


class Enumeration(Stage):
    """Depth first. With a witness in hand and its calls spent, it looks only for shorter ones."""

    name = "inputs of the set in turn"

    def applies(self, case: Case) -> bool:
        count, most = case.pattern.count, case.options.exhaustive
        if not case.query.inputs.is_set or count is None or count > most:
            return False
        prefixes = sum(counts.sum() for _, counts in case.walker.layers())
        return not count or prefixes <= PREFIXES_PER_INPUT * most

    def run(self, case: Case) -> Iterator[Finding]:
        walk, question = _Walk(case), case.query.question
        yield from walk.findings()
        if not case.query.inputs.listed or Doubt.UNCONFIRMED in case.findings:
            return
        if question.chooses and not case.pattern.empty:
            yield Cleared(int(min(walk.shortest - 1, case.pattern.longest or 0)))
        if walk.tally.inputs == case.pattern.count:
            yield Covered()
            if walk.tally.relevant:
                yield walk.tally.exact(question)
            elif walk.tally.inputs:
                yield Doubt.GIVEN_IMPOSSIBLE


class _Walk:
    def __init__(self, case: Case) -> None:
        self._case, self._follower = case, Follower(case.query.goals)
        self._completions = np.array(case.pattern.completions)
        # Reading a prefix may cost a run over all of it, so those that say nothing are skipped.
        self._ends_only = all(map(is_about_last_step, case.query.goals))
        self.tally, self.shortest = Tally(), math.inf  # the length of the shortest witness
        self._kept = np.zeros(0, np.int64)  # the lengths of the shortest suspects, in order

    def findings(self) -> Iterator[Finding]:
        stack = [iter([(Frontier.start(self._case.runner), np.zeros(1, np.int64))])]
        while stack:
            if batch := next(stack[-1], None):
                yield from self._count(*batch)
                stack.append(self._children(*batch))
            else:
                stack.pop()

    def _count(self, frontier: Frontier, places: np.ndarray) -> Iterator[Finding]:
        """Count the inputs that end here, or that these prefixes settle however they go on."""
        case, monitor, depth = self._case, self._follower.monitor, frontier.prefixes.depth
        holds, settled = monitor.accepting[frontier.monitor], monitor.settled[frontier.monitor]
        decided = np.where(
            settled.all(axis=1), self._completions[places], case.pattern.accepting[places]
        )
        self.tally.add(holds, depth, decided)
        witnesses = decided * holds[:, 0] * case.query.question.chooses
        yield Tried(int(decided.sum()), int(witnesses.sum()))
        lengths = np.where(witnesses, depth + case.walker.to_go[places], math.inf)
        if lengths.min() < self.shortest:
            found = case.walker.fit(
                frontier.prefixes.inputs(np.array([lengths.argmin()])), case.rng
            )
            witness = case.runner.confirmed(case.query, found)
            self.shortest = witness.length if witness else self.shortest
            yield witness or Doubt.UNCONFIRMED
        if len(rows := np.flatnonzero(lengths < self._longest_wanted)[:MOST_COUNTEREXAMPLES]):
            yield from self._suspects(frontier, rows, places[rows], settled.all(axis=1)[rows])

    @property
    def _longest_wanted(self) -> float:
        return self._kept[-1] if len(self._kept) == MOST_COUNTEREXAMPLES else math.inf

    def _suspects(
        self, frontier: Frontier, rows: np.ndarray, places: np.ndarray, settled: np.ndarray
    ) -> Iterator[Finding]:
        """The inputs that end at these prefixes, and those that go on from the settled ones."""
        walker, prefixes = self._case.walker, frontier.prefixes
        while len(rows) and prefixes.depth < self._longest_wanted:
            if len(ended := rows[walker.pattern.accepting[places]]):
                lengths = np.append(self._kept, np.full(len(ended), prefixes.depth))
                self._kept = np.sort(lengths)[:MOST_COUNTEREXAMPLES]
                yield Suspects(prefixes.inputs(ended))
            rows, places = rows[settled], places[settled]
            enough = 1 + np.searchsorted(np.cumsum(walker.counts[places]), MOST_COUNTEREXAMPLES)
            owners, tokens = (it[:MOST_COUNTEREXAMPLES] for it in walker.every(places[:enough]))
            prefixes, places = (
                prefixes.extended(rows[owners], tokens),
                walker.after(places[owners], tokens),
            )
            rows, settled = np.arange(len(tokens)), np.ones(len(tokens), bool)

    def _children(
        self, frontier: Frontier, places: np.ndarray
    ) -> Iterator[tuple[Frontier, np.ndarray]]:
        case, walker = self._case, self._case.walker
        going = np.flatnonzero(~self._follower.monitor.settled[frontier.monitor].all(axis=1))
        for rows, tokens in walker.batches(places[going], case.runner.rows):
            parents, after = going[rows], walker.after(places[going[rows]], tokens)
            if not case.budget.left:
                kept = frontier.prefixes.depth + 1 + walker.to_go[after] < self.shortest
                parents, tokens, after = parents[kept], tokens[kept], after[kept]
            if len(tokens):
                read = case.pattern.accepting[after] if self._ends_only else None
                yield frontier.extended(self._follower, parents, tokens, read=read), after
