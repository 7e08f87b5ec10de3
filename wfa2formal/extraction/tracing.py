"""Running a sample through the network in bounded memory."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wfa2formal.networks import Network, Outputs, States
from wfa2formal.sequences import Sequences

log = logging.getLogger(__name__)

NUMBERS_PER_TRACE = 1 << 25


@dataclass(frozen=True)
class Trace:
    """The network's state and output on every prefix of some sequences."""

    sequences: Sequences
    states: States
    outputs: Outputs


def trace(network: Network, sequences: Sequences) -> Trace:
    states = network.trace(sequences)
    return Trace(sequences, states, network.read(states))


def prefixes_per_trace(network: Network) -> int:
    """How many prefixes fit in memory comfortably."""
    return max(1, NUMBERS_PER_TRACE // max(128, network.start().size + len(network.labels)))


def traces(network: Network, sequences: Sequences) -> Iterator[Trace]:
    """Traces of all the sequences, in order, a part at a time."""
    done = 0
    for chunk in sequences.chunks(prefixes_per_trace(network)):
        yield trace(network, chunk)
        done += len(chunk)
        log.info("Traced %d of %d sequences", done, len(sequences))


def subsample(sequences: Sequences, prefixes: int, rng: np.random.Generator) -> Sequences:
    """Random whole sequences, in random order, with about that many prefixes together."""
    order = rng.permutation(len(sequences))
    count = 1 + np.searchsorted(np.cumsum(sequences.lengths[order] + 1), prefixes)
    return sequences.select(order[:count])
