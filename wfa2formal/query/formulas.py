"""Formulas with their names resolved, and the truth of conditions on single steps.

A *test* is about one step's token or output. A *condition* joins tests with `not`, `and`, `or` and
`implies`. A *formula* may use temporal operators too.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
CONNECTIVES = ("not", "and", "or", "implies")


@dataclass(frozen=True)
class TokenSet:
    ids: frozenset[int] = field(repr=False)
    text: str = field(default="", compare=False)  # as the query wrote it
    named: frozenset[int] = field(default=frozenset(), compare=False, repr=False)  # spelt out

    @cached_property
    def array(self) -> np.ndarray:
        return np.array(sorted(self.ids), np.int64)


@dataclass(frozen=True)
class Constant:
    value: bool


@dataclass(frozen=True)
class Dominant:
    """The label is on top, and at least `margin` ahead of the runner-up."""

    label: int
    name: str
    margin: float | None = None


@dataclass(frozen=True)
class Score:
    label: int
    name: str
    relation: str
    threshold: float


@dataclass(frozen=True)
class Reads:
    """The step's token is in the set."""

    tokens: TokenSet


@dataclass(frozen=True)
class Apply:
    """An operator, by its keyword, and its operands."""

    operator: str
    operands: tuple[Formula, ...]
    within: int | None = None

    @cached_property
    def depth(self) -> int:
        return 1 + max(part.depth if isinstance(part, Apply) else 0 for part in self.operands)

    @cached_property
    def size(self) -> int:
        return 1 + sum(part.size if isinstance(part, Apply) else 1 for part in self.operands)


Test = Dominant | Score | Reads
Formula = Constant | Test | Apply


class Steps(NamedTuple):
    """What conditions look at. `top` and `token` broadcast against each other."""

    scores: np.ndarray  # top.shape + (labels,)
    top: np.ndarray
    token: np.ndarray


def negation(formula: Formula) -> Formula:
    if isinstance(formula, Apply) and formula.operator == "not":
        return formula.operands[0]
    return Apply("not", (formula,))


def is_condition(formula: Formula) -> bool:
    return not isinstance(formula, Apply) or (
        formula.operator in CONNECTIVES and all(map(is_condition, formula.operands))
    )


def is_about_last_step(formula: Formula) -> bool:
    """Whether the formula only combines parts of the form `finally CONDITION`."""
    if not isinstance(formula, Apply):
        return isinstance(formula, Constant)
    if formula.operator == "finally":
        return is_condition(formula.operands[0])
    return formula.operator in CONNECTIVES and all(map(is_about_last_step, formula.operands))


def _parts(formulas: Iterable[Formula], wanted: Callable[[Formula], bool]) -> Iterator[Formula]:
    for formula in formulas:
        if wanted(formula):
            yield formula
        elif isinstance(formula, Apply):
            yield from _parts(formula.operands, wanted)


def conditions(*formulas: Formula) -> tuple[Formula, ...]:
    """The largest parts without a temporal operator, each once."""
    return tuple(dict.fromkeys(_parts(formulas, is_condition)))


def tests(*formulas: Formula) -> tuple[Test, ...]:
    """The label, score and token tests, each once."""
    leaves = _parts(formulas, lambda formula: not isinstance(formula, Apply))
    return tuple(dict.fromkeys(leaf for leaf in leaves if isinstance(leaf, Test)))


def holds_at(condition: Formula, steps: Steps) -> np.ndarray:
    """Whether a condition holds at each of the steps."""
    shape = np.broadcast_shapes(steps.top.shape, steps.token.shape)
    return np.broadcast_to(_truth(condition, lambda part: _test(part, steps)), shape)


def holds_on_empty(formula: Formula) -> bool:
    """Whether the input without tokens satisfies a formula."""
    return bool(_truth(formula, lambda part: isinstance(part, Apply) and part.operator == "always"))


def _truth(formula: Formula, leaf: Callable[[Formula], Any]) -> Any:
    match formula:
        case Constant(value):
            return value
        case Apply("not", (operand,)):
            return np.logical_not(_truth(operand, leaf))
        case Apply("implies", (premise, conclusion)):
            return np.logical_not(_truth(premise, leaf)) | _truth(conclusion, leaf)
        case Apply("and" | "or" as name, operands):
            join = np.logical_and if name == "and" else np.logical_or
            return reduce(join, (_truth(operand, leaf) for operand in operands))
    return leaf(formula)


def _test(test: Formula, steps: Steps) -> np.ndarray:
    match test:
        case Reads(tokens):
            return np.isin(steps.token, tokens.array)
        case Score(label, _, relation, threshold):
            return RELATIONS[relation](steps.scores[..., label].astype(np.float64), threshold)
        case Dominant(label, _, None):
            return steps.top == label
        case Dominant(label, _, margin):
            runner_up = np.delete(steps.scores, label, axis=-1).max(axis=-1, initial=0)
            lead = steps.scores[..., label].astype(np.float64) - runner_up
            return (steps.top == label) & (lead >= margin)
    raise ValueError(f"{test} is not about a single step.")
