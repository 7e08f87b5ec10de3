"""From syntax trees to formulas."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wfa2formal.alphabet.features import Box
from wfa2formal.errors import suggestion
from wfa2formal.query.atoms import (
    NO_LABEL,
    Agree,
    Dominant,
    Foreseen,
    OfOne,
    Rank,
    Reads,
    Score,
    Test,
    Unchanged,
    Versus,
)
from wfa2formal.query.formulas import Apply, Constant, EndsWith, Formula, with_tests
from wfa2formal.query.input_parsing import InputReader
from wfa2formal.query.loops import Env, EnvironmentNames, Takes
from wfa2formal.query.patterns import Pattern
from wfa2formal.query.syntax import MAX_DEPTH

MAX_WITHIN = 10_000
MAX_FORMULA_SIZE = 5_000
MAX_RANK = 10**9

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What some conditions need to know of the network, beyond its tokens and labels."""

    predicts_tokens: bool = False
    answers_empty: bool = True
    paired: bool = False  # a second network stands beside it
    limits: Box | None = None  # that its card gives real vectors
    span: Box | None = None  # the same, filled in from the sample
    environment: EnvironmentNames | None = None  # in which it acts


class FormulaReader:
    """Resolves the formulas of one text. Nodes are lark's trees and tokens."""

    def __init__(self, inputs: InputReader, labels: Sequence[str], subject: Subject) -> None:
        self.inputs, self.sets, self.source, self.subject = (
            inputs,
            inputs.sets,
            inputs.source,
            subject,
        )
        self.labels = {name: number for number, name in enumerate(labels)}
        self.formulas: dict[str, Formula] = {}
        self.sets.formula = self.formula

    def formula(self, node: Any, depth: int = 0) -> Formula:
        depth = self.source.deeper(node, depth)
        joints = [joint.children[0] for joint in node.children[1::2]]
        for joint in joints:
            if joint != joints[0]:
                problem = f"Put parentheses between `{joints[0]}` and `{joint}`, to show the order."
                raise self.source.error(joint, problem)
        operator = joints[0].value if joints else ""
        operands, bounds = [], []
        for place, child in enumerate(node.children[::2]):
            operand, spare = self.operand(child, depth)
            bounds.append(self.within(spare) if place and operator == "until" else None)
            if spare:
                problem = (
                    "This `within` has no `eventually`, `always` or `until` to attach to. "
                    "Write it as in `eventually (a and b) within 3`."
                )
                raise self.source.error(spare[0], problem)
            operands.append(operand)
        if operator in ("and", "or"):
            return self.apply(node, operator, tuple(operands))
        formula = operands.pop()
        while operands:  # `implies` and `until` group to the right
            formula = self.apply(node, operator, (operands.pop(), formula), bounds.pop())
        return formula

    def operand(self, node: Any, depth: int) -> tuple[Formula, list[Any]]:
        """An operand, and the `within` nodes that none of its prefix operators takes."""
        prefixes = [child.children[0].value for child in node.children if child.data == "prefix"]
        atom, *spare = node.children[len(prefixes) :]
        formula = self.atom(atom, depth)
        for operator in reversed(prefixes):
            within = self.within(spare) if operator in ("eventually", "always") else None
            formula = self.apply(node, operator, (formula,), within)
        return formula, spare

    def within(self, spare: list[Any]) -> int | None:
        if not spare:
            return None
        return self.source.whole(spare.pop(0).children[1], "The number of steps", 1, MAX_WITHIN)

    def apply(
        self, node: Any, operator: str, operands: tuple[Formula, ...], within: int | None = None
    ) -> Apply:
        formula = Apply(operator, operands, within)
        self.source.limit(node, "The depth of nesting", formula.depth, MAX_DEPTH)
        self.source.limit(
            node, "The formula's size, names written out,", formula.size, MAX_FORMULA_SIZE
        )
        return formula

    def atom(self, node: Any, depth: int) -> Formula:
        first = node.children[0]
        match node.data:
            case "formula":
                return self.formula(node, depth)
            case "constant":
                if first in self.labels:
                    message = '%s: `%s` is the constant. For the label, write label("%s").'
                    _log.warning(message, self.source.place(first), first, first)
                return Constant(first == "true")
            case "name" if first in self.formulas:
                return self.formulas[first]
            case "token":
                return Reads(self.sets.known(self.sets.coded(first, self.sets.token_set(first))))
            case "ends_with":
                return EndsWith.of(
                    self.inputs.ending(first), " ".join(self.source.written(first).split())
                )
            case "feature":
                return self.sets.vectors.feature(node)
            case "foreseen":
                return self.foreseen(node)
            case "name" if first == "agree" and first not in self.labels:
                self.require_pair(node, "agree")
                return Agree()
            case "env":
                return Env(self.of_environment(first, "label"))
            case "other":
                return self.other(node, depth)
        return self.of_first(self.output_test(node))

    def output_test(self, node: Any) -> Test:
        first = node.children[0]
        match node.data:
            case "name" if first == "unchanged" and first not in self.labels:
                return Unchanged()
            case "dominant":
                margin = node.children[1]
                return Dominant(*self.label(first), margin and float(self.source.number(margin)))
            case "score":
                relation, number = node.children[1].children
                return Score(*self.label(first), relation.value, float(self.source.number(number)))
            case "versus":
                return Versus(
                    *self.label(first), node.children[1].value, *self.label(node.children[2])
                )
            case "rank":
                relation, number = node.children[1].children
                place = self.source.whole(number, "A rank", 1, MAX_RANK)
                return Rank(*self.label(first), relation.value, place)
        return (Takes if self.subject.environment else Dominant)(*self.label(node))

    def of_environment(self, word: Any, kind: str) -> str:
        """The name of a label or of a reward, as `kind` says."""
        if (names := self.subject.environment) is None:
            problem = f"An environment's {kind} can be used only with the command `closed-loop`."
            raise self.source.error(word, problem)
        name, known = self.source.string(word), names.labels if kind == "label" else names.rewards
        if name not in known:
            hint = suggestion(name, known) or f" It has {', '.join(map(repr, known)) or 'none'}."
            raise self.source.error(word, f"The environment has no {kind} {name[:100]!r}.{hint}")
        return name

    def foreseen(self, node: Any) -> Formula:
        if not self.subject.predicts_tokens:
            raise self.source.error(
                node, "`foreseen` needs a language model, whose labels are tokens."
            )
        tokens, top = (
            self.sets.alphabet.tokens,
            self.source.whole(node.children[0], "`top`", 1, MAX_RANK),
        )
        test = self.of_first(Foreseen(top, tuple(self.labels.get(it, NO_LABEL) for it in tokens)))
        if self.subject.answers_empty:
            return test
        # Such a model predicts nothing for the first token.
        return Apply("and", (test, EndsWith.of(Pattern.at_least(2, len(tokens)), "any{2}")))

    def of_first(self, test: Test) -> Test:
        return OfOne(test, 0) if self.subject.paired else test

    def other(self, node: Any, depth: int) -> Formula:
        self.require_pair(node, "other")

        def swapped(test: Test) -> Test:
            return OfOne(test.test, 1 - test.side) if isinstance(test, OfOne) else test

        return with_tests(self.formula(node.children[0], depth), swapped)

    def require_pair(self, node: Any, word: str) -> None:
        if not self.subject.paired:
            problem = f"`{word}` needs a second network. Give one to `verify` with --against."
            raise self.source.error(node, problem)

    def label(self, node: Any) -> tuple[int, str]:
        word = node.children[0]
        name = word.value if node.data == "name" else self.source.string(word)
        if name in self.labels:
            return self.labels[name], name
        hint = suggestion(name, [*self.labels, *self.formulas])
        if name in self.sets.sets:
            hint = f" To test for a token of that set, write token({name})."
        elif not hint:
            shown = ", ".join(map(repr, list(self.labels)[:12]))
            hint = f" The labels are {shown}{' and more' if len(self.labels) > 12 else ''}."
        raise self.source.error(word, f"There is no label {name[:100]!r}.{hint}")
