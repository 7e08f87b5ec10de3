"""A witness token by token, as the network and the automaton read it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.checking import Result
from wfa2formal.query import Dominant, Score, judge
from wfa2formal.report.wording import tried
from wfa2formal.sequences import Sequences

MAX_STEPS = 24  # a longer witness shows its ends and the steps around the deciding one
MAX_LABELS = 2
_AROUND = 3


@dataclass(frozen=True)
class Reading:
    """What the network or the automaton makes of a prefix."""

    top: int
    scores: list[float]  # of `Trace.labels`


@dataclass(frozen=True)
class Step:
    number: int
    skipped: int  # steps left out before this one
    token: str
    decides: bool
    network: Reading | None
    state: int | None
    automaton: Reading | None


@dataclass(frozen=True)
class Trace:
    labels: list[int]  # those whose scores are shown
    steps: list[Step]


def trace(result: Result, automaton: Automaton) -> Trace | None:
    """None if there is no witness, if it is empty, or if nothing read it."""
    tokens, path = result.witness, result.witness_path
    replay = result.replay if tried(result) else None
    if not tokens or not (replay or path):
        return None
    on_network = (replay.scores, replay.top) if replay else None
    on_automaton = (automaton.scores[list(path)], automaton.top[list(path)]) if path else None
    outputs = on_network or on_automaton
    assert outputs is not None
    if replay:
        deciding = replay.step
    else:
        ids = np.array([automaton.alphabet.ids[token] for token in tokens])
        run = Sequences.from_lengths(ids, np.array([len(ids)]))
        deciding = int(judge(result.query.formula, run, *outputs).step[0])

    named = [test.label for test in result.query.tests if isinstance(test, Dominant | Score)]
    labels = list(dict.fromkeys(named))[:MAX_LABELS] or [int(outputs[1][deciding])]

    def reading(outputs: tuple[np.ndarray, np.ndarray] | None, step: int) -> Reading | None:
        return outputs and Reading(int(outputs[1][step]), outputs[0][step, labels].tolist())

    numbers = _steps_shown(len(tokens), deciding)
    steps = [
        Step(
            number=number,
            skipped=number - before - 1,
            token=tokens[number - 1],
            decides=number == deciding,
            network=reading(on_network, number),
            state=path[number] if path else None,
            automaton=reading(on_automaton, number),
        )
        for before, number in zip([0, *numbers], numbers, strict=False)
    ]
    return Trace(labels, steps)


def _steps_shown(length: int, deciding: int) -> list[int]:
    return [
        step
        for step in range(1, length + 1)
        if length <= MAX_STEPS or min(abs(step - at) for at in (1, deciding, length)) <= _AROUND
    ]
