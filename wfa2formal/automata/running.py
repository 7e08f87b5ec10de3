"""Running an automaton on many sequences at once."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.sequences import Sequences

if TYPE_CHECKING:
    from wfa2formal.automata.automaton import Automaton


def walk(successor: np.ndarray, start: int, sequences: Sequences) -> np.ndarray:
    """The state of each prefix, under a table (states, tokens) of next states."""
    path = np.full(sequences.prefix_count, start, np.int32)
    order, columns = sequences.columns()
    positions, states = sequences.empty_prefixes[order], np.full(len(sequences), start)
    for step, tokens in enumerate(columns, 1):
        states = successor[states[: len(tokens)], tokens]
        path[positions[: len(tokens)] + step] = states
    return path


def distributions(
    automaton: Automaton, sequences: Sequences
) -> Iterator[tuple[np.ndarray, csr_array]]:
    """Step by step: some prefixes, as places in an array per prefix, and their states' weights."""
    order, columns = sequences.columns()
    positions, count = sequences.empty_prefixes[order], len(sequences)
    weights = csr_array(
        (np.ones(count), np.full(count, automaton.start), np.arange(count + 1)),
        shape=(count, automaton.states),
    )
    yield positions, weights
    for step, tokens in enumerate(columns, 1):
        bounds = weights.indptr[: len(tokens) + 1]
        classes = np.repeat(automaton.token_class[tokens], np.diff(bounds))
        rows = automaton.row_of[weights.indices[: bounds[-1]], classes]
        shape = (len(tokens), automaton.rows.shape[0])
        weights = csr_array((weights.data[: bounds[-1]], rows, bounds), shape) @ automaton.rows
        yield positions[: len(tokens)] + step, weights


def predict_steps(automaton: Automaton, sequences: Sequences) -> np.ndarray:
    """The output on every prefix: (prefixes, labels)."""
    outputs = np.empty((sequences.prefix_count, len(automaton.labels)))
    for prefixes, weights in distributions(automaton, sequences):
        outputs[prefixes] = weights @ automaton.final
    return outputs


def predict_whole(automaton: Automaton, sequences: Sequences) -> np.ndarray:
    """The output on each whole sequence: (sequences, labels)."""
    return predict_steps(automaton, sequences)[sequences.whole_prefixes]
