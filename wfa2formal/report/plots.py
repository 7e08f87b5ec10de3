"""The axes of the small plots, which the templates draw.

Places are percentages, so that a plot stretches to the page while its text keeps its size.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from wfa2formal.report.answers import measured
from wfa2formal.results import Result

SMALL = 1e-3  # a number below this share of a linear scale from 0 to 1 cannot be told from 0
MOST_STEPS = 5  # between ticks; more labels would collide


@dataclass(frozen=True)
class Axis:
    """A scale from 0 to a round number."""

    ticks: tuple[float, ...]
    logarithmic: ClassVar[bool] = False

    @classmethod
    def covering(cls, values: Iterable[float], *, whole: bool = False) -> Axis:
        """At most five steps of 1, 2 or 5 times a power of ten, from 0 to past the values."""
        top = max((value for value in values if 1e-300 < value < math.inf), default=1)
        unit = 10.0 ** math.floor(math.log10(top / 5))
        step = next(unit * factor for factor in (1, 2, 5, 10) if top / (unit * factor) < 5 + 1e-9)
        step = max(step, 1) if whole else step
        return cls(tuple(step * count for count in range(math.ceil(top / step - 1e-9) + 1)))

    def place(self, value: float) -> float:
        return round(100 * min(value / self.ticks[-1], 1), 2)


class LogAxis(Axis):
    """Evenly spaced powers of ten, after one step that starts from 0.

    >>> axis = LogAxis.spanning([3e-9, 0, 2e-5])
    >>> axis.ticks, axis.place(0), axis.place(1e-8)
    ((0.0, 1e-10, 1e-08, 1e-06, 0.0001), 0.0, 50.0)
    """

    logarithmic = True

    @classmethod
    def spanning(cls, values: Iterable[float]) -> LogAxis:
        powers = [math.log10(value) for value in values if 1e-290 < value < math.inf]
        top = math.ceil(max(powers))
        span = max(top - math.floor(min(powers)), 1)
        step = math.ceil(span / (MOST_STEPS - 1))
        downwards = range(top, top - span - step, -step)
        return cls((0.0, *(float(f"1e{power}") for power in reversed(downwards))))

    def place(self, value: float) -> float:
        first, last, steps = self.ticks[1], self.ticks[-1], len(self.ticks) - 1
        if value <= first:
            return round(100 * value / first / steps, 2)
        along = min(math.log(value / first) / math.log(last / first), 1)
        return round(100 * (1 + along * (steps - 1)) / steps, 2)


def _scale(marked: Sequence[float], others: Sequence[float]) -> Axis:
    """Logarithmic if one of the marked numbers is small."""
    small = any(1e-290 < value < SMALL for value in marked)
    return (LogAxis.spanning if small else Axis.covering)([*marked, *others])


def comparison(result: Result) -> Axis | None:
    """The axis for Storm's value, the network's interval and the threshold, if two are known."""
    if result.value == math.inf:
        return None
    network = measured(result)
    values = result.value, threshold(result), network.estimate if network else None
    known = [value for value in values if value is not None]
    return _scale(known, [network.high] if network else []) if len(known) > 1 else None


def threshold(result: Result) -> float | None:
    return float(result.query.bound.threshold) if result.query.bound else None


@dataclass(frozen=True)
class Curve:
    across: Axis
    up: Axis
    points: str  # for a polyline in a box of 100 by 100
    asked: int | None  # the query's own bound, if it is in view


def curve(result: Result) -> Curve | None:
    """The probability of reaching the query's condition, against the step bound."""
    values = result.curve
    if not values or len(values) < 2 or not any(values):
        return None
    within = getattr(result.query.formula, "within", None)
    asked = within if within and within <= len(values) else None
    network = measured(result) if asked else None
    across = Axis.covering([len(values)], whole=True)
    marked = [max(values), network.estimate if network else 0]
    up = _scale(marked, [*values, network.high if network else 0])
    points = (f"{across.place(k)},{100 - up.place(p):.2f}" for k, p in enumerate(values, 1))
    return Curve(across, up, " ".join(points), asked)
