"""From query text to queries whose labels, tokens and names are resolved."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wfa2formal.alphabet import Alphabet
from wfa2formal.alphabet.features import Box
from wfa2formal.errors import QueryError, UsageError
from wfa2formal.files import FilePath, read_text
from wfa2formal.query.formula_parsing import FormulaReader, Subject
from wfa2formal.query.formulas import (
    Formula,
    is_about_one_step,
    is_condition,
    looks_back,
    needs_row,
)
from wfa2formal.query.input_parsing import InputReader
from wfa2formal.query.loops import LOOP_QUESTIONS, EnvironmentNames, ExpectedReward, LoopRuns
from wfa2formal.query.patterns import Pattern
from wfa2formal.query.queries import Bound, Queries, Query
from wfa2formal.query.questions import QUESTIONS, Question
from wfa2formal.query.set_parsing import SetReader
from wfa2formal.query.sources import DISTRIBUTIONS, InputSource, Predictor
from wfa2formal.query.syntax import OPERATORS, QueryText

# Where a name of this kind is used, these words mean something else.
_RESERVED = {
    "set_definition": ("any", "file", "near", *DISTRIBUTIONS, "let", "tokens"),
    "formula_definition": ("true", "false", *OPERATORS),
}


def parse(
    queries: FilePath,
    alphabet: Alphabet,
    labels: Sequence[str],
    *,
    of: Predictor | None = None,
    paired: bool = False,
    limits: Box | None = None,
    span: Box | None = None,
    environment: EnvironmentNames | None = None,
) -> Queries:
    """Read queries from a string, or from the file at a `Path`.

    They are asked `of` a network or its automaton. If it is `paired`, `labels` are one side's.
    Real vectors have the card's `limits`, and `any` stands for those in `span`.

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
    subject = Subject(
        predicts_tokens=of is not None and of.task == "language-model",
        answers_empty=of is None or of.answers_empty,
        paired=paired,
        limits=limits,
        span=span,
        environment=environment,
    )
    return Queries(source.text, _Reader(source, alphabet, labels, subject).queries())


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
    condition = _Reader(source, alphabet, labels, Subject(predicts_tokens=True)).formula(tree)
    if not is_condition(condition) or looks_back(condition) or needs_row(condition):
        raise source.error(tree, "This must be a condition on one step's own token and output.")
    return condition


class _Reader:
    """Resolves the statements of one text, in order. Nodes are lark's trees and tokens."""

    def __init__(
        self, source: QueryText, alphabet: Alphabet, labels: Sequence[str], subject: Subject
    ) -> None:
        self.source, self.sets = source, SetReader(source, alphabet, subject.span)
        self.inputs = InputReader(self.sets, subject.limits)
        reader = FormulaReader(self.inputs, labels, subject)
        self.formula, self.formulas = reader.formula, reader.formulas
        self.of_environment, self.runs = reader.of_environment, None
        if subject.environment:
            self.runs = LoopRuns("runs", Pattern.everything(len(alphabet)))

    def queries(self) -> tuple[Query, ...]:
        queries: dict[str, Query] = {}
        statement: Any
        for statement in self.source.tree().children:
            heading, *body = statement.children
            name = heading.rstrip(": \t")
            if name in _RESERVED.get(statement.data, ()):
                raise self.source.error(heading, f"`{name}` is a keyword. Choose another name.")
            if statement.data == "query":
                self.define(queries, heading, name, self.query(name, statement))
            elif statement.data == "set_definition":
                self.define(self.sets.sets, heading, name, self.sets.token_set(body[0]))
            elif statement.data == "group_definition":
                self.define(self.sets.groups, heading, name, self.sets.word_groups(heading, body))
            else:
                self.define(self.formulas, heading, name, self.formula(body[0]))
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
        heading, asked, body, given, over, rows, comparison = node.children
        question = self.question(asked)
        if self.runs and (over or rows):
            problem = (
                "In a closed loop the environment gives the inputs. Drop `over` and `for row`."
            )
            raise self.source.error(over or rows, problem)
        formula = self.formula(body)
        if question.counts_steps and not is_about_one_step(formula):
            problem = (
                f"`{question.keyword}` takes a condition on one step, with no temporal operator."
            )
            raise self.source.error(body, problem)
        if given and not question.takes_given:
            raise self.source.error(given, "`given` goes only with `probability`.")
        if rows and (not question.seeks_witness or (over and over.data == "distribution")):
            raise self.source.error(
                rows, "`for row` goes with `certain` or `possible`, over a pattern."
            )
        condition = given and self.formula(given)
        if not rows and needs_row(formula, condition or formula):
            problem = "`unchanged` compares with a row. End the query with `for row in sample`."
            raise self.source.error(body, problem)
        return Query(
            name=name,
            text=self.source.written(node)[len(heading) :].strip(),
            place=self.source.place(node),
            question=question,
            formula=formula,
            given=condition,
            inputs=self.inputs.rows(over, rows) if rows else self.over(question, over),
            bound=comparison and self.bound(question, comparison, bool(rows)),
        )

    def question(self, node: Any) -> Question:
        word = node.children[0]
        if node.data == "reward":
            return ExpectedReward(self.of_environment(word, "reward"))
        if self.runs and word not in LOOP_QUESTIONS:
            problem = "In a closed loop the policy makes every choice. Ask `probability`."
            raise self.source.error(word, problem)
        return (LOOP_QUESTIONS if self.runs else QUESTIONS)[word]

    def over(self, question: Question, node: Any) -> InputSource:
        if self.runs:
            return self.runs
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

    def bound(self, question: Question, node: Any, each_row: bool) -> Bound:
        relation, number = node.children
        if question.seeks_witness and not each_row:
            problem = (
                f"`{question.keyword}` gives a verdict and takes no comparison. "
                "To compare a number, use `max_probability` or `min_probability`."
            )
            raise self.source.error(node, problem)
        threshold = self.source.number(number)
        if threshold > question.most:
            raise self.source.error(number, "A probability lies from 0 to 1: write 5% as 0.05.")
        return Bound(relation.value, threshold)
