"""From queries to models, each with one property whose value answers the query.

A formula such as `eventually C` or `finally C`, with C about the output alone, is a label on the
*plain* model of its inputs, which such queries share. Any other formula has its monitor multiplied
in, and becomes the probability of reaching `goal`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.errors import LimitError, QueryError
from wfa2formal.markov.kernels import DRAWN_KERNELS, Kernel, free_kernel
from wfa2formal.markov.layout import ModelLayout
from wfa2formal.markov.model import Model, Property
from wfa2formal.markov.outcomes import (
    Shape,
    endless_states,
    judged_layout,
    plain_label,
    plain_layout,
)
from wfa2formal.markov.product import Extent, Product, WitnessPath
from wfa2formal.query import (
    Apply,
    Dominant,
    Formula,
    InputSource,
    ObservedInputs,
    Pattern,
    PatternInputs,
    Query,
    Reads,
    is_condition,
    looks_back,
    negation,
    tests,
)
from wfa2formal.query.monitor import distinct
from wfa2formal.query.patterns import NOWHERE
from wfa2formal.query.sources import EachRow

MAX_IDLE_LABELS = 256  # with more labels, those that are never dominant are left out
MAX_COMPARISONS = 1 << 31  # to rank every token in every state; more take gigabytes
_KEPT_KERNELS = 4  # each is as large as the automaton
_SAFE_NAME = re.compile("[A-Za-z][A-Za-z0-9_]*")


@dataclass(frozen=True, eq=False)
class Problem:
    """The value of `property` in the initial state of `model` is the query's value."""

    query: Query
    model: Model
    property: Property
    layout: ModelLayout


class _Direct(NamedTuple):
    """A query that the plain model of its inputs can answer."""

    shape: Shape
    condition: Formula
    within: int | None
    never: bool


def compile_queries(
    automaton: Automaton, queries: Iterable[Query], apart: Sequence[int] = ()
) -> Iterator[Problem]:
    """A problem for each query, built one by one. Those that share a model come in a row."""
    compiler = Compiler(automaton, queries, apart=apart)
    return map(compiler.problem, compiler.queries)


def input_layout(
    automaton: Automaton, inputs: Literal["observed", "any"], apart: Sequence[int] = ()
) -> ModelLayout:
    """The states of the chain of observed inputs, or of the MDP of all that are not empty."""
    tokens, free = len(automaton.alphabet), inputs == "any"
    source = (
        PatternInputs("any+", Pattern.at_least(1, tokens))
        if free
        else ObservedInputs(inputs, Pattern.everything(tokens))
    )
    return plain_layout(Compiler(automaton, apart=apart).product(source, (), chosen=free))


def input_model(layout: ModelLayout) -> Model:
    """The model of an `input_layout`, for any question about the dominant labels.

    The label `top_I` marks where the I-th label is dominant. `end` marks a copy of the state in
    which the input ended; the copy keeps its `top_I`. Of very many labels, those that are never
    dominant get none. The reward `steps` counts tokens.
    """
    names, labels = layout.product.kernel.automaton.labels, {"end": _ended(layout)}
    few = len(names) <= MAX_IDLE_LABELS
    for number in range(len(names)) if few else np.unique(layout.product.kernel.nodes.top).tolist():
        if (members := plain_label(layout, Dominant(number, names[number]))).any() or few:
            labels[f"top_{number}"] = members
    return layout.model(labels)


