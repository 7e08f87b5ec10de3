"""The axes of the small plots, which the templates draw.

Places are percentages, so that a plot stretches to the page while its text keeps its size.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from wfa2formal.report.answers import measured
from wfa2formal.results import Result


@dataclass(frozen=True)
class Axis:
    """A scale from 0 to a round number."""

    ticks: tuple[float, ...]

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


def comparison(result: Result) -> Axis | None:
    """The axis for Storm's value, the network's interval and the threshold, if two are known."""
    if result.value == math.inf:
        return None
    network = measured(result)
    values = result.value, threshold(result), network.estimate if network else None
    known = [value for value in values if value is not None]
    return Axis.covering([*known, network.high if network else 0]) if len(known) > 1 else None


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
    up = Axis.covering([*values, network.high if network else 0])
    points = (f"{across.place(k)},{100 - up.place(p):.2f}" for k, p in enumerate(values, 1))
    return Curve(across, up, " ".join(points), asked)
