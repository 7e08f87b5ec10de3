"""Running an automaton on many sequences at once."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.automata.data import AutomatonData
from wfa2formal.sequences import Sequences

WEIGHTS_AT_ONCE = 1 << 21  # sequences times states
LONG_ROW = 16  # targets; adding a shorter row twice costs less than finding that it is shared


def walk(successor: np.ndarray, start: int, sequences: Sequences) -> np.ndarray:
    """The state of each prefix, under a table (states, tokens) of next states."""
    path = np.full(sequences.prefix_count, start, np.int32)
    order, columns = sequences.columns()
    positions, states = sequences.empty_prefixes[order], np.full(len(sequences), start)
    for step, tokens in enumerate(columns, 1):
        states = successor[states[: len(tokens)], tokens]
        path[positions[: len(tokens)] + step] = states
    return path


def single_path(automaton: AutomatonData, sequences: Sequences) -> np.ndarray:
    """The state of each prefix in a deterministic automaton."""
    classes = Sequences(automaton.token_class.astype(np.int32)[sequences.tokens], sequences.offsets)
    return walk(automaton.rows.indices[automaton.row_of], automaton.start, classes)


def distributions(
    automaton: AutomatonData, sequences: Sequences
) -> Iterator[tuple[np.ndarray, csr_array]]:
    """Batches of prefixes, as places in an array per prefix, and their states' weights.

    Within a batch, the prefixes that end their sequences come last.
    """
    if automaton.deterministic:
        places = np.append(sequences.steps - 1, sequences.whole_prefixes)
        path = single_path(automaton, sequences)
        for batch in np.array_split(places, 1 + len(places) * len(automaton.labels) // (1 << 22)):
            yield batch, _certain(path[batch], automaton.states)
        return
    starts, by_length = sequences.empty_prefixes, np.argsort(-sequences.lengths, kind="stable")
    rows, row_of = automaton.rows, automaton.row_of.ravel()
    merges = rows.shape[0] < row_of.size and np.diff(rows.indptr).max() > LONG_ROW
    for batch in np.array_split(
        by_length, 1 + len(by_length) * automaton.states // WEIGHTS_AT_ONCE
    ):
        positions = starts[batch]
        weights = _certain(np.full(len(batch), automaton.start), automaton.states)
        yield positions, weights
        for step, tokens in enumerate(sequences.select(batch).columns()[1], 1):
            bounds = weights.indptr[: len(tokens) + 1]
            cells = np.repeat(automaton.token_class[tokens], np.diff(bounds))
            cells += weights.indices[: len(cells)] * np.int64(automaton.classes)
            parts = weights.data[: len(cells)], row_of[cells].astype(bounds.dtype), bounds
            taken = csr_array(parts, (len(tokens), rows.shape[0]), copy=merges)
            if merges:  # or a uniform row would be added once for each state that takes it
                taken.sum_duplicates()
            weights = taken @ rows
            yield positions[: len(tokens)] + step, weights


def final_labels(automaton: AutomatonData, sequences: Sequences) -> np.ndarray:
    """The top label of each whole sequence."""
    owner = np.full(sequences.prefix_count, -1, np.int32)
    owner[sequences.whole_prefixes] = np.arange(len(sequences))
    labels = np.empty(len(sequences), np.int64)
    for prefixes, weights in distributions(automaton, sequences):
        owners = owner[prefixes]
        if ended := np.count_nonzero(owners >= 0):
            labels[owners[-ended:]] = (weights[-ended:] @ automaton.final).argmax(axis=1)
    return labels


def _certain(states: np.ndarray, count: int) -> csr_array:
    parts = (
        np.ones(len(states)),
        states.astype(np.int32),
        np.arange(len(states) + 1, dtype=np.int32),
    )
    return csr_array(parts, shape=(len(states), count))
