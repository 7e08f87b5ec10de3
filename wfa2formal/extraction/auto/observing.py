"""Putting every prefix of the sample in a state, for the observed counts."""

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.automata.running import single_path
from wfa2formal.extraction.auto.hypothesis import Hypothesis
from wfa2formal.extraction.auto.outcomes import look_up
from wfa2formal.extraction.auto.prefix_tree import PrefixTree
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.tracing import prefixes_per_trace, traces
from wfa2formal.sequences import Sequences

BLACK_BOX_TOKENS = 4_000_000
ATTEMPTS = 6
UNKNOWN = -1


def sample_path(
    job: Job, trie: PrefixTree, hypothesis: Hypothesis, rng: np.random.Generator
) -> np.ndarray:
    """The state of each prefix of the whole sample."""
    automaton, sample, network = hypothesis.automaton, job.sample, job.network
    if job.kind == "moore" or (hypothesis.closed and automaton.deterministic):
        return single_path(automaton, sample)
    if hypothesis.locate is not None:
        return np.concatenate(
            [hypothesis.locate(it).astype(np.int32) for it in traces(network, sample)]
        )
    # A black box rereads every prefix, so only so many sequences can be read at each step.
    cost = float(np.square(sample.lengths).sum()) / 2 if network.black_box else 0
    share, parts = BLACK_BOX_TOKENS / max(cost, BLACK_BOX_TOKENS), []
    for chunk in sample.chunks(prefixes_per_trace(network)):
        read = rng.random(len(chunk)) < share
        outputs = network.answers(chunk.select(np.flatnonzero(read)), every_prefix=True)
        outcomes = np.full(chunk.prefix_count, UNKNOWN)
        outcomes[np.repeat(read, chunk.lengths + 1)] = trie.outcome_of(outputs)
        parts.append(_guided_path(automaton, hypothesis.outcome, chunk, outcomes, rng))
    return np.concatenate(parts)


def _guided_path(
    automaton: Automaton,
    state_outcomes: np.ndarray,
    sequences: Sequences,
    outcomes: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """A random path for each sequence that keeps to the outcomes of the network's own outputs."""
    rows = automaton.rows
    bounds = np.cumsum(rows.data)  # row r covers (r, r + 1]
    traffic = np.bincount(rows.indices, rows.data, automaton.states)
    hubs = {int(state_outcomes[state]): int(state) for state in np.argsort(traffic, kind="stable")}
    fallback = look_up(hubs, np.maximum(outcomes, 0), UNKNOWN)
    fallback[outcomes == UNKNOWN] = UNKNOWN
    path = np.full(sequences.prefix_count, automaton.start, np.int32)
    order, columns = sequences.columns()
    starts = sequences.empty_prefixes[order]
    for step, tokens in enumerate(columns, 1):
        places = starts[: len(tokens)] + step
        row = automaton.row_of[path[places - 1], automaton.token_class[tokens]]
        for _ in range(ATTEMPTS):
            drawn = np.searchsorted(bounds, row + rng.random(len(row)))
            path[places] = rows.indices[np.clip(drawn, rows.indptr[row], rows.indptr[row + 1] - 1)]
            astray = (fallback[places] != UNKNOWN) & (
                state_outcomes[path[places]] != outcomes[places]
            )
            places, row = places[astray], row[astray]
            if not len(places):
                break
        path[places] = fallback[places]
    return path
