"""Results about real-valued inputs: certified radii, and witnesses beside their rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context

import numpy as np

from wfa2formal.alphabet.features import feature_name
from wfa2formal.query.vector_inputs import Balls, VectorInputs
from wfa2formal.report.spelling import clipped, counted, name, percent, phrase
from wfa2formal.results import Result, RowResult

MULTIPLES = (1 / 8, 1 / 4, 1 / 2, 2**-0.5, 1, 2**0.5, 2, 4, 8)  # of a ball's radius, in the table
MAX_PLOTTED_ROWS, MAX_PLOTTED_FEATURES, MAX_POINTS = 3, 6, 1000
MAX_SPELT = 12  # numbers of a witness, in a line about its row
MAX_RANGES = 6  # features whose ranges a note gives


@dataclass(frozen=True)
class RadiusLevel:
    """The share of rows that are proved to have no witness within a radius."""

    radius: str
    asked: bool
    share: float


@dataclass(frozen=True)
class Panel:
    """One feature against the step. Lines are points in a box of 100 by 100."""

    title: str
    low: float
    high: float
    witness: str
    row: str | None


def is_about_balls(result: Result) -> bool:
    return isinstance(result.query.inputs, Balls)


def radius(value: float | list[float] | None) -> str:
    """Rounded down, so that what is shown is certified too."""
    if isinstance(value, list):
        return clipped(f"[{', '.join(map(radius, value))}]", 60)
    if value is None:
        return "none"
    return f"{float(Context(prec=3, rounding=ROUND_FLOOR).create_decimal(f'{value:.12g}')):g}"


def levels(result: Result) -> list[RadiusLevel]:
    balls = result.query.inputs
    if not isinstance(balls, Balls) or result.obstacle:
        return []
    certified = np.array([row.certified_times or 0 for row in result.rows])
    return [
        RadiusLevel(
            radius(balls.radius_times(times)),
            times == 1,
            float(np.mean(certified >= times * (1 - 1e-12))),
        )
        for times in MULTIPLES
        if balls.radius.any()
    ]


def _changes(row: RowResult) -> np.ndarray:
    assert row.vectors is not None
    return abs(np.reshape(row.witness or [], row.vectors.shape) - row.vectors)


def by_radius(result: Result) -> list[RowResult]:
    """The rows, the least certain first."""
    return sorted(result.rows, key=lambda row: (row.witness is None, row.certified_times or 0))


def radii(result: Result, role: str) -> Iterator[str]:
    if found := levels(result):
        shares = (f"{percent(level.share)} at {level.radius}" for level in found[::2])
        yield f"rows proved to have no {role}, by radius: {', '.join(shares)}"


def changed(row: RowResult) -> str:
    """A short witness in full, and otherwise how far it is from its row."""
    if not (changes := _changes(row)).any():
        return "the row as it is"
    if changes.size <= MAX_SPELT:
        return phrase(row.witness or [])
    moved = f"{np.count_nonzero(changes):,} of {counted(changes.size, 'number')}"
    return f"{moved} moved, by up to {changes.max():.3g}"


def evidence(result: Result, role: str) -> str:
    decided = f"A row is decided by a {role} that the network confirms, or by sound bounds."
    if isinstance(balls := result.query.inputs, Balls) and not balls.radius.any():
        decided = "The network was run on each row."
    if not (unknown := sum(row.verdict == "unknown" for row in result.rows)):
        return decided
    return f"{decided} For {counted(unknown, 'row')}, neither was found."


def span(result: Result, names: Sequence[str]) -> Iterator[str]:
    """What `any` stood for, since a proof says nothing beyond it."""
    if not isinstance(inputs := result.query.inputs, VectorInputs):
        return
    ranges = [
        f"{name(names[at]) if names else feature_name(at, ())} from {low:.6g} to {high:.6g}"
        for at, (low, high) in enumerate(zip(*inputs.range, strict=True))
    ]
    more = f", and {len(ranges) - MAX_RANGES:,} more features" * (len(ranges) > MAX_RANGES)
    yield (
        "Vectors range from the card's `low` to its `high`, by default the sample's: "
        f"{', '.join(ranges[:MAX_RANGES])}{more}."
    )


def panels(witness: list[list[float]], row: np.ndarray | None, names: Sequence[str]) -> list[Panel]:
    """One for each feature or, if there are many, one for all the numbers in order."""
    if not witness:
        return []
    lines = np.array([witness] if row is None else [witness, row])
    titles = [name(names[at]) if names else feature_name(at, ()) for at in range(lines.shape[2])]
    if len(titles) > MAX_PLOTTED_FEATURES:
        lines, titles = lines.reshape(len(lines), -1, 1), ["All numbers, step after step"]
    if lines.shape[1] > MAX_POINTS:
        titles = [f"{title} (the last {MAX_POINTS:,})" for title in titles]
    return [_panel(title, lines[:, -MAX_POINTS:, at]) for at, title in enumerate(titles)]


def _panel(title: str, lines: np.ndarray) -> Panel:
    lines = lines.repeat(2, axis=1) if lines.shape[1] == 1 else lines  # a point would not show
    low, high = float(lines.min()), float(lines.max())
    heights = 100 * (high - lines) / (high - low) if high > low else np.full(lines.shape, 50)
    places = np.linspace(0, 100, lines.shape[1])
    witness, *row = (
        " ".join(f"{x:.2f},{y:.1f}" for x, y in zip(places, line, strict=True)) for line in heights
    )
    return Panel(title, low, high, witness, row[0] if row else None)
