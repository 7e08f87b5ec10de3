"""The models to export, each with its properties and the words that explain it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np

from wfa2formal import __version__
from wfa2formal.automata import HELD_OUT, KINDS, Automaton
from wfa2formal.exports.actions import action_names
from wfa2formal.exports.claims import Exported
from wfa2formal.exports.names import identifiers, quoted
from wfa2formal.markov import (
    NONE,
    Model,
    Problem,
    Property,
    compile_queries,
    input_layout,
    input_model,
)
from wfa2formal.markov.conditioning import conditioned
from wfa2formal.markov.graph import can_reach
from wfa2formal.markov.layout import ModelLayout
from wfa2formal.query import Query, describe

_END = "the input has ended"
_REWEIGHTED = (
    " The condition after `given` is rare, so the steps are reweighted to favour it. That leaves"
    " the value as it was."
)


class NamedProperty(NamedTuple):
    """A property, with what a reader should know of it."""

    name: str  # an identifier
    property: Property
    about: tuple[str, ...]
    query: Query | None = None  # None for an example
    caveat: str = ""


@dataclass(frozen=True, eq=False)
class Document:
    """What a format writes to one file. Every name in it is safe in PRISM and Storm."""

    name: str
    model: Model
    layout: ModelLayout
    summary: str
    meanings: dict[str, str]  # of the model's labels
    questions: tuple[NamedProperty, ...]
    named: list[int]  # the tokens that have an action of their own
    commands: tuple[str, ...] = ()

    @property
    def automaton(self) -> Automaton:
        return self.layout.product.kernel.automaton

    @property
    def heading(self) -> list[str]:
        """Paragraphs for the top of a file: what it is, and how to check it."""
        about = [self.summary, "", *origin(self.automaton)]
        if not self.commands:
            return about
        return [*about, "", "Check it with:", *(f"  {command}" for command in self.commands)]

    @property
    def rewards(self) -> dict[str, np.ndarray]:
        """The model's rewards, unless its queries have no use for them."""
        wanted = any(one.query is None or one.property.reward for one in self.questions)
        return self.model.rewards if wanted else {}

    @cached_property
    def actions(self) -> tuple[list[str], np.ndarray]:
        """An MDP's action names, and each choice's number among them."""
        tokens = self.model.choice_token
        read, actions = np.unique(tokens[tokens >= 0]), action_names(self.automaton, self.named)
        names, number = np.unique([actions[it] for it in read], return_inverse=True)
        numbers = (tokens == NONE).astype(np.int64)
        numbers[tokens >= 0] = 2 + number[np.searchsorted(read, tokens[tokens >= 0])]
        return ["stop", "rest", *names.tolist()], numbers


def label_names(automaton: Automaton) -> list[str]:
    return identifiers("top_", automaton.labels)


def origin(automaton: Automaton) -> list[str]:
    """Where a file comes from, and how far to trust it."""
    kind, fidelity = KINDS[automaton.kind], automaton.provenance.fidelity.get(HELD_OUT)
    trust = "Its fidelity to a network was not measured."
    if fidelity is not None:
        trust = (
            f"It matched its network on {fidelity.consistency_rate:.1%} of held-out predictions."
        )
    made = f"Made by wfa2formal {__version__} from a {kind} of {automaton.states:,} states."
    return [f"{made} {trust}", *automaton.provenance.warnings]


def query_documents(
    automaton: Automaton, queries: Sequence[Exported], named: list[int]
) -> Iterator[Document]:
    """A document for each model that the queries need, named after the first that uses it."""
    caveats = {one.query: one.caveat for one in queries}
    names = dict(zip(caveats, identifiers("q_", [one.name for one in caveats]), strict=True))
    for model, group in groupby(compile_queries(automaton, caveats, named), lambda one: one.model):
        problems = list(group)
        first = problems[0]
        meanings = {"end": _END}
        for problem in problems:
            meanings |= _meanings(problem)
        summary = _summary(model, first.query.inputs.description)
        if "goal" in model.labels:
            summary += f" The states also track the formula of the query {first.query.name}."
        written = model if first.query.given is None else conditioned(model)
        if written is not model:
            summary += _REWEIGHTED
        questions = tuple(_question(names[it.query], it, caveats[it.query]) for it in problems)
        name = names[first.query].removeprefix("q_")
        yield Document(name, written, first.layout, summary, meanings, questions, named)


