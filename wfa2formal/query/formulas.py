"""Formulas with their names resolved, and the truth of conditions on single steps.

A *test* is about one step's token or output. A *condition* joins tests with `not`, `and`, `or` and
`implies`. A *formula* may use temporal operators too.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from wfa2formal.automata import Automaton, Nodes

RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
CONNECTIVES = ("not", "and", "or", "implies")


class Members(Enum):
    """Which members of an automaton's state a test is about."""

    MEAN = 0
    SOME = 1
    ALL = -1

    @property
    def opposite(self) -> Members:
        return Members(-self.value)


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
    members: Members = field(default=Members.MEAN, kw_only=True)


@dataclass(frozen=True)
class Score:
    label: int
    name: str
    relation: str
    threshold: float
    members: Members = field(default=Members.MEAN, kw_only=True)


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
    # Where steps are an automaton's nodes, `scores` has a row for each state, not for each step.
    automaton: Automaton | None = None
    nodes: Nodes | None = None

    @classmethod
    def of(
        cls, automaton: Automaton, nodes: Nodes | None = None, tokens: np.ndarray | None = None
    ) -> Steps:
        """Arriving in each node, by default each state; with `tokens`, in a row for each."""
        nodes = nodes or automaton.nodes(observed=False)
        token = np.zeros(1, np.int64) if tokens is None else tokens[:, None]
        return cls(automaton.scores, nodes.top, token, automaton, nodes)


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
        case Dominant() | Score():
            return replace(formula, members=members)
    return formula


def output_truths(formulas: Iterable[Formula], scores: np.ndarray, top: np.ndarray) -> np.ndarray:
    """(outputs, tests): the truth of the formulas' label and score tests."""
    steps = Steps(scores, top, np.zeros(1, np.int64))
    truths = [holds_at(test, steps) for test in tests(*formulas) if not isinstance(test, Reads)]
    return np.array(truths, bool).reshape(len(truths), len(top)).T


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
            scores = _extreme(steps, steps.scores[..., label], label, test, relation[0] == ">")
            # A float32 score of 0.8 is above the float64 0.8, and must still equal it.
            precision = np.finfo(np.result_type(scores, np.float32))
            least = float(precision.smallest_subnormal) * (threshold > 0)
            return RELATIONS[relation](scores, precision.dtype.type(max(threshold, least)))
        case Dominant(label, _, None):
            return _on_top(test, steps)
        case Dominant(label, _, margin) if margin is not None:
            runner_up = np.delete(steps.scores, label, axis=-1).max(axis=-1, initial=0)
            lead = _extreme(steps, steps.scores[..., label] - runner_up, -1, test, True)
            rounding = min(float(np.finfo(np.result_type(lead, np.float32)).eps), margin / 2)
            return _on_top(test, steps) & (lead.astype(np.float64) >= margin - rounding)
    raise ValueError(f"{test} is not about a single step.")


def _extreme(
    steps: Steps, values: np.ndarray, column: int, test: Dominant | Score, wants_high: bool
) -> np.ndarray:
    """For each step, the value that the test looks at. `column` is its place in the ranges."""
    if steps.automaton is None or steps.nodes is None:
        return values
    if steps.automaton.ranges is not None:
        low, high = (ends[:, column] for ends in steps.automaton.ranges)
        if test.members is Members.MEAN:
            values = np.clip(values.astype(low.dtype), low, high)
        else:
            values = high if wants_high == (test.members is Members.SOME) else low
    return values[steps.nodes.state]


def _on_top(test: Dominant, steps: Steps) -> np.ndarray:
    """A label that no state has may still be on top for some members of one."""
    on_top, automaton = steps.top == test.label, steps.automaton
    # The nodes of the observed chain have the network's own labels.
    if test.members is Members.MEAN or automaton is None or steps.top is not automaton.top:
        return on_top
    if test.members is Members.SOME:
        return on_top | automaton.stateless_tops[:, test.label]
    return on_top & ~automaton.stateless_tops.any(axis=1)
