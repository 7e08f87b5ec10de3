"""Transition rows: counted where the sample took the step, and filled in elsewhere."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from wfa2formal.automata import Observed, RowSource
from wfa2formal.extraction.counting import normalised, pair_counts
from wfa2formal.nearest import nearest


class Transitions(NamedTuple):
    """The fields of an `Automaton` with these names."""

    rows: csr_array
    row_of: np.ndarray
    row_source: np.ndarray


def transitions(steps: Observed, tokens: int, embeddings: np.ndarray | None) -> Transitions:
    """With embeddings, an unseen token shares the row of the nearest token seen in that state.

    Without them, and in a state where no token was seen, it shares the one uniform row.
    """
    states = len(steps.ends)
    pairs, row = np.unique(steps.source * tokens + steps.token, return_inverse=True)
    rows = normalised(pair_counts(row, steps.target, (len(pairs), states), steps.count))
    uniform = len(pairs)
    row_of = np.full((states, tokens), uniform, np.int32)
    row_of.flat[pairs] = np.arange(len(pairs))
    row_source = np.full((states, tokens), RowSource.GUESSED, np.uint8)
    row_source.flat[pairs] = RowSource.OBSERVED

    if embeddings is not None:
        for state in np.unique(steps.source):
            pointers = row_of[state]
            seen = pointers != uniform
            pointers[~seen] = pointers[seen][nearest(embeddings[~seen], embeddings[seen])]
    if row_of.max() == uniform:
        rows = vstack([rows, csr_array(np.full((1, states), 1 / states))], format="csr")
    return Transitions(rows, row_of, row_source)
