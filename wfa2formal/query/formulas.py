"""Formulas with their names resolved, and the truth of conditions on single steps.

A *test* is about one step's token or output. A *condition* joins tests with `not`, `and`, `or` and
`implies`. A *formula* may use temporal operators too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from wfa2formal.query.atoms import Dominant, OfOne, Reads, Test, TokenSet, Unchanged
from wfa2formal.query.patterns import Pattern
from wfa2formal.query.steps import Members, Steps

CONNECTIVES = ("not", "and", "or", "implies")
MOST_TRUTHS = 32  # of one test; states could not be pure in more


@dataclass(frozen=True)
class Constant:
    value: bool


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


@dataclass(frozen=True)
class EndsWith(Apply):
    """The tokens so far are in `pattern`. A monitor follows that, so this is no condition.

    Its operands are token tests that together tell the group of the step's token.
    """

    pattern: Pattern = field(kw_only=True)
    text: str = field(kw_only=True)

    @classmethod
    def of(cls, pattern: Pattern, text: str) -> EndsWith:
        named = frozenset[int]().union(*(tokens.named for tokens in pattern.token_sets))
        bits = range(max(int(pattern.group.max()).bit_length(), 1))
        clear = (frozenset(np.flatnonzero(~pattern.group >> bit & 1).tolist()) for bit in bits)
        operands = tuple(Reads(TokenSet(ids, named=named)) for ids in clear)
        return cls("ends_with", operands, pattern=pattern, text=text)

    def group(self, truths: Iterable[bool]) -> int:
        """The group of a token, from the operands' truths."""
        number = sum((not clear) << bit for bit, clear in enumerate(truths))
        return min(number, self.pattern.successor.shape[1] - 1)  # a search imagines other tokens


Formula = Constant | Test | Apply


def negation(formula: Formula) -> Formula:
    if isinstance(formula, Apply) and formula.operator == "not":
        return formula.operands[0]
    return Apply("not", (formula,))


def about_members(formula: Formula, members: Members) -> Formula:
    """A reading that holds if SOME choice of the states' members satisfies it, or only if ALL do.

    Every operator is monotone but for `not` and a premise, so each test can take its own extreme.
    """
    match formula:
        case Apply(name, operands):
            flipped = members.opposite if name in ("not", "implies") else members
            first = about_members(operands[0], flipped)
            others = (about_members(operand, members) for operand in operands[1:])
            return replace(formula, operands=(first, *others))
        case Test() if formula.on_outputs:
            return replace(formula, members=members)
    return formula


def with_tests(formula: Formula, change: Callable[[Test], Test]) -> Formula:
    """The formula with each test changed."""
    if isinstance(formula, Apply):
        return replace(formula, operands=tuple(with_tests(it, change) for it in formula.operands))
    return change(formula) if isinstance(formula, Test) else formula


def for_row(formula: Formula, labels: tuple[Dominant, ...]) -> Formula:
    """The formula about one row, which has these labels: one for each network."""

    def fixed(test: Test, side: int = 0) -> Test:
        if isinstance(test, OfOne):
            return replace(test, test=fixed(test.test, test.side))
        return labels[side] if isinstance(test, Unchanged) else test

    return with_tests(formula, fixed)


def needs_row(*formulas: Formula) -> bool:
    plain = (test.test if isinstance(test, OfOne) else test for test in tests(*formulas))
    return Unchanged() in plain


def looks_back(*formulas: Formula) -> bool:
    return any(test.looks_back for test in tests(*formulas))


def output_truths(formulas: Iterable[Formula], scores: np.ndarray, top: np.ndarray) -> np.ndarray:
    """(outputs, tests): the truth of the formulas' label and score tests."""
    steps = Steps(scores, top, np.zeros(1, np.int64))
    parts = (part for test in tests(*formulas) for part in test.on_outputs[:MOST_TRUTHS])
    truths = [holds_at(part, steps) for part in parts]
    return np.array(truths, bool).reshape(len(truths), len(top)).T


def is_condition(formula: Formula) -> bool:
    return not isinstance(formula, Apply) or (
        formula.operator in CONNECTIVES and all(map(is_condition, formula.operands))
    )


def is_about_one_step(formula: Formula) -> bool:
    """Whether it has no temporal operator. Unlike a condition, it may use `ends_with`."""
    return not isinstance(formula, Apply) or (
        formula.operator in (*CONNECTIVES, "ends_with")
        and all(map(is_about_one_step, formula.operands))
    )


def is_about_last_step(formula: Formula) -> bool:
    """Whether the formula only combines parts of the form `finally CONDITION`, on its output."""
    if not isinstance(formula, Apply):
        return isinstance(formula, Constant)
    if formula.operator == "finally":
        return is_condition(formula.operands[0]) and not looks_back(formula)
    return formula.operator in CONNECTIVES and all(map(is_about_last_step, formula.operands))


def horizon(*formulas: Formula) -> float:
    """No output after this step matters to the formulas."""

    def of(formula: Formula) -> float:
        if not isinstance(formula, Apply) or is_about_one_step(formula):
            return 1
        if formula.operator in (*CONNECTIVES, "next"):
            return horizon(*formula.operands) + (formula.operator == "next")
        return (
            math.inf if formula.within is None else formula.within + horizon(*formula.operands) - 1
        )

    return max([1, *map(of, formulas)])


def _parts(formulas: Iterable[Formula], wanted: Callable[[Formula], bool]) -> Iterator[Formula]:
    for formula in formulas:
        if wanted(formula):
            yield formula
        elif isinstance(formula, Apply):
            yield from _parts(formula.operands, wanted)


def conditions(*formulas: Formula) -> tuple[Formula, ...]:
    """The largest parts without a temporal operator, each once."""
    return tuple(dict.fromkeys(_parts(formulas, is_condition)))


def endings(*formulas: Formula) -> tuple[EndsWith, ...]:
    """The uses of `ends_with`, each once."""
    found = _parts(formulas, lambda formula: isinstance(formula, EndsWith))
    return tuple(dict.fromkeys(part for part in found if isinstance(part, EndsWith)))


def tests(*formulas: Formula) -> tuple[Test, ...]:
    """The label, score and token tests, each once."""
    leaves = _parts(formulas, lambda formula: not isinstance(formula, Apply))
    return tuple(dict.fromkeys(leaf for leaf in leaves if isinstance(leaf, Test)))


def holds_at(condition: Formula, steps: Steps) -> np.ndarray:
    """Whether a condition holds at each of the steps."""
    shape = np.broadcast_shapes(steps.top.shape, steps.token.shape)
    return np.broadcast_to(truth_at(condition, steps), shape)


def truth_at(condition: Formula, steps: Steps) -> Any:
    """The same, in any shape that broadcasts to that of the steps."""
    return _truth(condition, lambda part: _test(part, steps))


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
    if not isinstance(test, Test):
        raise ValueError(f"{test} is not about a single step.")
    return steps.known[test] if steps.known and test in steps.known else test.truth(steps)
