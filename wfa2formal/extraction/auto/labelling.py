"""The network's outputs along some inputs, as far as they are affordable."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wfa2formal.extraction.tracing import prefixes_per_trace
from wfa2formal.networks import Network, Outputs
from wfa2formal.sequences import Sequences

SPOT_CHECKS = 2  # keeps the cost of a black box linear in the length


@dataclass(frozen=True)
class LabelledInputs:
    inputs: Sequences
    places: np.ndarray  # the prefixes that were read, in order
    top: np.ndarray  # at those places, as are the next two
    confidence: np.ndarray  # the top label's score
    outcome: np.ndarray
    weight: np.ndarray  # of each place; they sum to 1

    def per_prefix(self, values: np.ndarray) -> np.ndarray:
        """Values at the places, spread into an array per prefix with zeros between them."""
        spread = np.zeros(self.inputs.prefix_count, values.dtype)
        spread[self.places] = values
        return spread


def label_inputs(
    network: Network,
    inputs: Sequences,
    rng: np.random.Generator,
    spot_checks: int = SPOT_CHECKS,
    outcome_of: Callable[[Outputs], np.ndarray] = lambda outputs: outputs.top,
) -> LabelledInputs:
    """Read every step. A black box reads whole inputs and, of each, `spot_checks` random steps.

    Fidelity counts a classifier's whole inputs and queries read every step, so each has half the
    weight.
    """
    steps, weight = inputs.steps, np.zeros(inputs.prefix_count)
    if network.cost.rereads:
        steps = rng.permutation(steps)[: spot_checks * len(inputs)]
    weight[steps] = 1 / max(len(steps), 1)
    if network.cost.rereads or network.task == "classifier":
        weight[inputs.whole_prefixes[inputs.lengths > 0]] += 1 / len(inputs)
    places = np.flatnonzero(weight)
    every_prefix, parts = not network.cost.rereads, []
    asked = inputs if every_prefix else inputs.prefixes(places)
    for chunk in asked.chunks(prefixes_per_trace(network)):
        scores, top = outputs = network.answers(chunk, every_prefix=every_prefix)
        parts.append((top, scores[np.arange(len(top)), top], outcome_of(outputs)))
    kept = places if every_prefix else slice(None)
    top, confidence, outcome = (np.concatenate(part)[kept] for part in zip(*parts, strict=True))
    return LabelledInputs(inputs, places, top, confidence, outcome, weight[places] / weight.sum())
