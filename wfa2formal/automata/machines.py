"""State machines as automata-learning tools define them, and the automata that they become."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from wfa2formal.automata.automaton import Automaton
from wfa2formal.automata.building import ROUNDING, from_arrays
from wfa2formal.errors import AutomatonError, LimitError

MachineKind = Literal["dfa", "moore", "mealy"]

DFA_LABELS = ("reject", "accept")
CHAIN_TOKEN = "step"  # a Markov chain has no inputs, so each of its steps reads this
MAX_TABLE_CELLS = 20_000_000  # states x tokens, or transitions, held as Python objects

_SINK = "(sink)"


class Transition(NamedTuple):
    source: Hashable
    token: Hashable
    target: Hashable
    output: Any = None  # in a Mealy machine
    probability: float | None = None  # in a stochastic model


@dataclass(frozen=True)
class Machine:
    """With probabilities, a Moore machine is an MDP or a Markov chain."""

    kind: MachineKind
    names: Mapping[Hashable, str]  # of the states
    outputs: Sequence[Any]  # of each state: whether it accepts, its output, or none in a Mealy one
    transitions: Sequence[Transition]
    start: Hashable

    def automaton(self) -> Automaton:
        ends = {self.start, *(state for it in self.transitions for state in (it.source, it.target))}
        if not self.transitions or not ends <= self.names.keys():
            raise AutomatonError(
                "The machine has no transition, or leads to a state that it lacks."
            )
        tokens = sorted({it.token for it in self.transitions}, key=str)
        _refuse_if_large(len(self.names), len(tokens), 1)
        gaps = self._gaps(tokens)
        machine = self._with_sink(gaps) if gaps else self
        machine = machine._as_moore(tokens) if self.kind == "mealy" else machine
        accepts = self.kind == "dfa"
        automaton = from_arrays(
            machine._table(tokens),
            [DFA_LABELS[it] if accepts else str(it) for it in machine.outputs],
            tokens=tokens,
            labels=DFA_LABELS if accepts else _labels(machine.outputs),
            start=list(machine.names).index(machine.start),
            task="tagger" if self.kind == "mealy" else "classifier",
            state_names=machine.names.values(),
        )
        notes = [f"The {len(gaps):,} missing transitions lead to a new rejecting state, {_SINK}."]
        provenance = replace(automaton.provenance, method="aalpy", notes=notes if gaps else [])
        return replace(automaton, provenance=provenance, answers_empty=self.kind != "mealy")

    @property
    def _stochastic(self) -> bool:
        return self.transitions[0].probability is not None

    def _gaps(self, tokens: list[Hashable]) -> list[tuple[Hashable, Hashable]]:
        """The states and tokens without a transition. Refuses every other flaw."""
        choices: dict[tuple[Hashable, Hashable], list[Transition]] = {}
        for it in self.transitions:
            choices.setdefault((it.source, it.token), []).append(it)
        for (state, token), options in choices.items():
            if self._stochastic:
                total = sum(it.probability or 0 for it in options)
                if not abs(total - 1) <= ROUNDING:
                    raise AutomatonError(
                        f"The probabilities from state {self.names[state]!r} on {token!r} sum to "
                        f"{total:.6g}, not 1. Correct these edges, and do not round probabilities."
                    )
            elif any(it != options[0] for it in options):
                name = {"dfa": "an NFA", "moore": "a Moore machine", "mealy": "an ONFSM"}[self.kind]
                raise AutomatonError(
                    f"State {self.names[state]!r} has two edges for {token!r}, so this is {name} "
                    "with nondeterministic choices. Determinise it, or give them probabilities."
                )
        gaps = [(state, it) for state in self.names for it in tokens if (state, it) not in choices]
        if gaps and self.kind != "dfa":
            raise AutomatonError(
                f"State {self.names[gaps[0][0]]!r} has no transition on {gaps[0][1]!r}. "
                "Complete the machine first, as AALpy's `make_input_complete` does."
            )
        return gaps

    def _with_sink(self, gaps: list[tuple[Hashable, Hashable]]) -> "Machine":
        sink = object()
        loops = [(sink, token) for token in {it.token for it in self.transitions}]
        return replace(
            self,
            names={**self.names, sink: _SINK},
            outputs=[*self.outputs, False],
            transitions=[*self.transitions, *(Transition(*it, sink) for it in [*gaps, *loops])],
        )

    def _as_moore(self, tokens: list[Hashable]) -> "Machine":
        """A state for each state and output that enters it, and one for the start."""
        leaving: dict[Hashable, list[Transition]] = {}
        for it in self.transitions:
            leaving.setdefault(it.source, []).append(it)
        start = self.start, None
        entered = {(it.target, repr(it.output)): it.output for it in self.transitions}
        _refuse_if_large(len(entered) + 1, len(tokens), 1)
        names: dict[Hashable, str] = {start: self.names[self.start]}
        names |= {key: f"{self.names[key[0]]}/{output}" for key, output in entered.items()}
        transitions = [
            it._replace(source=key, target=(it.target, repr(it.output)))
            for key in (start, *entered)
            for it in leaving[key[0]]
        ]
        # No input ends at the start, so its output is never shown.
        outputs = [self.transitions[0].output, *entered.values()]
        return Machine("moore", names, outputs, transitions, start)

    def _table(self, tokens: list[Hashable]) -> np.ndarray:
        """Next states or probabilities, as `from_arrays` takes them."""
        states, columns = ({it: n for n, it in enumerate(items)} for items in (self.names, tokens))
        cells = [
            (states[it.source], columns[it.token], states[it.target]) for it in self.transitions
        ]
        source, token, target = np.array(cells).T
        if not self._stochastic:
            table = np.empty((len(states), len(tokens)), int)
            table[source, token] = target
            return table
        _refuse_if_large(len(states), len(tokens), len(states))
        weights = np.zeros((len(states), len(tokens), len(states)))
        np.add.at(
            weights, (source, token, target), [it.probability or 0 for it in self.transitions]
        )
        return weights


def _labels(outputs: Iterable[Any]) -> list[str]:
    # Outputs that differ but print alike, as 1 and "1" do, stay two labels and are refused.
    return sorted(map(str, {repr(one): one for one in outputs}.values()))


def _refuse_if_large(states: int, tokens: int, targets: int) -> None:
    if (cells := states * tokens * targets) > MAX_TABLE_CELLS:
        raise LimitError(
            f"With {states:,} states and {tokens:,} inputs the machine's table has {cells:,} "
            f"cells, and the limit is {MAX_TABLE_CELLS:,}. Learn a smaller one."
        )
