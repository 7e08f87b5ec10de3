"""What the network answers in each state, summed in bounded memory."""

import numpy as np

from wfa2formal.extraction.counting import pair_counts
from wfa2formal.extraction.tracing import prefixes_per_trace
from wfa2formal.networks import Network
from wfa2formal.sequences import Sequences


def answered_prefixes(network: Network, sequences: Sequences) -> np.ndarray:
    """The prefixes on which the network has an output, as places in an array per prefix."""
    return np.arange(sequences.prefix_count) if network.answers_empty else sequences.steps


def tally_outputs(
    network: Network, sequences: Sequences, path: np.ndarray, states: int
) -> tuple[np.ndarray, np.ndarray]:
    """Per state and label: how often the label was on top, and the sum of its probabilities."""
    shape = (states, len(network.labels))
    votes, sums, done = np.zeros(shape), np.zeros(shape), 0
    for chunk in sequences.chunks(prefixes_per_trace(network)):
        scores, top = network.answers(chunk, every_prefix=True)
        answered = answered_prefixes(network, chunk)
        members = path[answered + done]
        np.add.at(votes, (members, top[answered]), 1)
        sums += pair_counts(members, answered, (states, len(scores))) @ scores
        done += chunk.prefix_count
    return votes, sums
