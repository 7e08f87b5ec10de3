"""The steps of the method in order: trace, count patterns, cluster, add context, count, fill."""

import logging
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.errors import LimitError, UsageError
from wfa2formal.extraction.counting import count_steps, shortest_examples
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.observing import observe
from wfa2formal.extraction.tally import Answers, answered
from wfa2formal.extraction.tracing import prefixes_per_trace, subsample
from wfa2formal.extraction.zhang.clustering import cluster_centres
from wfa2formal.extraction.zhang.context import Contexts
from wfa2formal.extraction.zhang.filling import transitions
from wfa2formal.extraction.zhang.patterns import (
    WANTED_PATTERNS,
    choose_levels,
    choose_top_k,
    patterns,
)
from wfa2formal.nearest import nearest
from wfa2formal.networks import Capability, Network, Outputs
from wfa2formal.sequences import Sequences

log = logging.getLogger(__name__)

Fill = Literal["synonym", "uniform"]
Features = Literal["hidden", "output"]

FITTED_PREFIXES = 30_000  # k-means takes most of the time, and more points move it little
WORD_SIZED_VOCABULARY = 200  # among fewer tokens, the nearest embedding is no synonym
MOST_CHOSEN_CLUSTERS, MAX_CLUSTERS = 1_000, 5_000  # k-means takes seconds, and minutes
MAX_TABLE_ENTRIES = 50_000_000  # states x tokens, and states x labels: hundreds of megabytes


def extract_zhang(job: Job) -> Automaton:
    network, options, rng = job.network, job.options, np.random.default_rng(job.options.seed)
    building, context = job.budget.part(job.building, 0.15), options.context or 1  # read four times
    fill, features = _fill(network, options.fill), _features(network, options.features)
    survey = subsample(building, min(FITTED_PREFIXES, prefixes_per_trace(network)), rng)
    answers = Answers(network, building)
    size = _Size(int(options.clusters or 0))
    if not size.clusters:
        size = _size(network, survey, answers, options.top_k, options.levels)
    clusters, notes = min(size.clusters, job.states or size.clusters), size.notes
    if clusters < size.clusters:
        notes.append(f"The limit on states cut {size.clusters:,} clusters to {clusters:,}.")
    if clusters > MAX_CLUSTERS:
        raise LimitError(
            f"The method 'paper' allows `clusters` up to {MAX_CLUSTERS:,}, and this run needs "
            f"{clusters:,}. Give a lower `--clusters`."
        )
    _refuse_large_tables(network, clusters)

    log.info("Fitting %d clusters", clusters)
    centres = cluster_centres(
        _configurations(network, survey, features), clusters, rng, job.budget.learning.share(0.5)
    )
    clustered = _clusters(network, building, features, centres)
    contexts = Contexts.of(
        building, clustered, clusters=len(centres), length=context, most=job.states
    )
    states, used = len(contexts), len(np.unique(contexts.tuples[:, -1]))
    _refuse_large_tables(network, states)
    if used < clusters:
        notes.append(f"The configurations fill only {used:,} of {clusters:,} clusters.")
    if states < contexts.seen:
        notes.append(
            f"The limit on states kept {states:,} of {contexts.seen:,} contexts. Each of the "
            "others joined the commonest context that ends in the same cluster."
        )

    log.info("Counting and filling the rows of %d states", states)
    path = contexts.states(building, clustered)
    final, scores = answers.tally(path, states)
    embeddings = network.embeddings if fill == "synonym" else None
    rows = transitions(count_steps(building, path, states), len(network.alphabet), embeddings)
    settings = {"clusters": used, "context": int(context), "fill": fill, "features": features}
    automaton = job.automaton(
        **rows._asdict(),
        start=int(path[0]),
        token_class=np.arange(len(network.alphabet)),
        top=final.argmax(axis=1),
        scores=scores,
        final=final,
        examples=shortest_examples(building, path, states),
        provenance=job.provenance("paper", settings=size.settings | settings, notes=notes),
    )

    def locate(chunk: Sequences) -> tuple[np.ndarray, Outputs]:
        path = contexts.states(chunk, _clusters(network, chunk, features, centres))
        return path, network.answers(chunk, every_prefix=True)

    return observe(job, automaton, locate)


