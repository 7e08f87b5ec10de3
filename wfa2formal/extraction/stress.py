"""Inputs on which surrogates usually break: long ones, and ones that take rare transitions."""

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.sequences import Sequences

LONGER_BY = 3  # well past the lengths that the automaton was made from
COVERING_TAIL = 3  # a wrong target with the right label shows a few tokens later


def longer_inputs(sequences: Sequences, count: int, rng: np.random.Generator) -> Sequences:
    """Inputs that are each several of the sequences, end to end."""
    parts = sequences.select(rng.integers(len(sequences), size=count * LONGER_BY))
    return Sequences.from_lengths(parts.tokens, parts.lengths.reshape(count, -1).sum(axis=1))


def covering_inputs(automaton: Automaton, most: int, rng: np.random.Generator) -> Sequences:
    """A state's example, a token of one class, then a short random tail.

    There is one for every (state, class) pair, or for `most` random pairs if there are more.
    """
    assert automaton.examples is not None
    pairs = rng.choice(automaton.row_of.size, min(most, automaton.row_of.size), replace=False)
    states, classes = np.divmod(pairs, automaton.classes)
    sizes = np.bincount(automaton.token_class)
    members = (np.cumsum(sizes) - sizes)[classes] + rng.integers(sizes[classes])
    lengths = 1 + rng.integers(COVERING_TAIL + 1, size=len(pairs))
    tails = Sequences.from_lengths(
        rng.integers(len(automaton.alphabet), size=lengths.sum()), lengths
    )
    tails.tokens[tails.offsets[:-1]] = np.argsort(automaton.token_class, kind="stable")[members]
    return automaton.examples.select(states).followed_by(tails)
