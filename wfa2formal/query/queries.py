"""A question about a formula over some inputs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction

from wfa2formal.errors import LimitError, QueryError
from wfa2formal.query.atoms import RELATIONS, Reads, Test, TokenSet
from wfa2formal.query.formulas import Formula, tests
from wfa2formal.query.questions import Question
from wfa2formal.query.sources import InputSource


@dataclass(frozen=True)
class Bound:
    """A comparison with a threshold, which is exact: 0.1 is one tenth."""

    relation: str
    threshold: Fraction

    def __str__(self) -> str:
        return f"{self.relation} {float(self.threshold):.15g}"

    def decide(self, low: float | Fraction, high: float | Fraction) -> bool | None:
        """Whether every number from `low` to `high` meets the bound; None if only some do."""
        outcomes = {bool(RELATIONS[self.relation](end, self.threshold)) for end in (low, high)}
        return outcomes.pop() if len(outcomes) == 1 else None


@dataclass(frozen=True, eq=False)
class Query:
    name: str
    text: str  # as written, without the name
    place: str  # file and line, for messages
    question: Question
    formula: Formula  # for `expected_steps`, the condition
    given: Formula | None
    inputs: InputSource
    bound: Bound | None

    @property
    def averages(self) -> bool:
        """Whether inputs are drawn at random, and not chosen."""
        return not self.question.chooses

    @property
    def makes_claim(self) -> bool:
        return self.question.seeks_witness or self.bound is not None

    @property
    def goals(self) -> tuple[Formula, ...]:
        """What runs are judged by: the question's goal, then any formula after `given`."""
        return (self.question.goal(self.formula), *self.formulas[1:])

    @property
    def formulas(self) -> tuple[Formula, ...]:
        return (self.formula,) if self.given is None else (self.formula, self.given)

    @property
    def tests(self) -> tuple[Test, ...]:
        return tests(*self.formulas)

    @property
    def token_sets(self) -> tuple[TokenSet, ...]:
        """The sets in the formulas and the pattern."""
        read = tuple(test.tokens for test in self.tests if isinstance(test, Reads))
        return read + self.inputs.pattern.token_sets

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except (LimitError, QueryError) as error:
            raise type(error)(f"{self.place}, query {self.name!r}: {error}") from None


@dataclass(frozen=True, eq=False)
class Queries:
    """The queries of one text, in order."""

    text: str
    queries: tuple[Query, ...]

    def __iter__(self) -> Iterator[Query]:
        return iter(self.queries)

    def __len__(self) -> int:
        return len(self.queries)

    @property
    def output_tests(self) -> tuple[Test, ...]:
        """The label and score tests, each once."""
        found = tests(*(formula for query in self for formula in query.formulas))
        return tuple(test for test in found if test.on_outputs)

    @property
    def named_tokens(self) -> list[int]:
        """The ids of the tokens that are spelt out, in the text or in a file that it names."""
        return sorted({token for query in self for one in query.token_sets for token in one.named})
