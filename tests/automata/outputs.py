"""An automaton's whole output on every prefix, which the product never needs at once."""

import numpy as np

from wfa2formal.automata.running import distributions


def step_outputs(automaton, sequences):
    """(prefixes, labels)"""
    outputs = np.empty((sequences.prefix_count, len(automaton.labels)))
    for prefixes, weights in distributions(automaton, sequences):
        outputs[prefixes] = weights @ automaton.final
    return outputs