def open_documents(automaton: Automaton, named: list[int]) -> Iterator[Document]:
    """The chain of observed inputs, if there was a sample, and the MDP of all inputs."""
    if automaton.observed is not None:
        yield _open_document(automaton, "observed", "inputs like the sample's", named)
    yield _open_document(automaton, "any", "all inputs of one token or more", named)


def _summary(model: Model, inputs: str) -> str:
    if model.kind == "dtmc":
        return f"A Markov chain of {inputs}. Each step reads a random token or ends the input."
    return f"An MDP of {inputs}. Each choice reads a token or, with `stop`, ends the input."


def _meanings(problem: Problem) -> dict[str, str]:
    query = problem.query
    if query.question.counts_steps:
        return {problem.property.target: f"the condition of {query.name} holds, or {_END}"}
    met, failed = ("false", "true") if problem.property.never else ("true", "false")
    when = "" if problem.property.within is None else f" by step {problem.property.within}"
    return {
        problem.property.target: f"coming here{when} makes the formula of {query.name} {met}",
        "fail": f"coming here makes it {failed}",
        "restart": "the condition after `given` has failed, so a new input is drawn",
    }


def _question(name: str, problem: Problem, caveat: str) -> NamedProperty:
    query, caveat = problem.query, caveat or _caveat(problem)
    about = [f"{query.name}: {' '.join(query.text.split())}", describe(query)]
    if query.question.seeks_witness:
        about.append(f"Yes, if the value is {'1' if query.question.minimises else 'above 0'}.")
    return NamedProperty(name, problem.property, (*about, *filter(None, [caveat])), query, caveat)


def _caveat(problem: Problem) -> str:
    query, model, target = problem.query, problem.model, problem.property.target
    if query.inputs.pattern.empty:
        return "The pattern has no input, so the property's value means nothing."
    if query.given and not can_reach(model, model.labels["goal"] | model.labels["fail"]):
        return "The condition after `given` has probability 0, so the value 0 means nothing."
    # For `possible` and `certain`, an empty target is simply the verdict.
    if not model.labels[target].any() and not query.question.seeks_witness:
        return f'No state has the label "{target}": the automaton never gets there on these inputs.'
    return ""


def _open_document(
    automaton: Automaton, name: Literal["observed", "any"], inputs: str, named: list[int]
) -> Document:
    layout, names = input_layout(automaton, name, named), label_names(automaton)
    model = input_model(layout)
    labels, meanings = {"end": model.labels["end"]}, {"end": f"{_END}; the last top label stays on"}
    sizes = np.zeros(len(names), np.int64)
    for number, (safe, label) in enumerate(zip(names, automaton.labels, strict=True)):
        if (members := model.labels.get(f"top_{number}")) is not None:
            labels[safe], sizes[number] = members, members.sum()
            meanings[safe] = f"{quoted(label)} is {'' if members.any() else 'never '}dominant"
    shown = int(sizes.argmax())
    examples = _examples(names[shown], quoted(automaton.labels[shown]), chosen=name == "any")
    model = replace(model, labels=labels)
    return Document(name, model, layout, _summary(model, inputs), meanings, examples, named)


def _examples(label: str, said: str, *, chosen: bool) -> tuple[NamedProperty, ...]:
    reach = Property(label, "max" if chosen else "")
    chance = "The highest probability" if chosen else "The probability"
    examples = {
        "ever": (reach, f"{chance} that {said} is dominant at some step."),
        "soon": (replace(reach, within=5), "The same, within five tokens."),
        "last": (replace(reach, together="end"), f"{chance} that the input ends with {said}."),
    }
    if not chosen:
        examples["tokens"] = Property("end", reward="steps"), "The mean length of an input."
    return tuple(NamedProperty(name, asked, (about,)) for name, (asked, about) in examples.items())
