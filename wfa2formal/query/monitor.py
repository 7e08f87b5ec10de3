"""Formulas as deterministic monitors, built by progression (Bacchus and Kabanza, 2000).

Reading a step turns a formula into what the rest of the input still owes. Every temporal operator
is a case of `until`, so a debt is a set of alternatives, each a set of *obligations*: that some
`until` succeeds, or does not, within so many steps. Debts are the monitor's states,
together with the state of each pattern of an `ends_with`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from math import inf
from typing import NamedTuple

import numpy as np

from wfa2formal.automata.running import walk
from wfa2formal.errors import LimitError
from wfa2formal.query.formulas import (
    Apply,
    Constant,
    EndsWith,
    Formula,
    conditions,
    endings,
    holds_at,
    holds_on_empty,
    is_condition,
    looks_back,
    truth_at,
)
from wfa2formal.query.patterns import NOWHERE
from wfa2formal.query.steps import Steps
from wfa2formal.sequences import Sequences

MAX_MONITOR_WORK = 1_000_000  # comparisons of alternatives


@dataclass(frozen=True, eq=False)
class Monitor:
    """Follows some formulas along an input. It starts in state 0 and never returns there.

    A *letter* is one combination of truth values of the formulas' conditions.
    """

    successor: np.ndarray  # (states, letters)
    accepting: np.ndarray  # (states, formulas) the formula holds if the input ends here
    settled: np.ndarray  # (states, formulas) and no further step changes that
    # (states, formulas) on an endless input that never settles it, the formula is certainly:
    true_forever: np.ndarray
    false_forever: np.ndarray

    @classmethod
    def over(cls, formulas: Sequence[Formula], steps: Steps) -> tuple[Monitor, np.ndarray]:
        """The monitor for the letters that occur among `steps`, and each step's letter."""
        follower = Follower(formulas)
        letters = follower.letters(steps)
        return follower.monitor, letters


class Follower:
    """A monitor that grows as new letters turn up. States and letters keep their numbers."""

    def __init__(self, formulas: Sequence[Formula]) -> None:
        self.formulas, self.conditions = formulas, conditions(*formulas)
        self.looks_back = looks_back(*formulas)
        self._progression = _Progression(formulas, self.conditions)
        self._numbers: dict[tuple[bool, ...], int] = {}
        self.monitor = self._progression.monitor()

    @property
    def truths(self) -> np.ndarray:
        """(letters, conditions)"""
        return np.array(list(self._numbers), bool)

    def letters(self, steps: Steps) -> np.ndarray:
        """Each step's letter. Read `monitor` after this, not before."""
        shape = np.broadcast_shapes(steps.top.shape, steps.token.shape)
        truths = [holds_at(part, steps).ravel() for part in self.conditions]
        kind, examples = distinct(truths, int(np.prod(shape)))
        numbers = self.learn(tuple(bool(truth[step]) for truth in truths) for step in examples)
        return numbers[kind].reshape(shape)

    def after(self, state: int, step: Steps) -> int:
        """The monitor's state after a single step."""
        letter = tuple(bool(truth_at(part, step)) for part in self.conditions)
        if letter not in self._numbers:
            self.learn([letter])
        return self.monitor.successor.item(state, self._numbers[letter])

    def learn(self, letters: Iterable[tuple[bool, ...]]) -> np.ndarray:
        """The numbers of these combinations of the conditions' truth values."""
        numbers = [self._numbers.setdefault(letter, len(self._numbers)) for letter in letters]
        if len(self._numbers) > len(self._progression.letters):
            self._progression.letters = list(self._numbers)
            self.monitor = self._progression.monitor()
        return np.array(numbers, np.int64)


class Judgement(NamedTuple):
    holds: np.ndarray  # (sequences,)
    step: np.ndarray  # (sequences,) the step that settled it, or else the last; 0 if empty
    prefixes: np.ndarray  # per prefix: it would hold if the input ended there


