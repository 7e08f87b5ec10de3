"""Counts of how runs came out, and the intervals that they support."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.special import betaincinv

from wfa2formal.checking import Estimate
from wfa2formal.query import Apply, Formula, Query
from wfa2formal.verification.results import CONFIDENCE

RISK = 1 - CONFIDENCE


def followed(query: Query) -> tuple[Formula, ...]:
    """The formulas whose outcomes a tally counts: the query's own, then any after `given`."""
    waits = query.question.counts_steps
    return (Apply("eventually", (query.formula,)),) if waits else query.formulas


@dataclass
class Tally:
    """All but `inputs` count only the inputs that meet the condition after `given`."""

    inputs: int = 0
    relevant: int = 0
    satisfied: int = 0
    steps: int = 0  # in all, until the formula was settled or the input ended
    squared_steps: float = 0
    most_steps: int = 0
    cut: int = 0  # inputs that were stopped before they were settled; only their steps count

    def add(self, holds: np.ndarray, steps: np.ndarray | int, copies: np.ndarray | int = 1) -> None:
        """Count runs, each `copies` times. `holds` is (runs, formulas)."""
        weights = np.broadcast_to(copies, len(holds))
        self.inputs += int(weights.sum())
        weights = weights * holds[:, 1:].all(axis=1)
        self.relevant += int(weights.sum())
        self.satisfied += int(weights[holds[:, 0]].sum())
        self._add_steps(steps, weights)

    def add_cut(self, count: int, steps: int) -> None:
        self.cut += count
        self._add_steps(steps, np.array([count]))

    def _add_steps(self, steps: np.ndarray | int, weights: np.ndarray) -> None:
        self.steps += int((weights * steps).sum())
        self.most_steps = int(((weights > 0) * steps).max(initial=self.most_steps))
        self.squared_steps += float((weights * np.square(steps, dtype=np.float64)).sum())

    def exact(self, query: Query) -> Fraction:
        total = self.steps if query.question.counts_steps else self.satisfied
        return Fraction(total, self.relevant)

    def exact_estimate(self, query: Query) -> Estimate | None:
        if not self.relevant:
            return None
        value = float(self.exact(query))
        return Estimate(value, value, value, self.relevant)

    def share(self) -> Estimate:
        """Clopper and Pearson's interval. Each end takes the cut inputs at their worst."""
        total, most = self.relevant + self.cut, self.satisfied + self.cut
        low = 1 - upper_bound(total - self.satisfied, total, RISK / 2)
        high = upper_bound(most, total, RISK / 2)
        return Estimate((self.satisfied + self.cut / 2) / total, low, high, total)

    def mean_steps(self, longest: int) -> Estimate:
        """Maurer and Pontil's empirical Bernstein interval, for inputs of up to `longest` tokens.

        An input that was cut leaves the mean without an upper bound.
        """
        total = self.relevant + self.cut
        mean = self.steps / total
        reach = math.inf
        if total > 1:
            variance = max(self.squared_steps - total * mean**2, 0) / (total - 1)
            log = math.log(4 / RISK)
            reach = math.sqrt(2 * variance * log / total) + 7 * longest * log / (3 * (total - 1))
        high = math.inf if self.cut else min(mean + reach, float(longest))
        return Estimate(mean, max(mean - reach, 0.0), high, total)


def upper_bound(hits: int, total: int, risk: float = RISK) -> float:
    """The rate above which so few hits have a probability of at most `risk`."""
    return 1.0 if hits == total else float(betaincinv(hits + 1, total - hits, 1 - risk))
