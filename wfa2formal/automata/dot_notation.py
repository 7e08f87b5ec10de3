"""Which kind of machine a DOT graph shows, in the notations of AALpy and LearnLib."""

import html
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from wfa2formal.automata.machines import CHAIN_TOKEN, Machine, MachineKind, Transition
from wfa2formal.errors import AutomatonError

_START = re.compile(r"__start\d*")
_WEIGHTED = re.compile(r"(?:(.+?)\s*:)?\s*(\d*\.?\d+(?:e-?\d+)?)", re.DOTALL)
_STACK = re.compile(r"\S+\s*/\s*((push|pop)\(.*\)|\('.*',\s*'.*'\))")  # as AALpy writes it
_TEXTBOOK_STACK = re.compile(r"[^\s(),]+\s*,\s*\S+\s*(->|→|/|;)\s*\S*")  # as in "a, Z -> AZ"
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)


@dataclass(frozen=True)
class _DrawnState:
    name: str
    text: str
    accepts: bool
    record: bool

    @property
    def parts(self) -> list[str]:
        """A name, and an output if the text is "name|output" or "name / output"."""
        text = (
            self.text[1:-1] if self.text.startswith("{") and self.text.endswith("}") else self.text
        )
        return [part.strip() for part in re.split(r"\|| / ", text, maxsplit=1)]

    @property
    def named(self) -> bool:
        """Whether the text begins with the state's name; LearnLib shows s3 as 3."""
        return self.parts[0].lstrip("sq") == self.name.lstrip("sq")

    @property
    def shows_output(self) -> bool:
        return len(self.parts) == 2 and (self.record or self.named)


def drawn_machine(graph: Any) -> Machine:
    """The machine in a pygraphviz graph."""
    states = [_state(node) for node in graph.nodes() if not _START.fullmatch(node)]
    edges = [Transition(str(it[0]), it.attr["label"] or "", str(it[1])) for it in graph.edges()]
    starts = {it.target for it in edges if _START.fullmatch(str(it.source))}
    if len(starts) != 1 or not graph.directed:
        raise AutomatonError(
            "It needs one edge from __start0 to the initial state, as AALpy and LearnLib write. "
            "A drawing from `wfa2formal export` cannot be read back; use its .wfa file."
        )
    edges = [it for it in edges if not _START.fullmatch(str(it.source))]
    if bare := next((it for it in edges if not it.token), None):
        raise AutomatonError(
            f"The edge {bare.source!r} -> {bare.target!r} needs its input as a label."
        )
    names: dict[Hashable, str] = {state.name: state.name for state in states}
    kind, outputs, transitions = _reading(states, edges)
    return Machine(kind, names, outputs, transitions, starts.pop())


def _state(node: Any) -> _DrawnState:
    shape = node.attr["shape"] or ""
    return _DrawnState(
        name=str(node),
        text=(node.attr["label"] or "\\N").replace("\\N", node),
        accepts=shape.startswith("double") or node.attr.get("peripheries") == "2",
        record=shape.endswith("record"),
    )


def _reading(
    states: list[_DrawnState], edges: list[Transition]
) -> tuple[MachineKind, list[Any], list[Transition]]:
    """The kind of machine, its states' outputs and its transitions. Surer signs come first."""
    texts, accepts = [str(it.token) for it in edges], any(it.accepts for it in states)
    _refuse_pushdown(texts, accepts)
    if any(state.shows_output for state in states):
        return "moore", list(map(_output, states)), _apart(edges)
    if accepts:
        _refuse_outputs(states, edges)
        return "dfa", [state.accepts for state in states], _apart(edges)
    if weighted := _weighted(edges):
        if all("/" in str(it.token) for it in weighted) and _only_names(states):
            return "mealy", [], list(_with_outputs(weighted))
        return "moore", [state.text for state in states], weighted
    if any("|" in state.text for state in states):
        return "moore", list(map(_output, states)), _apart(edges)
    if not _only_names(states) and not all("/" in text for text in texts):
        return "moore", [state.text for state in states], _apart(edges)
    if any("/" in text for text in texts):
        return "mealy", [], list(_with_outputs(edges))
    if not all(state.named for state in states):
        raise AutomatonError(
            "No state is a `doublecircle`, and the states' labels could be names or outputs. For "
            'a Moore machine, label them as in "s0|output".'
        )
    return "dfa", [False] * len(states), _apart(edges)


