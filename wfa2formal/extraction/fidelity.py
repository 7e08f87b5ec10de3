"""How closely an automaton follows its network."""

import logging
from statistics import NormalDist

import numpy as np

from wfa2formal.alphabet import Sample
from wfa2formal.automata import Automaton, Fidelity, RowSource
from wfa2formal.automata.ranking import Ranker, ranking
from wfa2formal.automata.running import distributions
from wfa2formal.deadline import Deadline, OutOfTime
from wfa2formal.errors import AutomatonError, SampleError, UsageError
from wfa2formal.extraction.budget import paced
from wfa2formal.extraction.tracing import prefixes_per_trace
from wfa2formal.networks import Network, require_network
from wfa2formal.networks.outputs import cached_rows
from wfa2formal.sequences import Sequences
from wfa2formal.threads import cores_for_the_network

log = logging.getLogger(__name__)

LANGUAGE_MODEL_NDCG_AT = 5  # as in the SPiCe competition
_Z = NormalDist().inv_cdf(0.975)


@cores_for_the_network()
def score(
    automaton: Automaton, network: Network, sample: Sample, *, ndcg_at: int | None = None
) -> Fidelity:
    """Compare an automaton with a network on a sample.

    A classifier is compared on whole sequences, a tagger on every step and a language model on
    every prefix. NDCG ranks `ndcg_at` labels: by default all, or five for a language model.

    >>> from wfa2formal import from_arrays
    >>> parity = from_arrays([[0, 1], [1, 0]], [0, 1], tokens="ab", labels=["even", "odd"])
    >>> even = Network.from_function(lambda _: [1, 0], vocabulary=["a", "b"], labels=parity.labels)
    >>> score(parity, even, ["a a", "a b"]).consistency_rate
    0.5
    """
    if ndcg_at is not None and ndcg_at < 1:
        raise UsageError(f"NDCG must rank at least 1 label, not {ndcg_at}.")
    require_network(network)
    network, sequences = network.bind(sample, alphabet=automaton.alphabet)
    require_same_outputs(automaton, network)
    if automaton.provenance.network_digest not in ("", network.digest):
        log.warning("The automaton was extracted from other weights than this network's.")
    if (fidelity := measure(automaton, network, sequences, ndcg_at)) is None:
        raise SampleError("Every sequence is empty, so the network gives nothing to compare with.")
    return fidelity


def require_same_outputs(automaton: Automaton, network: Network) -> None:
    if (network.labels, network.task) != (automaton.labels, automaton.task):
        raise AutomatonError(
            "The automaton and the network differ in their labels or their task. "
            "Use the card that the automaton was extracted from."
        )


def judged_prefixes(network: Network, sequences: Sequences) -> np.ndarray:
    """The prefixes on which fidelity counts, as places in an array per prefix."""
    if network.task == "classifier":
        return sequences.whole_prefixes[(sequences.lengths > 0) | network.answers_empty]
    if network.task == "language-model" and network.answers_empty:
        return np.arange(sequences.prefix_count)
    return sequences.steps


def measure(
    automaton: Automaton,
    network: Network,
    sequences: Sequences,
    ndcg_at: int | None = None,
    deadline: Deadline | None = None,
) -> Fidelity | None:
    """On the first sequences, as many as there is time for. None if they hold no prediction."""
    deadline = deadline or Deadline()
    labels, stepwise = len(network.labels), network.task != "classifier"
    depth = ndcg_at or (LANGUAGE_MODEL_NDCG_AT if network.task == "language-model" else labels)
    discounts = 1 / np.log2(np.arange(min(depth, labels)) + 2)
    row_use, constant_gains = np.zeros(len(RowSource)), np.zeros(labels)
    ranker, parts, done = Ranker(automaton.final, len(discounts)), [], 0
    for chunk in paced(sequences, prefixes_per_trace(network), deadline):
        try:
            outputs = network.answers(chunk, every_prefix=stepwise)
        except OutOfTime:
            break
        judged = judged_prefixes(network, chunk)
        owners = np.searchsorted(chunk.whole_prefixes, judged)
        places = judged if stepwise else owners
        predicted, ndcg = _predict(automaton, ranker, chunk, row_use)[judged], np.empty(len(places))
        for rows in cached_rows(len(places), labels):
            scores = outputs.scores[places[rows]]
            best = np.take_along_axis(scores, ranking(scores.copy(), depth), axis=1)
            ideal = best @ discounts + 1e-300
            ndcg[rows] = np.take_along_axis(scores, predicted[rows], axis=1) @ discounts / ideal
            constant_gains += (1 / ideal) @ scores
        parts.append((owners + done, outputs.top[places], predicted[:, 0], ndcg))
        done += len(chunk)
    if not any(len(part[0]) for part in parts):
        return None
    owners, wanted, given, ndcg = map(np.concatenate, zip(*parts, strict=True))

    commonest = int(np.bincount(wanted).argmax())
    constant_ranking = np.lexsort((-constant_gains, np.arange(labels) != commonest))[:depth]
    pairs, counts = np.unique(wanted.astype(np.int64) * labels + given, return_counts=True)
    return Fidelity(
        done,
        len(wanted),
        *mean_with_interval((wanted == given).astype(float), owners),
        *mean_with_interval(np.minimum(ndcg, 1), owners),
        constant_label=network.labels[commonest],
        constant_rate=float(np.mean(wanted == commonest)),
        constant_ndcg=float(constant_gains[constant_ranking] @ discounts / len(wanted)),
        confusion=np.column_stack([*np.divmod(pairs, labels), counts]).tolist(),
        row_shares={
            source.name.lower(): float(row_use[source] / max(row_use.sum(), 1))
            for source in RowSource
        },
    )


def _predict(
    automaton: Automaton, ranker: Ranker, sequences: Sequences, row_use: np.ndarray
) -> np.ndarray:
    """Each prefix's first labels. Adds the weight through each source of row to `row_use`."""
    outputs = np.empty((sequences.prefix_count, ranker.depth), np.int64)
    next_class = np.full(sequences.prefix_count, -1)
    next_class[sequences.steps - 1] = automaton.token_class[sequences.tokens]
    for prefixes, weights in distributions(automaton, sequences):
        outputs[prefixes] = ranker(weights)
        classes = np.repeat(next_class[prefixes], np.diff(weights.indptr))
        sources = automaton.row_source[weights.indices, classes]
        row_use += np.bincount(sources, weights.data * (classes >= 0), len(RowSource))
    return outputs


def mean_with_interval(values: np.ndarray, owners: np.ndarray) -> tuple[float, float, float]:
    """The mean of values in [0, 1], and Wilson's 95% interval around it.

    Steps of one sequence are not independent, so the interval uses the effective sample size that
    the spread between sequences implies.
    """
    mean = float(values.mean())
    size = float(np.count_nonzero(np.bincount(owners)))
    variance = float(np.sum(np.bincount(owners, values - mean) ** 2)) / len(values) ** 2
    if variance > 1e-24 and size > 1:
        size = mean * (1 - mean) / variance
    centre = (mean + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    reach = _Z * (mean * (1 - mean) / size + (_Z / (2 * size)) ** 2) ** 0.5 / (1 + _Z**2 / size)
    return mean, min(mean, max(0.0, centre - reach)), max(mean, min(1.0, centre + reach))