class Compiler:
    """Builds the models for some queries, and keeps what the next query may need again.

    Checkers treat a negated step bound as LTL, slowly and without error bounds. So a property has
    one only if not `portable`, for a caller that subtracts `Property.reaching` from 1 itself.
    Tokens that act alike share a choice, except those to be kept `apart`.
    """

    def __init__(
        self,
        automaton: Automaton,
        queries: Iterable[Query] = (),
        *,
        portable: bool = True,
        apart: Sequence[int] = (),
    ) -> None:
        self.automaton, self._apart = automaton, np.array(apart, np.int64)
        self._direct = {query: _direct(query, portable) for query in queries}
        self._labels = {
            query: f"goal_{query.name if _SAFE_NAME.fullmatch(query.name) else place}"
            for place, query in enumerate(self._direct, 1)
        }
        self._sharing: dict[tuple[InputSource, bool], list[Query]] = {}
        for query in sorted(self._direct, key=lambda query: self._direct[query] is None):
            self._sharing.setdefault((query.inputs, query.question.chooses), []).append(query)
        self._kernels: dict[object, Kernel] = {}
        self._plain: dict[tuple[InputSource, bool], tuple[ModelLayout, Model]] = {}

    @property
    def queries(self) -> list[Query]:
        """The queries in the order that builds least."""
        return [query for group in self._sharing.values() for query in group]

    def problem(self, query: Query) -> Problem:
        direct, question = self._direct[query], query.question
        optimum: Literal["", "max", "min"] = (
            "min" if question.minimises else "max" if question.chooses else ""
        )
        reward = "steps" if question.counts_steps else None
        with query.named_in_errors():
            if direct is None:
                layout, model = self._judged(query)
                asked = Property("goal", optimum, never=question.minimises, reward=reward)
            else:
                layout, model = self._shared(query)
                asked = Property(self._labels[query], optimum, direct.within, direct.never, reward)
        return Problem(query, model, asked, layout)

    def witness(self, query: Query) -> WitnessPath | None:
        """A shortest input with a path that meets the query's goal, if there is one."""
        with query.named_in_errors():
            return self.product(query.inputs, query.goals, chosen=True, extent="witness").witness()

    def product(
        self,
        inputs: InputSource,
        formulas: Sequence[Formula],
        *,
        chosen: bool,
        extent: Extent = "all",
    ) -> Product:
        return Product(*self.kernel(inputs, formulas, chosen=chosen), formulas, extent=extent)

    def kernel(
        self, inputs: InputSource, formulas: Sequence[Formula], *, chosen: bool
    ) -> tuple[Kernel, Pattern]:
        """A kernel whose groups neither the formulas nor the pattern split, and that pattern."""
        tokens = np.arange(len(self.automaton.alphabet))
        pattern = inputs.pattern
        sets = (test.tokens.array for test in tests(*formulas) if isinstance(test, Reads))
        signature, _ = distinct((np.isin(tokens, ids) for ids in sets), len(tokens))
        if looks_back(*formulas):  # each token has a rank of its own
            if len(tokens) * self.automaton.scores.size > MAX_COMPARISONS:
                raise LimitError(
                    f"`foreseen` would rank {len(tokens):,} tokens in each of "
                    f"{self.automaton.states:,} states, which is too many. Use fewer states, or "
                    "take the network's own number from `verify`."
                )
            signature = tokens.copy()
        if chosen:
            signature[self._apart] = len(tokens) + self._apart
        pairs = pattern.group * 2 * len(tokens) + signature
        _, examples, group = np.unique(pairs, return_index=True, return_inverse=True)
        used = pattern.successor.max(axis=0)[pattern.group[examples]] != NOWHERE
        key = (inputs.is_set or inputs, chosen, group.tobytes(), used.tobytes())
        if key in self._kernels:
            kernel = self._kernels.pop(key)
        elif inputs.is_set:
            kernel = free_kernel(self.automaton, group, used, chosen=chosen)
        else:
            kernel = DRAWN_KERNELS[type(inputs)](self.automaton, group)
        self._kernels = dict([*self._kernels.items(), (key, kernel)][-_KEPT_KERNELS:])
        return kernel, pattern

    def _shared(self, query: Query) -> tuple[ModelLayout, Model]:
        key = (query.inputs, query.question.chooses)
        if key not in self._plain:
            self._plain.clear()
            layout = plain_layout(self.product(query.inputs, (), chosen=query.question.chooses))
            labels = {"end": _ended(layout)}
            for other in self._sharing[key]:
                if direct := self._direct[other]:
                    members = plain_label(layout, direct.condition, direct.shape)
                    waits = other.question.counts_steps
                    labels[self._labels[other]] = members | labels["end"] if waits else members
            self._plain[key] = layout, layout.model(labels)
        return self._plain[key]

    def _judged(self, query: Query) -> tuple[ModelLayout, Model]:
        self._plain.clear()
        waits = query.question.counts_steps
        product = self.product(
            query.inputs, query.goals, chosen=query.question.chooses, extent="unsettled"
        )
        may_not_end = query.inputs.may_not_end and not waits
        layout = judged_layout(product, endless=endless_states(product) if may_not_end else ())
        terminals = np.arange(len(layout.terminal_node))
        names = ("goal", "fail", "restart")[: len(terminals)]
        labels = {name: layout.on_terminals(terminals == at) for at, name in enumerate(names)}
        return layout, layout.model({"goal": _ended(layout)} if waits else labels)


def _ended(layout: ModelLayout) -> np.ndarray:
    return layout.on_terminals(np.ones(len(layout.terminal_node), bool))


def _direct(query: Query, portable: bool) -> _Direct | None:
    if isinstance(query.inputs, EachRow):
        with query.named_in_errors():
            raise QueryError(
                "`for row` needs the network and its data, and this has only an automaton. "
                "Ask it with `verify`, or move it to another file."
            )
    reads = any(test.reads_token for test in query.tests)
    if reads or query.given or query.inputs.pattern.empty:
        return None
    if query.question.counts_steps:
        return _Direct("eventually", query.formula, None, False)
    direct = _shape(query.goals[0], query.question.minimises)
    if not query.question.chooses and (direct is None or direct.shape == "not finally"):
        direct = _shape(negation(query.formula), True)
        return direct if direct and direct.within and not portable else None
    return None if direct and direct.never and direct.within and portable else direct


def _shape(formula: Formula, never: bool) -> _Direct | None:
    positive = True
    while isinstance(formula, Apply) and formula.operator == "not":
        formula, positive = formula.operands[0], not positive
    if not isinstance(formula, Apply) or not is_condition(condition := formula.operands[0]):
        return None
    match formula.operator, positive:
        case "eventually", True:
            return _Direct("eventually", condition, formula.within, never)
        case "always", False:
            return _Direct("eventually", negation(condition), formula.within, never)
        case "finally", _:
            return _Direct("finally" if positive else "not finally", condition, None, never)
    return None