def _fill(network: Network, fill: Fill | None) -> Fill:
    if network.embeddings is None:
        if fill == "synonym":
            raise UsageError(
                "Synonym fill needs token embeddings, and none were found in this network. "
                "Use `--fill uniform`."
            )
        return "uniform"
    return fill or ("synonym" if len(network.alphabet) >= WORD_SIZED_VOCABULARY else "uniform")


def _features(network: Network, features: Features | None) -> Features:
    hidden = network.offers(Capability.RESUME)
    if features == "hidden" and not hidden:
        raise UsageError(
            f"There are no hidden states to cluster. {network.description} Use `--features output`."
        )
    return features or ("hidden" if hidden else "output")


def _refuse_large_tables(network: Network, states: int) -> None:
    width, what = max((len(network.alphabet), "tokens"), (len(network.labels), "labels"))
    if states * width > MAX_TABLE_ENTRIES:
        raise LimitError(
            f"{states:,} states by {width:,} {what} is past the limit of {MAX_TABLE_ENTRIES:,} "
            f"for the method 'paper'. Give `--states {MAX_TABLE_ENTRIES // width}` or fewer."
        )


@dataclass(frozen=True)
class _Size:
    """A number of clusters, and how it came about."""

    clusters: int
    settings: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def _size(
    network: Network, survey: Sequences, answers: Answers, top_k: int | None, levels: int | None
) -> _Size:
    """As many clusters as patterns, unless a choice that was left to us makes that useless."""
    notes = []
    if top_k is not None and top_k > len(network.labels):
        raise UsageError(f"`top-k` is {top_k}, and the network has {len(network.labels)} labels.")
    outputs = answered(network, survey)[1]
    k = int(top_k or choose_top_k(outputs.scores))
    t = int(levels or choose_levels(outputs, k))
    if levels is None and t > 1:
        notes.append(
            f"One confidence level gives too few patterns ({len(patterns(outputs, k, 1))}), so "
            f"{t} levels are used. `--levels` overrides this."
        )

    found: set[bytes] = set()
    for _, part in answers:
        found |= patterns(part, k, t)
        if len(found) > MAX_CLUSTERS:
            break
    clusters = len(found)
    if levels is None and t > 1:
        clusters = max(clusters, WANTED_PATTERNS)
    if levels is None or top_k is None:
        clusters = min(clusters, MOST_CHOSEN_CLUSTERS)
    if clusters != len(found):
        count = f"over {MAX_CLUSTERS:,}" if len(found) > MAX_CLUSTERS else f"{len(found):,}"
        notes.append(
            f"There are {count} patterns, and {clusters:,} clusters are used instead. "
            "`--clusters` overrides this."
        )
    return _Size(clusters, {"top_k": k, "levels": t}, notes)


def _configurations(network: Network, sequences: Sequences, features: Features) -> np.ndarray:
    """What is clustered, per prefix."""
    if features == "hidden":
        return network.hidden(network.trace(sequences))
    scores = network.answers(sequences, every_prefix=True).scores.astype(np.float32)
    if not network.answers_empty:
        scores[sequences.empty_prefixes] = -1  # no output: far from every distribution
    return scores


def _clusters(
    network: Network, sequences: Sequences, features: Features, centres: np.ndarray
) -> np.ndarray:
    """The cluster of each prefix."""
    chunks = sequences.chunks(prefixes_per_trace(network))
    path = np.concatenate(
        [nearest(_configurations(network, chunk, features), centres) for chunk in chunks]
    )
    # Rounding must not give the one start configuration two clusters.
    start = _configurations(network, Sequences.of([[]]), features)
    path[sequences.empty_prefixes] = nearest(start, centres)
    return path
