"""The states of an automaton as tables: by label, and one by one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.report.spelling import clipped, phrase

MAX_LISTED_STATES = 4_000
MAX_LISTED_LABELS = 12
_FOLLOWERS = 3
_EXAMPLE_TOKENS = 10
_EXAMPLE_LENGTH = 120  # characters


@dataclass(frozen=True)
class State:
    number: int
    label: int
    weight: float | None  # its share of the sample's visits
    example: str | None


@dataclass(frozen=True)
class Group:
    """The states that have one label on top."""

    label: int | None  # None stands for all other labels
    states: int
    weight: float | None
    followers: dict[int, float]  # the commonest labels one step later in the sample, with shares


def busiest(automaton: Automaton) -> list[int]:
    """The start, and then the other states from the most visited down."""
    later = np.arange(automaton.states) != automaton.start
    return np.lexsort((-automaton.visits, later)).tolist()


def listed(automaton: Automaton, numbers: list[int]) -> list[State]:
    total = automaton.visits.sum()
    return [
        State(
            number,
            int(automaton.top[number]),
            float(automaton.visits[number] / total) if total else None,
            _example(automaton, number),
        )
        for number in numbers
    ]


def _example(automaton: Automaton, state: int) -> str | None:
    if (examples := automaton.examples) is None:
        return None
    ids = examples.tokens[examples.offsets[state] : examples.offsets[state + 1]]
    cut = "... " * (len(ids) > _EXAMPLE_TOKENS)
    return cut + clipped(phrase(automaton.alphabet.decode(ids[-_EXAMPLE_TOKENS:])), _EXAMPLE_LENGTH)


def groups(automaton: Automaton) -> list[Group]:
    """From the most visited label down."""
    sizes, visits = np.bincount(automaton.top), np.bincount(automaton.top, automaton.visits)
    order, total = np.lexsort((-sizes, -visits))[: np.count_nonzero(sizes)], visits.sum()
    parts: dict[int | None, np.ndarray] = {
        int(label): np.array([label]) for label in order[:MAX_LISTED_LABELS]
    }
    if len(order) > MAX_LISTED_LABELS:
        parts[None] = order[MAX_LISTED_LABELS:]
    return [
        Group(
            label,
            int(sizes[part].sum()),
            float(visits[part].sum() / total) if total else None,
            {} if label is None else _followers(automaton, label),
        )
        for label, part in parts.items()
    ]


def _followers(automaton: Automaton, label: int) -> dict[int, float]:
    if (seen := automaton.observed) is None:
        return {}
    top = automaton.nodes(observed=True).top
    leaving = top[seen.source] == label
    counts = np.bincount(top[seen.target[leaving]], seen.count[leaving])
    commonest = np.argsort(-counts, kind="stable")[: min(_FOLLOWERS, np.count_nonzero(counts))]
    return {int(after): float(counts[after] / counts.sum()) for after in commonest}
