"""Inputs under `observed` end by state, not by position. A clock in the states mends that."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, eye_array, kron

from wfa2formal.automata import Automaton
from wfa2formal.errors import LimitError
from wfa2formal.extraction.counting import count_steps, pair_counts, shortest_examples
from wfa2formal.sequences import Sequences

MAX_CLOCK = 1000
MAX_CLOCKED_TRANSITIONS = 100_000_000
STEPS_COMPARED = 200
NOTABLE_GAP = 0.2


def with_clock(automaton: Automaton, sample: Sequences, path: np.ndarray, steps: int) -> Automaton:
    """A start state, then a copy of the automaton for each step; the last serves later ones too.

    Predictions stay as they are. `path` has the automaton's state for each prefix of the sample.
    """
    states, rows = automaton.states, automaton.rows
    if rows.nnz * steps > MAX_CLOCKED_TRANSITIONS:
        raise LimitError(
            f"A clock of {steps:,} steps gives {rows.nnz * steps:,} transitions, and the limit is "
            f"{MAX_CLOCKED_TRANSITIONS:,}. Choose a shorter clock or fewer states."
        )
    original = np.append(automaton.start, np.tile(np.arange(states), steps))
    copy = np.append(-1, np.repeat(np.arange(steps), states))
    # Row r of copy c leads into copy c. Nothing leads to the new start state.
    copies = kron(eye_array(steps), rows, format="csr")
    shape = (copies.shape[0], len(original))
    row_of = automaton.row_of[original] + rows.shape[0] * np.minimum(copy + 1, steps - 1)[:, None]

    depths = np.minimum(sample.depths, steps)
    clocked_path = np.where(depths > 0, 1 + (depths - 1) * states + path, 0)
    assert automaton.examples is not None
    examples = Sequences.chain(
        shortest_examples(sample, clocked_path, len(original)), automaton.examples.select(original)
    )
    unvisited = np.bincount(clocked_path, minlength=len(original)) == 0
    return replace(
        automaton,
        start=0,
        rows=csr_array((copies.data, copies.indices + 1, copies.indptr), shape),
        row_of=row_of,
        **{
            name: getattr(automaton, name)[original]
            for name in ("row_source", "top", "scores", "final")
        },
        observed=count_steps(sample, clocked_path, len(original)),
        examples=examples.select(np.arange(len(original)) + len(original) * unvisited),
    )


def length_notes(automaton: Automaton, sample: Sequences) -> list[str]:
    """A note if the `observed` chain's inputs are much shorter or longer than the sample's."""
    observed, states = automaton.observed, automaton.states
    assert observed is not None
    shares = observed.count / automaton.visits[observed.source]
    onward = pair_counts(observed.target, observed.source, (states, states), shares)
    weights, chain = (np.arange(states) == automaton.start).astype(float), []
    for _ in range(min(sample.lengths.max(), STEPS_COMPARED)):
        weights = onward @ weights
        chain.append(weights.sum())
    actual = 1 - np.cumsum(np.bincount(sample.lengths))[: len(chain)] / len(sample)
    worst = int(np.abs(chain - actual).argmax())
    if abs(chain[worst] - actual[worst]) < NOTABLE_GAP:
        return []
    return [
        f"Under `observed`, {chain[worst]:.0%} of inputs reach step {worst + 1}, against "
        f"{actual[worst]:.0%} of the sample, as states do not know their position. "
        "The option `clock` adds it."
    ]
