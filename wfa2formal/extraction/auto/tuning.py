"""Tuning the weights within rows, so that errors cancel over an input where they would add up.

Rows are made one step at a time. This runs whole inputs, and follows the gradient of the agreement
with the network's top labels. No row gains a target, so a deterministic row stays as it is.
"""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.automata import Automaton
from wfa2formal.deadline import OutOfTime
from wfa2formal.extraction.auto.labelling import label_inputs
from wfa2formal.extraction.auto.variants import Supply
from wfa2formal.extraction.counting import normalised
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.tracing import prefixes_per_trace
from wfa2formal.sequences import Sequences, ranges

log = logging.getLogger(__name__)

LEAST_UPDATES, MOST_UPDATES = 30, 250  # AdaGrad's steps are tiny after that
UPDATES_PER_ROOT, WEIGHTS_PER_UPDATE = 7, 60  # more states and more weights need more inputs
PREFIXES_PER_UPDATE = 4000  # a batch's tape stays in the cache
MOST_SCORES = 200_000_000  # read in all; this limits models with thousands of labels
LONGEST_INPUT = 150  # each step of a batch is a round of numpy calls
LEARNING_RATE = 0.8  # a weight can about double in one update
DAMPING = 5e-5  # keeps the rows that few inputs take from moving as far as the busy ones
SHARPNESS = 25  # of the softmax that stands in for picking the top label
LEAST_MASS = 0.01  # lighter paths are followed only by lot
LEAST_WEIGHT = 1e-4  # a lighter target is dropped, which keeps models small

Minibatch = tuple[Sequences, np.ndarray, np.ndarray]  # inputs; each prefix's weight and top label


def tune(job: Job, automaton: Automaton, supply: Supply, rng: np.random.Generator) -> Automaton:
    log.info("Tuning the weights of %d states", automaton.states)
    tuner = _Tuner(automaton, rng)
    batches: list[Minibatch] = []
    wanted = min(UPDATES_PER_ROOT * automaton.states**0.5, automaton.rows.nnz / WEIGHTS_PER_UPDATE)
    updates = max(int(wanted), LEAST_UPDATES)
    affordable = MOST_SCORES // (PREFIXES_PER_UPDATE * len(automaton.labels))
    updates = min(updates, MOST_UPDATES, max(affordable, 10))
    with suppress(OutOfTime), job.network.until(job.budget.learning):
        for update in range(updates):
            job.budget.learning.check()
            batches = batches or _minibatches(job, supply, updates - update, rng)
            tuner.learn(*batches.pop(), rate=LEARNING_RATE * min(1, 2 * (1 - update / updates)))
    return replace(automaton, rows=tuner.rows())


def _minibatches(job: Job, supply: Supply, most: int, rng: np.random.Generator) -> list[Minibatch]:
    """Batches of inputs of like length. One pass through the network serves many of them."""
    count = min(most, 1 + prefixes_per_trace(job.network) // PREFIXES_PER_UPDATE)
    count = max(job.budget.outputs(count * PREFIXES_PER_UPDATE, 0.3) // PREFIXES_PER_UPDATE, 1)
    inputs = supply.variants(count * PREFIXES_PER_UPDATE, LONGEST_INPUT)
    labelled = label_inputs(job.network, inputs, rng)
    weight, top = labelled.per_prefix(labelled.weight), labelled.per_prefix(labelled.top)
    batches = []
    for members in np.array_split(np.argsort(inputs.lengths), min(count, len(inputs))):
        places = ranges(inputs.empty_prefixes[members], inputs.lengths[members] + 1)
        batches.append((inputs.select(members), count * weight[places], top[places]))
    return [batches[index] for index in rng.permutation(len(batches))]


class _Tuner:
    """AdaGrad on the logarithms of the weights."""

    def __init__(self, automaton: Automaton, rng: np.random.Generator) -> None:
        self._automaton, self._rng = automaton, rng
        rows = automaton.rows
        self._starts, self._sizes = rows.indptr[:-1].astype(np.int64), np.diff(rows.indptr)
        self._targets = rows.indices.astype(np.int64)
        self._weights = rows.data.astype(np.float32)
        self._squares = np.zeros_like(self._weights)
        self._labels = np.unique(automaton.top)  # no other label can win
        self._final = automaton.final[:, self._labels].astype(np.float32)

    def rows(self) -> csr_array:
        rows = self._automaton.rows.copy()
        rows.data = np.where(self._weights < LEAST_WEIGHT, 0, self._weights).astype(np.float64)
        rows.eliminate_zeros()
        return normalised(rows)

    def learn(self, inputs: Sequences, weight: np.ndarray, top: np.ndarray, *, rate: float) -> None:
        gradient = self._gradient(inputs, weight, top).astype(np.float32) * self._weights
        self._squares += gradient * gradient
        self._weights *= np.exp(rate * gradient / (np.sqrt(self._squares) + DAMPING))
        self._weights /= np.repeat(np.add.reduceat(self._weights, self._starts), self._sizes)

    def _gradient(self, inputs: Sequences, weight: np.ndarray, top: np.ndarray) -> np.ndarray:
        automaton, states = self._automaton, self._automaton.states
        order, columns = inputs.columns()
        positions = inputs.empty_prefixes[order]
        # The live (input, state) pairs, in order of input, and the mass on each.
        owner, state = np.arange(len(inputs)), np.full(len(inputs), automaton.start)
        mass, tape = np.ones(len(inputs)), []
        for step, tokens in enumerate(columns, 1):
            going = np.searchsorted(owner, len(tokens))
            row = automaton.row_of[state[:going], automaton.token_class[tokens][owner[:going]]]
            edge = ranges(self._starts[row], self._sizes[row])
            pair = np.repeat(np.arange(going), self._sizes[row])
            cell, inflow = owner[pair] * states + self._targets[edge], mass[pair]
            spread = np.bincount(cell, inflow * self._weights[edge], len(tokens) * states)
            places = positions[: len(tokens)] + step
            pull = weight[places, None] * self._pull(spread.reshape(-1, states), top[places])
            live = np.flatnonzero(spread > 0)
            live = live[spread[live] > LEAST_MASS * self._rng.random(len(live))]
            tape.append((edge, pair, cell, inflow, live, pull.astype(np.float32)))
            (owner, state), mass = np.divmod(live, states), np.maximum(spread[live], LEAST_MASS)

        later: np.ndarray = np.zeros(0)
        edges, parts = [], []
        for edge, pair, cell, inflow, live, pull in reversed(tape):
            worth = (pull @ self._final.T).ravel()
            worth[live[: len(later)]] += later
            reached = worth[cell]
            later = np.bincount(pair, reached * self._weights[edge])
            edges.append(edge)
            parts.append(inflow * (reached - later[pair]))
        return np.bincount(np.concatenate(edges), np.concatenate(parts), len(self._weights))

    def _pull(self, spread: np.ndarray, top: np.ndarray) -> np.ndarray:
        """The gradient of the log-likelihood of `top` with respect to the automaton's output."""
        odds = np.exp(SHARPNESS * (spread @ self._final))
        return (top[:, None] == self._labels) - odds / odds.sum(axis=1, keepdims=True)
