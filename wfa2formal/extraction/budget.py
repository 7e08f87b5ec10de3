"""Sizing an extraction's work to its time budget. Without one, nothing is ever cut."""

import math
import time
from collections.abc import Iterator

import numpy as np

from wfa2formal.deadline import Deadline
from wfa2formal.extraction.tracing import subsample
from wfa2formal.networks import Network
from wfa2formal.sequences import Sequences

LEARNING_SHARE = 0.65  # the rest is for counting the sample and measuring fidelity
TIMING_SHARE, TIMING_SECONDS = 0.01, 0.05  # a call this long shows the network's speed
MOST_TIMED = 4096  # inputs; a larger batch is no faster for each


class TimeBudget:
    """Learning stops at `learning`, and everything at `end`."""

    def __init__(self, network: Network, sample: Sequences, end: Deadline) -> None:
        self.end, self.limited = end, end != Deadline()
        self.learning = end.share(LEARNING_SHARE)
        self._speed = _outputs_per_second(network, sample, end) if self.limited else math.inf

    def outputs(self, wanted: int, share: float) -> int:
        """As many of the network's outputs as that share of the time left for learning buys."""
        return int(min(wanted, 1 + self._speed * share * self.learning.left))

    def affords(self, outputs: int, share: float) -> bool:
        return self.outputs(outputs, share) == outputs

    def part(self, sequences: Sequences, share: float) -> Sequences:
        """The sequences, or a random part of them, that can be read at every step."""
        prefixes = self.outputs(sequences.prefix_count, share)
        if prefixes == sequences.prefix_count:
            return sequences
        filled = sequences.select(np.flatnonzero(sequences.lengths))
        part = subsample(filled, prefixes, np.random.default_rng(0))
        return part.select(np.arange(len(part)), np.minimum(part.lengths, prefixes))


def paced(sequences: Sequences, most: int, deadline: Deadline) -> Iterator[Sequences]:
    """Consecutive chunks of up to about `most` prefixes, until the deadline.

    Each is sized by how long the caller took over the one before, so that little work is lost.
    """
    if deadline == Deadline():
        yield from sequences.chunks(most)
        return
    starts, done, size = sequences.empty_prefixes, 0, 1.0
    while done < len(sequences) and not deadline.passed:
        past = max(int(np.searchsorted(starts, starts[done] + size)), done + 1)
        chunk, started = sequences.select(np.arange(done, past)), time.monotonic()
        yield chunk
        speed = chunk.prefix_count / (time.monotonic() - started + 1e-9)
        done, size = past, min(most, 8 * chunk.prefix_count, speed * deadline.left / 2)


def _outputs_per_second(network: Network, sample: Sequences, end: Deadline) -> float:
    """Timed on ever more of the sample's prefixes, as a batch costs less for each."""
    rng, count = np.random.default_rng(0), 1
    enough = min(TIMING_SHARE * end.left, TIMING_SECONDS)
    while True:
        inputs = sample.prefixes(rng.integers(sample.prefix_count, size=count))
        started = time.monotonic()
        network.answers(inputs, every_prefix=False)
        seconds = time.monotonic() - started + 1e-9
        # The first call may be slow for other reasons, and is trusted only if it is very slow.
        if count >= MOST_TIMED or seconds > enough * (1 if count > 1 else 5):
            return (count if network.cost.rereads else inputs.prefix_count) / seconds
        count *= 2
