"""What the network answers on every prefix and in each state, in bounded memory."""

from collections.abc import Iterator

import numpy as np

from wfa2formal.extraction.counting import pair_counts
from wfa2formal.extraction.tracing import NUMBERS_PER_TRACE, prefixes_per_trace
from wfa2formal.networks import Network, Outputs
from wfa2formal.sequences import Sequences


class Answers:
    """The outputs on all prefixes that have one, a part at a time. Kept for reuse if they fit."""

    def __init__(self, network: Network, sequences: Sequences) -> None:
        self._network, self._sequences = network, sequences
        fits = sequences.prefix_count * len(network.labels) <= NUMBERS_PER_TRACE
        self._kept = list(self._run()) if fits else None

    def __iter__(self) -> Iterator[tuple[np.ndarray, Outputs]]:
        """Places in an array per prefix, and the outputs there."""
        return iter(self._kept or self._run())

    def _run(self) -> Iterator[tuple[np.ndarray, Outputs]]:
        done = 0
        for chunk in self._sequences.chunks(prefixes_per_trace(self._network)):
            places, outputs = answered(self._network, chunk)
            yield places + done, outputs
            done += chunk.prefix_count

    def tally(self, path: np.ndarray, states: int) -> tuple[np.ndarray, np.ndarray]:
        """Per state and label: how often the label was on top, and the sum of its probabilities."""
        votes, sums = np.zeros((2, states, len(self._network.labels)))
        for places, (scores, top) in self:
            np.add.at(votes, (path[places], top), 1)
            sums += pair_counts(path[places], np.arange(len(top)), (states, len(top))) @ scores
        return votes, sums


def answered(network: Network, sequences: Sequences) -> tuple[np.ndarray, Outputs]:
    """The prefixes on which the network has an output, and those outputs."""
    scores, top = network.answers(sequences, every_prefix=True)
    places = np.arange(len(top)) if network.answers_empty else sequences.steps
    return places, Outputs(scores[places], top[places])
