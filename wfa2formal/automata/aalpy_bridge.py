"""Automata from and to AALpy: its objects, and the DOT files that it saves."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from wfa2formal.automata.automaton import Automaton
from wfa2formal.automata.building import from_arrays
from wfa2formal.errors import AutomatonError, FileError, LimitError, UsageError
from wfa2formal.files import FilePath, read_text, reading

DFA_LABELS = ("reject", "accept")
MAX_DOT_BYTES = 64 << 20  # Graphviz holds many times the text in memory
MAX_TABLE_CELLS = 20_000_000  # states x tokens, or transitions, held as Python objects

_START = "__start0"
_SINK = "(sink)"
_OUTPUT_OR_WEIGHT = re.compile(r"[/:]|^\d*\.\d+$")
_ONLY = "Only DFAs and Moore machines can be read"


def from_aalpy(machine: Any) -> Automaton:
    """A Moore machine from AALpy's `Dfa` or `MooreMachine`. Inputs and outputs become text.

    A DFA has the labels `reject` and `accept`, and rejects once a transition is missing.
    """
    aalpy = _aalpy()
    if not isinstance(machine, aalpy.Dfa | aalpy.MooreMachine):
        raise UsageError(f"{_ONLY} from AALpy, and this is a {type(machine).__name__}.")
    accepts = isinstance(machine, aalpy.Dfa)
    return _machine(
        {state: str(state.state_id) for state in machine.states},
        [bool(state.is_accepting) if accepts else state.output for state in machine.states],
        [state.transitions for state in machine.states],
        machine.initial_state,
        accepts=accepts,
    )


def to_aalpy(automaton: Automaton) -> Any:
    """AALpy's `MooreMachine` or, for a weighted automaton, its `Mdp`. Outputs are top labels.

    >>> parity = from_arrays([[0, 1], [1, 0]], [0, 1], tokens="ab", labels=["even", "odd"])
    >>> from_aalpy(to_aalpy(parity))
    <Automaton: moore, 2 states, 2 tokens, 2 labels>
    """
    aalpy, moore = _aalpy(), automaton.kind == "moore"
    rows, tokens = automaton.rows, automaton.alphabet.tokens
    size = int(np.diff(rows.indptr)[automaton.row_of].sum(0) @ np.bincount(automaton.token_class))
    if size > MAX_TABLE_CELLS:
        raise LimitError(
            f"In AALpy this automaton would have {size:,} transitions, and the limit is "
            f"{MAX_TABLE_CELLS:,}. Extract one with fewer states."
        )
    make = aalpy.MooreState if moore else aalpy.MdpState
    states = [make(f"q{n}", automaton.labels[top]) for n, top in enumerate(automaton.top.tolist())]
    branches = list(zip(map(states.__getitem__, rows.indices), rows.data.tolist(), strict=True))
    offsets = rows.indptr.tolist()
    for state, row_of in zip(states, automaton.row_of, strict=True):
        for token, row in zip(tokens, row_of[automaton.token_class].tolist(), strict=True):
            onward = branches[offsets[row] : offsets[row + 1]]
            state.transitions[token] = onward[0][0] if moore else onward
    return (aalpy.MooreMachine if moore else aalpy.Mdp)(states[automaton.start], states)


def read_aalpy_dot(path: FilePath) -> Automaton:
    """A DFA or Moore machine from a DOT file that AALpy saved. AALpy need not be installed."""
    import pygraphviz

    with reading(path, "automaton"):
        if Path(path).stat().st_size > MAX_DOT_BYTES:
            raise LimitError(
                f"{path} is past the limit of {MAX_DOT_BYTES >> 20} MiB for a DOT file. "
                "Build the automaton with `from_arrays`."
            )
    try:
        graph = pygraphviz.AGraph(string=read_text(path, "automaton"))
    except ValueError as error:
        raise FileError(
            f"{path} is not valid DOT. Save it again with AALpy's `save_automaton_to_file`."
        ) from error
    try:
        return _from_graph(graph)
    except AutomatonError as error:
        raise FileError(f"{path}: {error}") from error
    finally:
        graph.close()


def _aalpy() -> ModuleType:
    try:
        import aalpy.automata
    except ImportError as error:
        raise UsageError("This needs AALpy: pip install 'wfa2formal[aalpy]'.") from error
    return aalpy.automata


def _from_graph(graph: Any) -> Automaton:
    starts = graph.successors(_START) if graph.directed and _START in graph else []
    if len(starts) != 1:
        raise AutomatonError(
            f"It needs one edge from {_START} to the initial state, as AALpy writes. "
            "A drawing from `wfa2formal export` cannot be read back; use its .wfa file."
        )
    nodes = [node for node in graph.nodes() if node != _START]
    steps: dict[str, dict[Hashable, Hashable]] = {str(node): {} for node in nodes}
    for edge in graph.edges():
        (source, target), token = map(str, edge), edge.attr["label"]
        if source == _START:
            continue
        if not token:
            raise AutomatonError(f"The edge {source!r} -> {target!r} needs its input as a label.")
        if steps[source].setdefault(token, target) != target:
            raise AutomatonError(f"State {source!r} has two edges for {token!r}. {_ONLY}.")
    texts = [(node.attr["label"] or "\\N").replace("\\N", node) for node in nodes]
    outputs: list[Any] = [node.attr["shape"] == "doublecircle" for node in nodes]
    moore = not any(outputs) and any("|" in text for text in texts)
    if moore:
        outputs = list(map(_moore_output, steps, texts))
    elif not any(outputs):
        tokens = (str(token) for row in steps.values() for token in row)
        if texts != list(steps) or all(map(_OUTPUT_OR_WEIGHT.search, tokens)):
            raise AutomatonError(
                'It has neither a `doublecircle` state nor labels such as "s0|output", so it '
                f"looks like a Mealy machine or a stochastic model. {_ONLY}."
            )
    names: dict[Hashable, str] = {name: name for name in steps}
    return _machine(names, outputs, list(steps.values()), str(starts[0]), accepts=not moore)


def _moore_output(state: str, text: str) -> str:
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1]
    if "|" not in text:
        raise AutomatonError(f'State {state!r} has no output. Label it as in "s0|output".')
    return text.partition("|")[2].strip()


def _machine(
    names: dict[Hashable, str],
    outputs: list[Any],
    steps: Sequence[Mapping[Hashable, Hashable]],
    start: Hashable,
    *,
    accepts: bool,
) -> Automaton:
    """From each state's name, output and next state by input."""
    number = {state: place for place, state in enumerate(names)}
    inputs = sorted({token for row in steps for token in row}, key=str)
    if not inputs or not {start, *(to for row in steps for to in row.values())} <= number.keys():
        raise AutomatonError("The machine has no transition, or leads to a state that it lacks.")
    if len(steps) * len(inputs) > MAX_TABLE_CELLS:
        raise LimitError(
            f"The machine has {len(steps):,} states and {len(inputs):,} inputs, and the limit for "
            f"their product is {MAX_TABLE_CELLS:,}. Learn a smaller one."
        )
    sink, state_names, notes = len(number), list(names.values()), []
    table = np.array([[number.get(row.get(token), sink) for token in inputs] for row in steps])
    if len(gaps := np.argwhere(table == sink)):
        if not accepts:
            state, token = gaps[0]
            raise AutomatonError(
                f"State {state_names[state]!r} has no transition on {inputs[token]!r}. "
                "Complete the machine first, as AALpy's `make_input_complete` does."
            )
        table = np.vstack([table, np.full(len(inputs), sink)])
        outputs, state_names = [*outputs, False], [*state_names, _SINK]
        notes = [f"The {len(gaps):,} missing transitions lead to a new rejecting state, {_SINK}."]
    # Outputs that differ but print alike, as 1 and "1" do, stay two labels and are refused.
    labels = sorted(map(str, {repr(one): one for one in outputs}.values()))
    automaton = from_arrays(
        table,
        [DFA_LABELS[one] if accepts else str(one) for one in outputs],
        tokens=inputs,
        labels=DFA_LABELS if accepts else labels,
        start=number[start],
        state_names=state_names,
    )
    return replace(automaton, provenance=replace(automaton.provenance, method="aalpy", notes=notes))
