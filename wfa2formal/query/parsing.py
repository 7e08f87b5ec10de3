"""From query text to queries whose labels, tokens and names are resolved."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wfa2formal.alphabet import Alphabet
from wfa2formal.errors import QueryError, UsageError, suggestion
from wfa2formal.files import FilePath, read_text
from wfa2formal.query.formulas import (
    Apply,
    Constant,
    Dominant,
    Formula,
    Reads,
    Score,
    is_condition,
)
from wfa2formal.query.input_parsing import InputReader
from wfa2formal.query.queries import Bound, Queries, Query
from wfa2formal.query.questions import QUESTIONS, Question
from wfa2formal.query.sources import DISTRIBUTIONS, InputSource
from wfa2formal.query.syntax import MAX_DEPTH, OPERATORS, QueryText

MAX_WITHIN = 10_000
MAX_FORMULA_SIZE = 5_000

# Where a name of this kind is used, these words mean something else.
_RESERVED = {
    "set_definition": ("any", "file", "near", *DISTRIBUTIONS, "let", "tokens"),
    "formula_definition": ("true", "false", *OPERATORS),
}

_log = logging.getLogger(__name__)


def parse(queries: FilePath, alphabet: Alphabet, labels: Sequence[str]) -> Queries:
    """Read queries from a string, or from the file at a `Path`.

    >>> queries = parse("rare: probability(eventually bad)", Alphabet(("a",)), ["ok", "bad"])
    >>> [(query.name, query.inputs.text) for query in queries]
    [('rare', 'observed')]
    """
    if isinstance(queries, os.PathLike):
        source = QueryText(read_text(queries, "query file"), Path(queries))
    elif not isinstance(queries, str):
        raise UsageError(f"Queries are a string or a Path, not a {type(queries).__name__}.")
    elif queries.endswith(".wq") and len(queries.split()) == 1:
        raise UsageError(f"A string is read as query text. For the file, pass Path({queries!r}).")
    else:
        source = QueryText(queries)
    return Queries(source.text, _Reader(source, alphabet, labels).queries())


def query_files(path: Path) -> list[Path]:
    """A query file and the files that it names, which no output may replace."""
    if not path.is_file():  # a pipe can be read only once
        return [path]
    source = QueryText(read_text(path, "query file"), path)
    names: list[Any] = [node.children[0] for node in source.tree().find_data("file")]
    return [path, *map(source.file, names)]


def parse_condition(text: str, alphabet: Alphabet, labels: Sequence[str]) -> Formula:
    """Read one condition on a step, such as `score(health) >= 0.8`."""
    source = QueryText(text)
    tree = source.tree("formula")
    condition = _Reader(source, alphabet, labels).formula(tree)
    if not is_condition(condition):
        raise source.error(tree, "This must be a condition on one step, with no temporal operator.")
    return condition


class _Reader:
    """Resolves the statements of one text, in order. Nodes are lark's trees and tokens."""

    def __init__(self, source: QueryText, alphabet: Alphabet, labels: Sequence[str]) -> None:
        self.source, self.inputs = source, InputReader(source, alphabet)
        self.labels = {name: number for number, name in enumerate(labels)}
        self.formulas: dict[str, Formula] = {}

    def queries(self) -> tuple[Query, ...]:
        queries: dict[str, Query] = {}
        statement: Any
        for statement in self.source.tree().children:
            heading, body = statement.children[:2]
            name = heading.rstrip(": \t")
            if name in _RESERVED.get(statement.data, ()):
                raise self.source.error(heading, f"`{name}` is a keyword. Choose another name.")
            if statement.data == "query":
                self.define(queries, heading, name, self.query(name, statement))
            elif statement.data == "set_definition":
                self.define(self.inputs.sets, heading, name, self.inputs.token_set(body))
            else:
                self.define(self.formulas, heading, name, self.formula(body))
        if not queries:
            raise QueryError(
                f"There is no query in {self.source.path or 'the text'}. "
                "A query reads like `reach: probability(eventually LABEL within 5)`."
            )
        return tuple(queries.values())

    def define(self, table: dict[str, Any], node: Any, name: str, value: Any) -> None:
        if name in table:
            raise self.source.error(node, f"The name {name!r} is already taken. Choose another.")
        table[name] = value

    def query(self, name: str, node: Any) -> Query:
        heading, asked, body, given, over, comparison = node.children
        question = QUESTIONS[asked.children[0]]
        formula = self.formula(body)
        if question.counts_steps and not is_condition(formula):
            problem = (
                f"`{question.keyword}` takes a condition on one step, with no temporal operator."
            )
            raise self.source.error(body, problem)
        if given and not question.takes_given:
            raise self.source.error(given, "`given` goes only with `probability`.")
        return Query(
            name=name,
            text=self.source.written(node)[len(heading) :].strip(),
            place=self.source.place(node),
            question=question,
            formula=formula,
            given=given and self.formula(given),
            inputs=self.over(question, over),
            bound=comparison and self.bound(question, comparison),
        )

    def over(self, question: Question, node: Any) -> InputSource:
        if node is None and not question.chooses:
            return self.inputs.distribution("observed")
        if node is not None and node.data == "distribution":
            if question.chooses:
                problem = (
                    f"`{question.keyword}` needs a pattern, such as `any+`, and not a distribution."
                )
                raise self.source.error(node, problem)
            return self.inputs.distribution(node.children[0].value)
        inputs = self.inputs.pattern(node, real=question.chooses)
        if not question.chooses and inputs.pattern.count is None:
            problem = (
                f"`{question.keyword}` needs a finite pattern, and this one has infinitely many "
                "inputs. Replace `*` and `+` by a count such as {1,5}."
            )
            raise self.source.error(node, problem)
        return inputs

    def bound(self, question: Question, node: Any) -> Bound:
        relation, number = node.children
        if question.seeks_witness:
            problem = (
                f"`{question.keyword}` gives a verdict and takes no comparison. "
                "To compare a number, use `max_probability` or `min_probability`."
            )
            raise self.source.error(node, problem)
        threshold = self.source.number(number)
        if threshold > question.most:
            raise self.source.error(number, "A probability lies from 0 to 1: write 5% as 0.05.")
        return Bound(relation.value, threshold)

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
                return Reads(self.inputs.known(self.inputs.token_set(first)))
            case "dominant":
                margin = node.children[1]
                return Dominant(*self.label(first), margin and float(self.source.number(margin)))
            case "score":
                relation, number = node.children[1].children
                return Score(*self.label(first), relation.value, float(self.source.number(number)))
        return Dominant(*self.label(node))

    def label(self, node: Any) -> tuple[int, str]:
        word = node.children[0]
        name = word.value if node.data == "name" else self.source.string(word)
        if name in self.labels:
            return self.labels[name], name
        hint = suggestion(name, [*self.labels, *self.formulas])
        if name in self.inputs.sets:
            hint = f" To test for a token of that set, write token({name})."
        elif not hint:
            shown = ", ".join(map(repr, list(self.labels)[:12]))
            hint = f" The labels are {shown}{' and more' if len(self.labels) > 12 else ''}."
        raise self.source.error(word, f"There is no label {name[:100]!r}.{hint}")