def _only_names(states: list[_DrawnState]) -> bool:
    """Names do not repeat, as outputs may."""
    return len({state.text for state in states}) == len(states)


def _output(state: _DrawnState) -> str:
    if len(state.parts) < 2:
        raise AutomatonError(f'State {state.name!r} has no output. Label it as in "s0|output".')
    return state.parts[1]


def _refuse_pushdown(texts: list[str], accepts: bool) -> None:
    stack = [
        it for it in texts if _STACK.fullmatch(it) or (accepts and _TEXTBOOK_STACK.fullmatch(it))
    ]
    # A Mealy machine may have an output such as "push(1)", among others.
    mealy = not accepts and len(stack) < len(texts) and all("/" in text for text in texts)
    if stack and not mealy:
        raise AutomatonError(
            f"The edge {stack[0]!r} uses a stack, so this is a pushdown automaton, which no finite "
            "one can match. Unfold it to a fixed depth, and save that as a DFA."
        )


def _refuse_outputs(states: list[_DrawnState], edges: list[Transition]) -> None:
    """A double circle may only decorate a machine whose outputs a DFA would lose."""
    inputs = [(it.source, str(it.token).partition("/")[0].strip()) for it in edges]
    on_edges = all(re.search(r"[^/]/.", str(it.token)) for it in edges)
    if edges and on_edges and len(set(inputs)) == len(inputs):
        place = 'its edges read as "input/output"'
    elif _weighted(edges) and len({it[:2] for it in _weighted(edges)}) < len(edges):
        place = "its edges have probabilities"
    elif all(len(it.parts) == 2 for it in states) or 1 < len({it.text for it in states}) < len(
        states
    ):
        place = "its states' labels look like outputs"
    else:
        return
    raise AutomatonError(
        f"It has a `doublecircle` state, as a DFA does, but {place}. For a Mealy, Moore or "
        "stochastic machine, remove that shape. For a DFA, use `from_aalpy` or `from_arrays`."
    )


def _weighted(edges: list[Transition]) -> list[Transition]:
    """The edges with their probabilities, if all read "0.5" or all read "input:0.5"."""
    matches = [match for it in edges if (match := _WEIGHTED.fullmatch(str(it.token)))]
    if len(matches) < len(edges) or len({match[1] is None for match in matches}) != 1:
        return []
    # Whole numbers are inputs or outputs, unless each is a plain input's probability of 1.
    certain = all(match[1] and "/" not in match[1] and match[2] == "1" for match in matches)
    if any(float(it[2]) > 1 for it in matches) or (
        all(it[2].isdecimal() for it in matches) and not certain
    ):
        return []
    return [
        edge._replace(token=match[1] or CHAIN_TOKEN, probability=float(match[2]))
        for edge, match in zip(edges, matches, strict=True)
    ]


def _with_outputs(edges: list[Transition]) -> Iterator[Transition]:
    slash = " / " if all(" / " in str(it.token) for it in edges) else "/"
    for edge in edges:
        text = str(edge.token)
        if len(parts := _BREAK.split(text, maxsplit=1)) == 2:  # <one | another<br />output>
            pairs = [list(map(html.unescape, (it, parts[1]))) for it in parts[0].split(" | ")]
        else:
            pairs = [line.split(slash, 1) for line in re.split(r"\\n|\n", text) if line.strip()]
        for pair in pairs:
            if len(pair) < 2 or not pair[0].strip():
                raise AutomatonError(
                    f'The edge {text!r} from {edge.source!r} is not of the form "input/output", '
                    "as in a Mealy machine. A DFA needs a `doublecircle` state."
                )
            yield edge._replace(token=pair[0].strip(), output=pair[1].strip())


def _apart(edges: list[Transition]) -> list[Transition]:
    """An edge "a, b" stands for two, if a and b are inputs of their own elsewhere."""
    tokens, found = {it.token for it in edges}, []
    for edge in edges:
        parts = [part.strip() for part in str(edge.token).split(",")]
        found += [edge._replace(token=it) for it in parts] if tokens >= {*parts} else [edge]
    return found
