"""Whether an automaton was made from this network, and not from other weights or other code."""

import numpy as np

from wfa2formal.automata import COVERING, Automaton, Fingerprint
from wfa2formal.errors import AutomatonError
from wfa2formal.extraction.counting import first_in_groups
from wfa2formal.extraction.fidelity import measure, require_same_outputs
from wfa2formal.extraction.stress import covering_inputs
from wfa2formal.networks import Network
from wfa2formal.sequences import Sequences

# Random inputs stay short enough that a chaotic network does not blow rounding up.
PROBE_LENGTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
MOST_CALLS = 24  # of a black box, which may be slow
# Scores are compared as logarithms, so that saturated ones count. Machines differ far less.
SCORE_FLOOR, SCORE_TOLERANCE = 1e-4, 0.01
MOST_IMPURE = 0.2  # of examples; rare labels share states, and rounding breaks ties
COVERING_INPUTS, FIDELITY_SLACK = 300, 0.1  # chance gives such a drop less than once in 10,000


def fingerprint(automaton: Automaton, network: Network, sample: Sequences) -> Fingerprint:
    """The outputs on random inputs, and on examples, which reach what random inputs do not."""
    lengths = np.minimum(PROBE_LENGTHS, sample.lengths.max())
    tokens = np.random.default_rng(0).integers(len(automaton.alphabet), size=lengths.sum())
    examples = _examples(automaton, MOST_CALLS - len(lengths))[1]
    short = examples.select(np.flatnonzero(examples.lengths <= PROBE_LENGTHS[-1]))
    inputs = Sequences.chain(Sequences.from_lengths(tokens, lengths), short)
    return Fingerprint(inputs, network.answers(inputs, every_prefix=False).scores)


def require_own(automaton: Automaton, network: Network) -> None:
    """Raise `AutomatonError` unless the automaton comes from this network, or from none."""
    network.require_fit(automaton.alphabet)
    require_same_outputs(automaton, network)
    if not (digest := automaton.provenance.network_digest):
        return
    remedy = "Extract it again, or use the network that it came from."
    if digest != network.digest:
        raise AutomatonError(
            f"The automaton was extracted from other weights than this network's. {remedy}"
        )
    if automaton.alphabet.codebook is not None:
        network = network.bind(Sequences.of([[0]]), alphabet=automaton.alphabet)[0]
    compare = _by_records if automaton.fingerprint is None else _by_fingerprint
    if difference := compare(automaton, network):
        raise AutomatonError(
            "The automaton was extracted from a network with the same weights that behaves "
            f"differently, so its code or its card has changed: {difference}. {remedy}"
        )


def _by_fingerprint(automaton: Automaton, network: Network) -> str | None:
    assert automaton.fingerprint is not None
    inputs, then = automaton.fingerprint
    now = network.answers(inputs, every_prefix=False).scores
    gaps = np.abs(np.log((now + SCORE_FLOOR) / (then + SCORE_FLOOR)))
    if gaps.max() <= SCORE_TOLERANCE:
        return None
    row, label = np.argwhere(~(gaps <= SCORE_TOLERANCE))[0]
    text = " ".join(automaton.alphabet.decode(inputs[row]))[:80]
    return (
        f"after {text!r}, the label {automaton.labels[label]!r} scored {then[row, label]:.4g} "
        f"and now scores {now[row, label]:.4g}"
    )


def _by_records(automaton: Automaton, network: Network) -> str | None:
    """A file of version 1 has only its states' examples and its measured fidelity."""
    record = automaton.provenance
    if automaton.examples is None:
        return None
    covering = record.fidelity.get(COVERING)
    learned = record.method == "auto" and automaton.states >= len(automaton.labels)
    if learned and (automaton.kind == "wfa" or (covering and covering.consistency_rate == 1)):
        states, examples = _examples(automaton, MOST_CALLS)
        wrong = np.sum(network.answers(examples, every_prefix=False).top != automaton.top[states])
        if wrong > MOST_IMPURE * len(states):
            return f"{wrong} of {len(states)} states' examples now have another label"
        if network.cost.rereads:
            return None
    inputs = covering_inputs(automaton, COVERING_INPUTS, np.random.default_rng(0))
    if network.cost.rereads:
        calls = np.ones(len(inputs)) if network.task == "classifier" else inputs.lengths + 1
        inputs = inputs.select(np.flatnonzero(np.cumsum(calls) <= MOST_CALLS))
    now = measure(automaton, network, inputs)
    if covering and now and now.consistency_high < covering.consistency_low - FIDELITY_SLACK:
        return (
            f"on {COVERING} inputs they agreed {covering.consistency_rate:.0%} of the time, "
            f"and now {now.consistency_rate:.0%}"
        )
    return None


def _examples(automaton: Automaton, most: int) -> tuple[np.ndarray, Sequences]:
    """Some states, one of each label first, and their examples. None of those is empty."""
    assert automaton.examples is not None
    lengths, order = automaton.examples.lengths, np.random.default_rng(0).random(automaton.states)
    order[first_in_groups(automaton.top, order + (lengths == 0))] -= 1
    states = np.argsort(order)
    states = states[lengths[states] > 0][:most]
    return states, automaton.examples.select(states)
