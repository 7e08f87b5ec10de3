"""Counts of how runs came out, and the intervals that they support."""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass, replace
from fractions import Fraction

import numpy as np
from scipy.special import betaincinv

from wfa2formal.query import Question
from wfa2formal.results import CONFIDENCE, Estimate
from wfa2formal.verification.findings import Interval

RISK = 1 - CONFIDENCE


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

    def __add__(self, other: Tally) -> Tally:
        total = Tally(*map(sum, zip(astuple(self), astuple(other), strict=True)))
        return replace(total, most_steps=max(self.most_steps, other.most_steps))

    def exact(self, question: Question) -> Interval:
        """The number, if these are all the inputs. A minimiser's goal is the opposite."""
        value = Fraction(self.steps if question.counts_steps else self.satisfied, self.relevant)
        value = 1 - value if question.minimises else value
        return Interval(
            Estimate(float(value), float(value), float(value), self.relevant), "proved", value
        )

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