def judge(
    formula: Formula,
    sequences: Sequences,
    scores: np.ndarray,
    top: np.ndarray,
    *,
    reference: np.ndarray | None = None,
) -> Judgement:
    """Evaluate a formula on concrete runs. `scores` and `top` are arrays per prefix.

    `reference` has a row for each sequence.
    For a condition C, the `step` of `eventually C` is what `expected_steps(C)` averages.
    """
    places, tokens = sequences.steps, sequences.tokens
    steps = Steps(scores[places], top[places], tokens, vectors=sequences.vectors)
    if looks_back(formula):
        steps = steps._replace(previous=Steps(scores[places - 1], top[places - 1], tokens))
    if reference is not None:
        steps = steps._replace(reference=np.repeat(reference, sequences.lengths, axis=0))
    monitor, letter = Monitor.over([formula], steps)
    states = walk(monitor.successor, 0, Sequences(letter, sequences.offsets))
    waited = np.append(0, np.cumsum(~monitor.settled[states[places - 1], 0]))
    holds = monitor.accepting[states, 0]
    return Judgement(holds[sequences.whole_prefixes], np.diff(waited[sequences.offsets]), holds)


def distinct(columns: Iterable[np.ndarray], size: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows of Boolean columns. Gives each row's number, and a row for each."""
    number = np.zeros(size, np.int64)
    for column in columns:
        number = 2 * number + column
        number = (np.cumsum(np.bincount(number) > 0) - 1)[number]
    examples = np.zeros(number.max(initial=-1) + 1, np.int64)
    examples[number] = np.arange(size)
    return number, examples


@dataclass(frozen=True, eq=False)
class _Node:
    """A formula cut down to conditions, `not`, `and`, `or`, `next` and `until`."""

    operator: str
    operands: tuple[_Node, ...] = ()
    number: float = inf  # a condition's place in a letter, or the steps that an `until` has


_Obligation = tuple[_Node, bool, float]  # an `until`, whether it must succeed, and the steps left
_Debt = frozenset[frozenset[_Obligation]]
_TRUE: _Debt = frozenset([frozenset()])
_FALSE: _Debt = frozenset()
_Truths = tuple[bool, ...]  # at one step: of the conditions, and then of each `ends_with`


def _not(node: _Node) -> _Node:
    return _Node("not", (node,))


_ANYTHING = _Node("and")
_LAST = _not(_Node("next", (_Node("until", (_ANYTHING, _ANYTHING), 1),)))


class _Progression:
    def __init__(self, formulas: Sequence[Formula], parts: Sequence[Formula]) -> None:
        self.endings, self.work = endings(*formulas), 0
        self.parts = [*parts, *self.endings]
        self.node, self.step = cache(self._node), cache(self._step)
        self.awaits = cache(self._awaits)
        self.roots = [self.node(formula) for formula in formulas]
        self.letters: list[tuple[bool, ...]] = []
        self.debts: list[tuple[_Debt, ...]] = []  # of each state after the first
        self.places = [(0,) * len(self.endings)]  # of each state, in the patterns
        self.numbers: dict[tuple[tuple[_Debt, ...], tuple[int, ...]], int] = {}
        self.table: list[list[int]] = [[]]
        self.flags = [[(holds_on_empty(formula), False, False, False) for formula in formulas]]

    def monitor(self) -> Monitor:
        """Fill in the table for the letters that it lacks, and for the states that they add."""
        for state, row in enumerate(self.table):
            for letter in self.letters[len(row) :]:
                places, truths = self.followed(self.places[state], letter)
                if state:
                    debts = tuple(self.pay(debt, truths) for debt in self.debts[state - 1])
                else:
                    debts = tuple(self.step(root, True, truths) for root in self.roots)
                row.append(self.number(debts, places))
        flags = np.array(self.flags, bool).reshape(len(self.table), len(self.roots), 4)
        return Monitor(np.array(self.table, np.int64), *np.moveaxis(flags, 2, 0))

    def followed(self, places: tuple[int, ...], letter: _Truths) -> tuple[tuple[int, ...], _Truths]:
        """The patterns' next states, and the letter with the truth of each `ends_with` added."""
        after, ended = [], []
        for ending, place in zip(self.endings, places, strict=True):
            group = ending.group(letter[self.parts.index(part)] for part in ending.operands)
            after.append(place if place == NOWHERE else int(ending.pattern.successor[place, group]))
            ended.append(after[-1] != NOWHERE and bool(ending.pattern.accepting[after[-1]]))
        return tuple(after), (*letter, *ended)

    def number(self, debts: tuple[_Debt, ...], places: tuple[int, ...]) -> int:
        if {*debts} <= {_TRUE, _FALSE}:
            places = (NOWHERE,) * len(places)
        if (debts, places) not in self.numbers:
            self.debts.append(debts)
            self.places.append(places)
            self.numbers[debts, places] = len(self.debts)
            self.table.append([])
            self.flags.append([self.facts(debt) for debt in debts])
        return self.numbers[debts, places]

    def facts(self, debt: _Debt) -> tuple[bool, bool, bool, bool]:
        owed = [obligation for option in debt for obligation in option]
        return (
            any(not any(succeed for _, succeed, _ in option) for option in debt),
            debt in (_TRUE, _FALSE),
            debt != _FALSE and not any(self.awaits(node, sign) for node, sign, _ in owed),
            debt != _TRUE and not any(self.awaits(node, not sign) for node, sign, _ in owed),
        )

    def _awaits(self, node: _Node, sign: bool) -> bool:
        """Whether something is owed without a deadline, so that waiting forever can break it."""
        if node.operator == "until" and sign and node.number == inf:
            return True
        return any(self.awaits(part, sign != (node.operator == "not")) for part in node.operands)

    def _node(self, formula: Formula) -> _Node:
        if isinstance(formula, Constant):
            return _ANYTHING if formula.value else _not(_ANYTHING)
        if isinstance(formula, EndsWith) or not isinstance(formula, Apply) or is_condition(formula):
            return _Node("condition", number=self.parts.index(formula))
        operands = tuple(map(self.node, formula.operands))
        first, steps = operands[0], formula.within or inf
        match formula.operator:
            case "implies":
                return _Node("or", (_not(first), operands[1]))
            case "eventually":
                return _Node("until", (_ANYTHING, first), steps)
            case "always":
                return _not(_Node("until", (_ANYTHING, _not(first)), steps))
            case "finally":
                return _Node("until", (_ANYTHING, _Node("and", (first, _LAST))))
            case "next":
                return _Node("next", (_Node("until", (_ANYTHING, first), 1),))
        return _Node(formula.operator, operands, steps)

    def _step(self, node: _Node, sign: bool, letter: _Truths, steps: float | None = None) -> _Debt:
        """What is owed after `letter`, for the node to have the truth value `sign` there."""
        match node.operator:
            case "condition":
                return _TRUE if letter[int(node.number)] == sign else _FALSE
            case "not":
                return self.step(node.operands[0], not sign, letter)
            case "next":
                return _owing(node.operands[0], sign, 1)
        debts = [self.step(part, sign, letter) for part in node.operands]
        if node.operator != "until":
            return self.join((node.operator == "and") == sign, debts)
        later = _owing(node, sign, (steps or node.number) - 1)
        return self.join(not sign, [debts[1], self.join(sign, [debts[0], later])])

    def pay(self, debt: _Debt, letter: _Truths) -> _Debt:
        options = (
            self.join(True, [self.step(node, sign, letter, steps) for node, sign, steps in option])
            for option in debt
        )
        return self.join(False, options)

    def join(self, needs_all: bool, debts: Iterable[_Debt]) -> _Debt:
        if needs_all:
            return reduce(self.both, debts, _TRUE)
        return self.weakest(set().union(*debts))

    def both(self, first: _Debt, second: _Debt) -> _Debt:
        self.spend(len(first) * len(second))
        return self.weakest({_strictest(one | other) for one in first for other in second})

    def weakest(self, options: set[frozenset[_Obligation]]) -> _Debt:
        """The alternatives, without those that demand more than another."""
        self.spend(1 + len(options) ** 2)
        return frozenset(
            option
            for option in options
            if not any(
                other is not option and _strictest(option | other) == option for other in options
            )
        )

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > MAX_MONITOR_WORK:
            raise LimitError(
                f"The formula has too much to remember: building its monitor passed the limit of "
                f"{MAX_MONITOR_WORK:,} operations. Nest fewer `next` and `within`, or split it."
            )


def _owing(until: _Node, sign: bool, steps: float) -> _Debt:
    if steps == 0:
        return _FALSE if sign else _TRUE
    return frozenset([frozenset([(until, sign, steps)])])


def _strictest(obligations: frozenset[_Obligation]) -> frozenset[_Obligation]:
    """Of obligations that differ only in their steps, the one that implies the others."""
    kept: dict[tuple[_Node, bool], float] = {}
    for node, sign, steps in obligations:
        kept[node, sign] = (min if sign else max)(steps, kept.get((node, sign), steps))
    return frozenset((node, sign, steps) for (node, sign), steps in kept.items())
