"""What a stage can find out about a query."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, TypeVar

from wfa2formal.results import (
    Comparison,
    Counterexample,
    Doubt,
    Estimate,
    LikelyInput,
    Replay,
    RowResult,
)
from wfa2formal.sequences import Sequences

LIKELIEST_SHOWN = 5  # enough to see what they share


@dataclass(frozen=True)
class Witness:
    """An input of the set that meets the query's goal, as plain calls have confirmed."""

    input: Sequences  # of one sequence
    replay: Replay

    @property
    def length(self) -> int:
        return len(self.input.tokens)


@dataclass(frozen=True)
class Suspects:
    """Further inputs of the set that met the goal in a batch."""

    inputs: Sequences


@dataclass(frozen=True)
class NearMiss:
    """The input that came closest to being a witness."""

    input: Sequences
    replay: Replay


@dataclass(frozen=True)
class Covered:
    """Every input of the set was run, unless it is `Bounded`."""


@dataclass(frozen=True)
class Bounded:
    """The set is `Covered` by sound bounds, and not by runs."""


@dataclass(frozen=True)
class Obstacle:
    """Why the network has no sound bounds."""

    reason: str


@dataclass(frozen=True)
class Cleared:
    """No input of the set with up to so many tokens is a witness."""

    length: int


@dataclass(frozen=True)
class Interval:
    """Where the network's number lies. It replaces any earlier one with the same evidence."""

    estimate: Estimate
    evidence: Literal["proved", "tested", "estimated"]
    exact: Fraction | None = None

    @property
    def ends(self) -> tuple[float | Fraction, float | Fraction]:
        if self.exact is not None:
            return self.exact, self.exact
        return self.estimate.low, self.estimate.high


@dataclass(frozen=True)
class Tried:
    """So many more inputs were run, and so many of them were witnesses."""

    inputs: int
    witnesses: int = 0


Finding = (
    Witness
    | Suspects
    | Counterexample
    | Comparison
    | RowResult
    | NearMiss
    | Covered
    | Bounded
    | Obstacle
    | Cleared
    | Interval
    | LikelyInput
    | Tried
    | Doubt
)
Kind = TypeVar("Kind")


class Findings(list[Finding]):
    def of(self, kind: type[Kind]) -> list[Kind]:
        return [finding for finding in self if type(finding) is kind]

    @property
    def witness(self) -> Witness | None:
        """The shortest."""
        return min(self.of(Witness), key=lambda witness: witness.length, default=None)

    @property
    def rows(self) -> list[RowResult]:
        """The latest for each row. A row's first sets its place."""
        return list({result.row: result for result in self.of(RowResult)}.values())

    @property
    def share_of_rows(self) -> tuple[Fraction, Fraction]:
        """That hold: without the unknown ones, and with them."""
        verdicts = [result.verdict for result in self.rows]
        return Fraction(verdicts.count("holds"), len(verdicts)), 1 - Fraction(
            verdicts.count("violated"), len(verdicts)
        )

    @property
    def cleared(self) -> int:
        """No witness has this many tokens or fewer."""
        return max((one.length for one in self.of(Cleared)), default=-1)

    @property
    def intervals(self) -> list[Interval]:
        """The latest of each kind of evidence, the strongest first."""
        latest = {interval.evidence: interval for interval in self.of(Interval)}
        return [latest[kind] for kind in ("proved", "tested", "estimated") if kind in latest]

    @property
    def likeliest(self) -> tuple[LikelyInput, ...]:
        distinct = {tuple(one.tokens): one for one in self.of(LikelyInput)}.values()
        return tuple(sorted(distinct, key=lambda one: -one.probability)[:LIKELIEST_SHOWN])

    @property
    def doubts(self) -> Doubt:
        doubts = Doubt(sum({doubt.value for doubt in self.of(Doubt)}))
        # Steering may meet a condition that plain testing never did.
        return doubts & ~Doubt.GIVEN_IMPOSSIBLE if self.intervals else doubts
