"""A witness token by token, as the network and the automaton read it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfa2formal.query import judge
from wfa2formal.query.atoms import LabelTest
from wfa2formal.results import Result, ResultSet
from wfa2formal.sequences import Sequences

MAX_STEPS = 24  # a longer witness shows its ends and the steps around the deciding one
MAX_LABELS = 2
_AROUND = 3


@dataclass(frozen=True)
class Glimpse:
    """What the network or the automaton makes of a prefix."""

    top: int
    scores: list[float]  # of `Walkthrough.labels`


@dataclass(frozen=True)
class WalkthroughRow:
    number: int
    skipped: int  # steps left out before this one
    token: str | list[float]
    decides: bool
    network: Glimpse | None
    state: int | None
    automaton: Glimpse | None


@dataclass(frozen=True)
class Walkthrough:
    labels: list[int]  # those whose scores are shown
    steps: list[WalkthroughRow]


def trace(result: Result, results: ResultSet) -> Walkthrough | None:
    """None if there is no witness, if it is empty, or if nothing read it."""
    tokens, path = result.witness, result.witness_path
    replay, automaton = result.replay, results.surrogate
    if not tokens or result.run or not (replay or path):
        return None
    on_network = (replay.scores, replay.top) if replay else None
    on_automaton = (
        (automaton.scores[list(path)], automaton.top[list(path)]) if path and automaton else None
    )
    outputs = on_network or on_automaton
    assert outputs is not None
    if replay:
        deciding = replay.step
    else:
        ids = np.array([results.alphabet.ids[str(token)] for token in tokens])
        run = Sequences.of([ids])
        deciding = int(judge(result.query.formula, run, *outputs).step[0])

    named = [test.label for test in result.query.tests if isinstance(test, LabelTest)]
    labels = list(dict.fromkeys(named))[:MAX_LABELS] or [int(outputs[1][deciding])]

    def reading(outputs: tuple[np.ndarray, np.ndarray] | None, step: int) -> Glimpse | None:
        return outputs and Glimpse(int(outputs[1][step]), outputs[0][step, labels].tolist())

    numbers = _steps_shown(len(tokens), deciding)
    steps = [
        WalkthroughRow(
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
    return Walkthrough(labels, steps)


def _steps_shown(length: int, deciding: int) -> list[int]:
    return [
        step
        for step in range(1, length + 1)
        if length <= MAX_STEPS or min(abs(step - at) for at in (1, deciding, length)) <= _AROUND
    ]
