"""A problem's number from Storm, and its comparison with a bound."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.deadline import Deadline
from wfa2formal.markov import Compiler, Model, Problem, Property
from wfa2formal.markov.graph import can_ensure, can_reach
from wfa2formal.query import Bound, Query
from wfa2formal.storm.client import LONGEST_WAIT, Bounds, NoAnswer, Storm

# Storm's bounds take no account of rounding, in the model's floats or in its own sums.
RELATIVE_SLACK = 1e-9
ABSOLUTE_SLACK = 1e-280
EXACT_SECONDS = 10.0  # for one attempt in rational arithmetic
SLOW_SECONDS = 2.0  # after which iteration on a small model gives way to such an attempt
SMALL_STATES = 1_000  # elimination fills the matrix in
STIFF = 1e-6  # if a self-loop is left more rarely than this, floats lose too many digits


def meets_claim(
    automaton: Automaton, query: Query, storm: Storm, timeout: float | None = None
) -> bool | None:
    """The verdict alone; None if there is none to be had."""
    compiler = Compiler(automaton, [query], portable=False)
    if query.bound is None:
        return (compiler.witness(query) is None) == query.question.minimises
    solver = Solver(compiler.problem(query), storm, timeout)
    with suppress(NoAnswer):
        return None if solver.undefined else solver.decide(query.bound, solver.bounds())[0]
    return None


def rarest_exit(model: Model) -> float:
    """The least chance of leaving a self-loop. Dividing by it magnifies rounding."""
    rows = model.transitions
    entries = np.flatnonzero(
        (rows.data > 0.999) & np.repeat(np.diff(rows.indptr) > 1, np.diff(rows.indptr))
    )
    owners = model.choice_state[np.searchsorted(rows.indptr, entries, side="right") - 1]
    stay = rows.data[entries[rows.indices[entries] == owners]].max(initial=0)
    return max(1 - float(stay), 1e-17)


class Solver:
    """Solves one problem, within a time limit for all that it asks of Storm."""

    def __init__(self, problem: Problem, storm: Storm, timeout: float | None) -> None:
        self.problem, self.model, self.storm = problem, problem.model, storm
        self.deadline = Deadline.after(timeout)
        self.exact: Fraction | None = None
        asked, longest = problem.property.reaching, problem.layout.product.pattern.longest
        if asked.optimum and asked.within is None and longest is not None:
            # A bound that no input can pass spares Storm a graph analysis of quadratic cost.
            asked = replace(asked, within=longest + 1)
        # Iterating through restarts is slow if the condition is rare, so each way is solved alone.
        self.asked = [asked]
        if problem.query.given is not None:
            self.asked = [
                replace(asked, target=way, avoiding="restart") for way in ("goal", "fail")
            ]

    @property
    def text(self) -> str:
        """What Storm is asked, and how the answers are put together."""
        if len(self.asked) == 2:
            return "{0} / ({0} + {1})".format(*self.asked)
        return f"{'1 - ' * self.problem.property.never}{self.asked[0]}"

    @property
    def undefined(self) -> bool:
        """Whether the condition after `given` has probability 0."""
        if len(self.asked) == 1:
            return False
        met = self.model.labels["goal"] | self.model.labels["fail"]
        return not (self.model.transitions @ met)[~met].any()  # the states before are reachable

    def bounds(self) -> Bounds:
        """The value, and bounds that hold the true one."""
        asked = self.asked[0]
        may_not_end = self.problem.query.inputs.may_not_end
        if (
            asked.reward
            and may_not_end
            and not can_ensure(self.model, self.model.labels[asked.target])
        ):
            return Bounds(math.inf, math.inf, math.inf)
        small = self.model.states <= SMALL_STATES and self.problem.layout.affords_fractions
        if small and asked.within is None:
            # Iteration crawls around a loop that is rarely left. Elimination does not.
            with suppress(NoAnswer):
                if self._rarest_exit >= STIFF:
                    return self._iterated(SLOW_SECONDS)
            with suppress(NoAnswer):
                return self._as_bounds(self._solve_exactly())
        return self._iterated(math.inf)

    def decide(self, bound: Bound, found: Bounds) -> tuple[bool | None, Bounds]:
        """Whether the bound is met, or None; and the number, made exact if that was needed."""
        if self.exact is None:
            if (met := bound.decide(found.low, found.high)) is not None:
                return met, found
            if bound.threshold in (0, 1) and not self.asked[0].reward:
                if not self._equals(int(bound.threshold)):
                    return bound.decide(0.5, 0.5), found  # any number strictly between will do
                self.exact = bound.threshold
            elif self.problem.layout.affords_fractions:
                with suppress(NoAnswer):
                    self._solve_exactly()
        if self.exact is None:
            return None, found
        return bound.decide(self.exact, self.exact), self._as_bounds(self.exact)

    def _equals(self, extreme: int) -> bool:
        asked = self.asked[0]
        goal = self.model.labels[asked.target]
        if extreme == self.problem.property.never:
            return not can_reach(self.model, goal, asked.within)
        return can_ensure(self.model, goal, asked.within)

    def _seconds(self, most: float) -> float | None:
        seconds = min(most, self.deadline.left)
        if seconds <= 0:
            raise NoAnswer("Storm did not finish in the time allowed.")
        return None if seconds == math.inf else min(seconds, LONGEST_WAIT)

    def _iterated(self, seconds: float) -> Bounds:
        found = self._widened(self.asked[0], seconds)
        if len(self.asked) == 2:
            other = self._widened(self.asked[1], seconds)
            if found.low + other.low == 0:
                raise NoAnswer("The condition after `given` is too rare to divide by.")
            found = Bounds(
                found.value / (found.value + other.value),
                math.nextafter(found.low / (found.low + other.high), 0),
                min(1, math.nextafter(found.high / (found.high + other.low), 2)),
            )
        if self.problem.property.never:
            low, high = math.nextafter(1 - found.high, 0), math.nextafter(1 - found.low, 1)
            return Bounds(1 - found.value, low, high)
        return found

    def _widened(self, asked: Property, seconds: float) -> Bounds:
        value, low, high = self.storm.solve(self.model, asked, timeout=self._seconds(seconds))
        slack = RELATIVE_SLACK + (0 if asked.within else 1e-15 / self._rarest_exit)
        if not (slack < 1 and math.isfinite(value)):
            raise NoAnswer("The model has a loop that is left too rarely for floating point.")
        most = math.inf if asked.reward else 1.0
        low, high = low * (1 - slack) - ABSOLUTE_SLACK, high * (1 + slack) + ABSOLUTE_SLACK
        return Bounds(min(max(value, 0.0), most), max(low, 0.0), min(high, most))

    @cached_property
    def _rarest_exit(self) -> float:
        return rarest_exit(self.model)

    def _solve_exactly(self) -> Fraction:
        rows = self.problem.layout.exact_rows()
        parts = [
            self.storm.solve_exactly(self.model, rows, one, timeout=self._seconds(EXACT_SECONDS))
            for one in self.asked
        ]
        value = parts[0] / sum(parts) if len(parts) == 2 else parts[0]
        self.exact = 1 - value if self.problem.property.never else value
        return self.exact

    @staticmethod
    def _as_bounds(exact: Fraction) -> Bounds:
        value = float(exact)
        low = value if value <= exact else math.nextafter(value, 0)
        return Bounds(value, low, value if value >= exact else math.nextafter(value, math.inf))
