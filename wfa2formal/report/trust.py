"""The tables behind "How far to trust the automaton"."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfa2formal.automata import COVERING, HELD_OUT, LONGER, Automaton

MAX_CONFUSION_LABELS = 12

INPUTS = {
    HELD_OUT: "sample inputs not used to build it",
    LONGER: "sample inputs joined end to end",
    COVERING: "made up to take rare transitions too",
}
SOURCES = {
    "observed": "the sample took this transition",
    "asked": "the network was asked to take it",
    "guessed": "it was filled in without the network",
}


@dataclass(frozen=True)
class Confusion:
    inputs: str
    labels: list[int | None]  # None stands for all other labels
    counts: list[list[int]]  # [the network's label][the automaton's]


def confusion(automaton: Automaton) -> Confusion | None:
    """On held-out inputs if there are any. The rarest of many labels are taken together."""
    measured = automaton.provenance.fidelity
    if not measured:
        return None
    inputs = HELD_OUT if HELD_OUT in measured else next(iter(measured))
    wanted, given, count = np.array(measured[inputs].confusion).T
    use = np.bincount(np.append(wanted, given), np.tile(count, 2), len(automaton.labels))
    present = int(np.count_nonzero(use))
    kept = present if present <= MAX_CONFUSION_LABELS else MAX_CONFUSION_LABELS - 1
    labels = np.sort(np.argsort(-use, kind="stable")[:kept])
    place = np.full(len(use), kept)
    place[labels] = np.arange(kept)
    others = [None] * (present > kept)
    counts = np.zeros((kept + len(others),) * 2, np.int64)
    np.add.at(counts, (place[wanted], place[given]), count)
    return Confusion(inputs, labels.tolist() + others, counts.tolist())
