"""The words and tables for two networks on one sample."""

from wfa2formal.report.spelling import counted, name, percent
from wfa2formal.results import Comparison

MAX_LISTED_CHANGES = 20
MAX_LISTED_ROWS = 20  # on a terminal


def summary(comparison: Comparison) -> str:
    rows = f"{len(comparison.rows):,} of the sample's {counted(comparison.total, 'row')}"
    return f"The two networks differ on {rows} ({percent(comparison.disagreement)})"


def lines(comparison: Comparison) -> list[str]:
    """For a terminal."""
    found, more = [f"{summary(comparison)}."], len(comparison.rows) - MAX_LISTED_ROWS
    if comparison.rows:
        listed = ", ".join(map(str, comparison.rows[:MAX_LISTED_ROWS]))
        found.append(f"  rows: {listed}{f' and {more:,} more' * (more > 0)}")
    for own, other, count, share in changes(comparison):
        part = f"{percent(share)} of the first network's {name(own)} predictions"
        found.append(f"  {name(own)} becomes {name(other)}: {count:,} ({part})")
    return found


def changes(comparison: Comparison) -> list[tuple[str, str, int, float]]:
    """Which label becomes which, commonest first: with its count, and its share of the first."""
    totals: dict[str, int] = {}
    for (own, _), count in comparison.predictions.items():
        totals[own] = totals.get(own, 0) + count
    ranked = sorted(comparison.predictions.items(), key=lambda entry: -entry[1])
    found = [
        (own, other, count, count / totals[own]) for (own, other), count in ranked if own != other
    ]
    return found[:MAX_LISTED_CHANGES]
