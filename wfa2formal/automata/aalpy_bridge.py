"""Automata from and to AALpy's objects, and from the DOT files that it and LearnLib save."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from wfa2formal.automata.automaton import Automaton
from wfa2formal.automata.dot_notation import drawn_machine
from wfa2formal.automata.machines import (
    CHAIN_TOKEN,
    MAX_TABLE_CELLS,
    Machine,
    MachineKind,
    Transition,
)
from wfa2formal.errors import AutomatonError, FileError, LimitError, UsageError
from wfa2formal.files import FilePath, read_text, reading

MAX_DOT_BYTES = 64 << 20  # Graphviz holds many times the text in memory


def from_aalpy(machine: Any) -> Automaton:
    """An automaton from a DFA, a Moore or Mealy machine, or a stochastic model of AALpy's.

    Inputs and outputs become text. A DFA has the labels `reject` and `accept`, and rejects once a
    transition is missing. Each step of a Markov chain reads the token `step`.
    """
    aalpy = _aalpy()
    kind: MachineKind
    if isinstance(machine, aalpy.Dfa):
        kind, outputs = "dfa", [bool(state.is_accepting) for state in machine.states]
    elif isinstance(machine, aalpy.MooreMachine | aalpy.Mdp | aalpy.MarkovChain):
        kind, outputs = "moore", [state.output for state in machine.states]
    elif isinstance(machine, aalpy.MealyMachine | aalpy.StochasticMealyMachine):
        kind, outputs = "mealy", []
    else:
        raise UsageError(
            f"This is a {type(machine).__name__}, and no nondeterministic or pushdown machine fits "
            "an automaton. Give a Dfa, MooreMachine, MealyMachine, Mdp, MarkovChain or "
            "StochasticMealyMachine."
        )
    names = {state: str(state.state_id) for state in machine.states}
    transitions = [it for state in machine.states for it in _transitions(state, aalpy)]
    return Machine(kind, names, outputs, transitions, machine.initial_state).automaton()


def _transitions(state: Any, aalpy: ModuleType) -> Iterator[Transition]:
    chain = isinstance(state, aalpy.McState)
    for token, onward in ({CHAIN_TOKEN: state.transitions} if chain else state.transitions).items():
        if isinstance(state, aalpy.StochasticMealyState):
            yield from (Transition(state, token, *branch) for branch in onward)
        elif chain or isinstance(state, aalpy.MdpState):
            yield from (Transition(state, token, to, probability=share) for to, share in onward)
        else:
            yield Transition(state, token, onward, getattr(state, "output_fun", {}).get(token))


def to_aalpy(automaton: Automaton) -> Any:
    """AALpy's `MooreMachine` or, for a weighted automaton, its `Mdp`. Outputs are top labels.

    >>> from wfa2formal import from_arrays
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
    """What `from_aalpy` reads, from a DOT file of AALpy or LearnLib. Neither need be installed."""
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
        return drawn_machine(graph).automaton()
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
