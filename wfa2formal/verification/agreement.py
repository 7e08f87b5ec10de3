"""Comparing an automaton with its network on what queries can see."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.automata.running import distributions
from wfa2formal.extraction.counting import first_in_groups, heaviest
from wfa2formal.extraction.stress import covering_inputs
from wfa2formal.networks import Outputs
from wfa2formal.query import Formula, Reads, Steps, holds_at, tests
from wfa2formal.sequences import Sequences
from wfa2formal.verification.subject import Subject

MOST_COVERED = 200_000  # pairs of a state and a token class


def output_truths(formulas: Sequence[Formula], scores: np.ndarray, top: np.ndarray) -> np.ndarray:
    """(outputs, tests): the truth of the formulas' label and score tests."""
    steps = Steps(scores, top, np.zeros(1, np.int64))
    truths = [holds_at(test, steps) for test in tests(*formulas) if not isinstance(test, Reads)]
    return np.array(truths, bool).reshape(len(truths), len(top)).T


def differing(
    automaton: Automaton, formulas: Sequence[Formula], batch: Sequences, outputs: Outputs
) -> np.ndarray:
    """For each input, whether at some step the likeliest state gets the label or a test wrong."""
    states = np.empty(batch.prefix_count, np.int64)
    for prefixes, weights in distributions(automaton, batch):
        states[prefixes] = heaviest(weights)
    expected = output_truths(formulas, automaton.scores, automaton.top)[states]
    wrong = (expected != output_truths(formulas, *outputs)).any(axis=1)
    wrong = (wrong | (automaton.top[states] != outputs.top)) & (batch.depths > 0)
    return np.logical_or.reduceat(wrong, batch.empty_prefixes)


def mistakes(
    subject: Subject, automaton: Automaton, formulas: Sequence[Formula], inputs: Sequences
) -> Sequences:
    """The inputs on which the automaton differs from the network. Near ties are not run again."""
    inputs = Sequences(inputs.tokens, inputs.offsets)
    wrong = [np.zeros(0, bool)]
    for batch in inputs.chunks(subject.rows):
        outputs = subject.network.answers(batch, every_prefix=True)
        wrong.append(differing(automaton, formulas, batch, outputs))
    return inputs.select(np.flatnonzero(np.concatenate(wrong)))


def covering(automaton: Automaton, rng: np.random.Generator) -> Sequences | None:
    """Inputs that take every transition and read every token. None if there is no such list."""
    if automaton.examples is None or automaton.row_of.size > MOST_COVERED:
        return None
    tokens = np.arange(len(automaton.alphabet))
    origins = automaton.examples.select(rng.integers(automaton.states, size=len(tokens)))
    every_token = origins.followed_by(Sequences.from_matrix(tokens[:, None]))
    return Sequences.chain(covering_inputs(automaton, MOST_COVERED, rng), every_token)


def likeliest_path(automaton: Automaton, tokens: np.ndarray) -> tuple[tuple[int, ...], float]:
    """The states of the likeliest path along an input, the start first, and its probability."""
    states, logs = np.array([automaton.start]), np.zeros(1)
    history = []
    for token in tokens:
        steps = automaton.rows[automaton.row_of[states, automaton.token_class[token]]].tocoo()
        totals = logs[steps.row] + np.log(steps.data)
        best = first_in_groups(steps.col, -totals)
        history.append((states, steps.row[best]))
        states, logs = steps.col[best], totals[best]
    path = [int(states[row := logs.argmax()])]
    for earlier, parents in reversed(history):
        path.append(int(earlier[row := parents[row]]))
    return tuple(reversed(path)), float(np.exp(logs.max()))
