"""What the network answers in each state, added up a part of the sample at a time."""

from collections.abc import Iterator

import numpy as np

from wfa2formal.automata import ScoreRanges
from wfa2formal.extraction.counting import pair_counts
from wfa2formal.extraction.tracing import NUMBERS_PER_TRACE, prefixes_per_trace
from wfa2formal.networks import Network, Outputs, States
from wfa2formal.networks.outputs import cached_rows
from wfa2formal.sequences import Sequences

MANY_LABELS = 64  # `reduceat` goes column by column, which is slow over long rows


class Answers:
    """The outputs on all prefixes that have one, a part at a time. Kept for reuse if they fit."""

    def __init__(self, network: Network, sequences: Sequences) -> None:
        self._network, self._sequences = network, sequences
        fits = sequences.prefix_count <= network.cost.rows(NUMBERS_PER_TRACE)
        self._kept = list(self._run()) if fits else None

    def __iter__(self) -> Iterator[tuple[np.ndarray, Outputs]]:
        return iter(self._kept or self._run())

    def _run(self) -> Iterator[tuple[np.ndarray, Outputs]]:
        done = 0
        for chunk in self._sequences.chunks(prefixes_per_trace(self._network)):
            places, outputs = answered(self._network, chunk)
            yield places + done, outputs
            done += chunk.prefix_count

    def tally(
        self, path: np.ndarray, states: int, members: States | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Per state and label: the share of prefixes with it on top, and its mean probability.

        A state without a prefix takes those of its entry in `members`, or else of all prefixes.
        """
        votes, sums = np.zeros((2, states, len(self._network.labels)))
        for places, (scores, top) in self:
            np.add.at(votes, (path[places], top), 1)
            sums += pair_counts(path[places], np.arange(len(top)), (states, len(top))) @ scores
        silent = np.flatnonzero(~votes.any(axis=1))
        if members is None:
            votes[silent], sums[silent] = votes.sum(axis=0), sums.sum(axis=0)
        else:
            sums[silent], top = self._network.read(members[silent])
            votes[silent, top] = 1
        counts = votes.sum(axis=1, keepdims=True)
        return votes / counts, sums / counts


class Extremes:
    """Gathers `ScoreRanges`."""

    def __init__(self, states: int, labels: int) -> None:
        self._low = np.full((states, labels + 1), np.inf, np.float32)
        self._high = -self._low

    def add(self, states: np.ndarray, scores: np.ndarray) -> None:
        order = np.argsort(states)
        found, firsts = np.unique(states[order], return_index=True)
        if scores.shape[1] < MANY_LABELS:
            values = _with_lead(scores[order])
            self._widen(found, *(end.reduceat(values, firsts) for end in (np.minimum, np.maximum)))
            return
        for state, members in zip(found, np.split(order, firsts[1:]), strict=False):
            for rows in cached_rows(len(members), scores.shape[1]):
                values = _with_lead(scores[members[rows]])
                self._widen(state, values.min(axis=0), values.max(axis=0))

    def _widen(self, states: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        self._low[states] = np.minimum(self._low[states], low)
        self._high[states] = np.maximum(self._high[states], high)

    def around(self, means: np.ndarray) -> ScoreRanges:
        """The ranges. A state without a member has its mean alone."""
        silent = np.flatnonzero(np.isinf(self._low[:, 0]))
        self.add(silent, means[silent])
        return ScoreRanges(self._low, self._high)


def answered(network: Network, sequences: Sequences) -> tuple[np.ndarray, Outputs]:
    """The prefixes on which the network has an output, and those outputs."""
    scores, top = network.answers(sequences, every_prefix=True)
    places = np.arange(len(top)) if network.answers_empty else sequences.steps
    return places, Outputs(scores[places], top[places])


def _with_lead(scores: np.ndarray) -> np.ndarray:
    values = np.zeros((len(scores), scores.shape[1] + 1), np.float32)
    values[:, :-1] = scores
    rows, top = np.arange(len(scores)), scores.argmax(axis=1)
    best, values[rows, top] = values[rows, top], 0
    values[:, -1], values[rows, top] = best - values.max(axis=1), best
    return values
