"""Estimating a number from independent runs, with a stage for each source of inputs.

A pilot sets the size of the final sample, which is drawn apart and so keeps its confidence.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from wfa2formal.query import Follower, judge
from wfa2formal.query.sources import (
    STOP,
    GeneratedInputs,
    InputSource,
    ObservedInputs,
    PatternInputs,
    next_tokens,
)
from wfa2formal.results import Doubt
from wfa2formal.sequences import Sequences
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Covered, Finding, Interval, Tried
from wfa2formal.verification.frontier import Frontier
from wfa2formal.verification.stages.stage import Stage
from wfa2formal.verification.statistics.chances import TextChances, label_weights
from wfa2formal.verification.statistics.tally import Tally
from wfa2formal.verification.walking import pick

PILOT_SHARE = 4  # the final sample is this many times the pilot, whose interval is twice as wide
CLOSE_CALL = 10  # and this many times more, if the pilot's interval holds the bound
CALLS_PER_SAMPLE = 100  # longer inputs make a sample smaller
LEAST_SAMPLES = 200  # fewer give an interval too wide to be of use
FIRST_BATCH = 100  # small, since nothing is known yet of what an input costs

Draw = Callable[[int], Tally]  # runs up to that many more inputs


class Testing(Stage):
    source: type[InputSource]
    growth = 1  # a batch has up to this many times the inputs of all before it

    @abstractmethod
    def drawing(self, case: Case) -> Draw: ...

    @abstractmethod
    def longest(self, case: Case, tally: Tally) -> int:
        """The most steps that an input can take."""

    def applies(self, case: Case) -> bool:
        wanted = case.query.averages and isinstance(case.query.inputs, self.source)
        return wanted and not case.findings.of(Covered) and not case.pattern.empty

    def run(self, case: Case) -> Iterator[Finding]:
        draw, tally = self.drawing(case), Tally()
        for batch in _batches(case, draw, self.count(case, draw), self.growth):
            tally += batch
            yield Tried(batch.inputs + batch.cut)
            yield from self.intervals(case, tally)
        if tally.cut:
            yield Doubt.CUT_TEXTS
        elif not tally.relevant:
            yield Doubt.GIVEN_IMPOSSIBLE

    def count(self, case: Case, draw: Draw) -> int:
        """The size of the final sample."""
        runner, count, pilot = case.runner, case.options.samples, Tally()
        before, size = runner.work, max(count // PILOT_SHARE, 1)
        for batch in _batches(case, draw, size):
            pilot += batch
            if runner.work - before > size * CALLS_PER_SAMPLE:
                break
        cost = (runner.work - before) / (pilot.inputs + pilot.cut)
        count = max(int(count * min(1, CALLS_PER_SAMPLE / max(cost, 1))), min(count, LEAST_SAMPLES))
        bound, intervals = case.query.bound, self.intervals(case, pilot)
        close = bound and all(bound.decide(*interval.ends) is None for interval in intervals)
        return count * CLOSE_CALL if close and not pilot.cut else count

    def intervals(self, case: Case, tally: Tally) -> Iterator[Interval]:
        if not tally.relevant + tally.cut:
            return
        if not case.query.question.counts_steps:
            yield Interval(tally.share(), "tested")
            return
        mean = tally.mean_steps(self.longest(case, tally))
        if case.query.inputs.may_not_end:
            # One text too rare to be drawn may be long enough to make the mean anything higher.
            yield Interval(replace(mean, high=math.inf), "tested")
        yield Interval(mean, "estimated" if case.query.inputs.may_not_end else "tested")


class SampleTesting(Testing):
    name, source = "sequences of the sample", ObservedInputs
    growth = 15  # rows differ in length, so each batch takes many calls, however small it is

    def drawing(self, case: Case) -> Draw:
        sample = case.runner.sample
        # Every query takes the same order, so that they can share the network's outputs.
        unread = np.random.default_rng(case.options.seed).permutation(len(sample))

        def draw(count: int) -> Tally:
            nonlocal unread
            taken, unread = np.split(unread, [count])
            return _judged(case, sample, taken)

        return draw

    def count(self, case: Case, draw: Draw) -> int:
        """All of a sample that is not much larger than `samples`, as a pilot would use it up."""
        total = len(case.runner.sample)
        return total if total <= 2 * case.options.samples else super().count(case, draw)

    def longest(self, case: Case, tally: Tally) -> int:
        return int(case.runner.sample.lengths.max())


class UniformTesting(Testing):
    name, source = "independent inputs", PatternInputs

    def drawing(self, case: Case) -> Draw:
        return lambda count: _judged(case, case.pattern.draw(count, case.rng))

    def longest(self, case: Case, tally: Tally) -> int:
        return case.pattern.longest or 0


class TextTesting(Testing):
    name, source = "generated texts", GeneratedInputs

    def drawing(self, case: Case) -> Draw:
        return lambda count: _generated(case, count)

    def longest(self, case: Case, tally: Tally) -> int:
        return tally.most_steps


def _batches(case: Case, draw: Draw, count: int, growth: int = 1) -> Iterator[Tally]:
    done = 0
    while done < count:
        size = min(count - done, case.runner.rows, max(FIRST_BATCH, growth * done))
        batch, done = draw(size), done + size
        if not batch.inputs + batch.cut:
            return
        yield batch


def _judged(case: Case, inputs: Sequences, rows: np.ndarray | None = None) -> Tally:
    """All the inputs or, if they are the sample, its `rows`."""
    goals, tally = case.query.goals, Tally()
    order = np.arange(len(inputs)) if rows is None else rows
    order = order[np.argsort(inputs.lengths[order], kind="stable")]  # which keeps calls full
    for part in inputs.parts(case.runner.prefixes, order):
        batch = inputs.select(part)
        outputs = case.runner.exact_outputs(goals, batch, rows=None if rows is None else part)
        judgements = [judge(goal, batch, *outputs) for goal in goals]
        tally.add(np.column_stack([one.holds for one in judgements]), judgements[0].step)
    return tally


def _generated(case: Case, count: int) -> Tally:
    """Let the network write that many texts, each as far as it takes to settle the query."""
    follower, token_of = Follower(case.query.goals), next_tokens(case.runner.network)
    frontier, rows, tally = Frontier.start(case.runner), np.zeros(count, np.int64), Tally()
    while True:
        weights = label_weights(frontier.outputs.scores[rows], token_of)
        depth = frontier.prefixes.depth
        tokens, states = token_of[pick(weights, case.rng)], frontier.monitor[rows]
        done = (tokens == STOP) | follower.monitor.settled[states].all(axis=1)
        tally.add(follower.monitor.accepting[states[done]], depth)
        if done.all() or depth == TextChances.longest:
            tally.add_cut(int((~done).sum()), depth)
            return tally
        frontier = frontier.extended(follower, rows[~done], tokens[~done])
        rows = np.arange(len(frontier.monitor))
