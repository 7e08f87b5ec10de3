"""Running the whole sample past a learned automaton, for its counts and its ranges of scores."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from wfa2formal.automata import Automaton, ScoreRanges
from wfa2formal.automata.running import single_path
from wfa2formal.deadline import OutOfTime
from wfa2formal.extraction.budget import paced
from wfa2formal.extraction.chain import observed_chain
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.tally import Extremes
from wfa2formal.extraction.tracing import MOST_PREFIXES, prefixes_per_trace
from wfa2formal.networks import Outputs
from wfa2formal.sequences import Sequences

log = logging.getLogger(__name__)

REREAD_TOKENS = 4_000_000  # some seconds' work; the cost grows with the square of the length
CHEAP_TOKENS = 500_000  # a fraction of a second, which ranges of scores are always worth
AUDITED = 200  # inputs; 95% of audits then notice what moves `eventually L` by 0.015
ATTEMPTS = 6  # then a row is taken to have no target of the wanted outcome
ANY = -1

Locator = Callable[[Sequences], tuple[np.ndarray, Outputs]]  # each prefix's state and output


def observe(
    job: Job,
    automaton: Automaton,
    locate: Locator | None = None,
    members: Extremes | None = None,
    *,
    reliable: bool = False,
) -> Automaton:
    """By default a prefix is where the automaton takes it. `members` are known already.

    A `reliable` automaton has passed tests on the sample, so its labels may stand in for those of
    a black box, unless queries ask for the network's own.
    """
    network, sample, rng = job.network, job.sample, np.random.default_rng(job.options.seed)
    extremes = members or Extremes(*automaton.scores.shape)
    costs = network.cost.tokens(sample.lengths)
    may_skip = network.cost.rereads and not job.focus.ranges
    eligible = may_skip and reliable and job.focus.conditions is None
    trusted = eligible and costs.sum() > CHEAP_TOKENS and _stands_in(job, automaton)
    capped = trusted or (may_skip and costs.sum() > REREAD_TOKENS)
    readable = sample
    if capped or job.budget.limited:  # whatever is read must be a fair part
        order = rng.permutation(len(sample))
        sample = readable = sample.select(order)
        if capped:
            fits = np.cumsum(costs[order]) <= (0 if trusted else REREAD_TOKENS)
            readable = sample.select(np.flatnonzero(fits))

    paths, tops, read = [], [], 0
    with suppress(OutOfTime):
        for chunk in paced(readable, prefixes_per_trace(network), job.budget.end.share(0.5)):
            with network.until(job.budget.end.share(0.7)):
                if locate is None:
                    path = single_path(automaton, chunk)
                    outputs = network.answers(chunk, every_prefix=True)
                else:
                    path, outputs = locate(chunk)
            # In a state that no input reaches, a prefix's scores would escape every claim.
            if len(lost := chunk.steps[~automaton.entered[path[chunk.steps]]]):
                path[lost] = random_path(automaton, chunk, rng)[lost]
            places = slice(None) if network.answers_empty else chunk.steps
            extremes.add(path[places], outputs.scores[places])
            paths.append(path.astype(np.int32))
            tops.append(outputs.top.astype(np.int32))
            read += len(chunk)
            log.info("Counted %d of %d sequences", read, len(sample))
    counted, deadline = read, job.budget.end.share(0.3)
    for chunk in sample.select(np.arange(read, len(sample))).chunks(MOST_PREFIXES):
        if deadline.passed and sum(map(len, paths)) >= MOST_PREFIXES:
            break
        paths.append(random_path(automaton, chunk, rng))
        tops.append(automaton.top.astype(np.int32)[paths[-1]])
        counted += len(chunk)
        if capped and not trusted:  # one call for each sequence keeps `finally` exact
            with suppress(OutOfTime), network.until(deadline):
                tops[-1][chunk.whole_prefixes] = network.answers(chunk, every_prefix=False).top

    notes, ranges = automaton.provenance.notes, extremes.around(automaton.scores)
    if read < len(sample):
        ranges = ScoreRanges.unknown(*automaton.scores.shape)
        note = (
            f"The network read {read:,} of the {len(sample):,} sequences at every step, so states "
            f"have no ranges of scores. The counts of {counted - read:,} more have the "
            "automaton's labels. For ranges, extract with queries that mention a score."
        )
        notes, sample = [*notes, note], sample.select(np.arange(counted))
    path, top = np.concatenate(paths), np.concatenate(tops)
    top[sample.empty_prefixes] = automaton.top[automaton.start]
    observed, clock = observed_chain(
        sample, path, top, job.options.clock, job.budget.end.share(0.2)
    )
    settings = automaton.provenance.settings | {"clock": int(clock)}
    return replace(
        automaton,
        observed=observed,
        ranges=ranges,
        scores=np.clip(automaton.scores.astype(np.float32), *(end[:, :-1] for end in ranges)),
        provenance=replace(automaton.provenance, notes=notes, settings=settings),
    )


def _stands_in(job: Job, automaton: Automaton) -> bool:
    """Whether it has every label, and shows the network's set of them along some random inputs.

    A learner's tests skip most prefixes, and errors that are rare per step add up along an input.
    """
    network, labels, rng = job.network, len(automaton.labels), np.random.default_rng(0)
    if len(np.unique(automaton.top[automaton.entered])) < labels:
        return False
    inputs = job.sample.select(rng.permutation(len(job.sample))[:AUDITED])
    audit, reading = (network.cost.tokens(it.lengths).sum() for it in (inputs, job.sample))
    if 2 * audit > min(reading, REREAD_TOKENS):
        return False
    with suppress(OutOfTime), network.until(job.budget.end.share(0.2)):
        for chunk in inputs.chunks(prefixes_per_trace(network)):
            owners = labels * np.repeat(np.arange(len(chunk)), chunk.lengths)
            own = automaton.top[random_path(automaton, chunk, rng)]
            true = network.answers(chunk, every_prefix=True).top
            if len(np.setxor1d(owners + own[chunk.steps], owners + true[chunk.steps])):
                return False
        return True
    return False


def random_path(
    automaton: Automaton,
    sequences: Sequences,
    rng: np.random.Generator,
    wanted: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """A path for each sequence. It keeps to the `wanted` outcomes, of states and of prefixes."""
    rows, hubs = automaton.rows, np.full(sequences.prefix_count, ANY)
    own, outcomes = wanted or (automaton.top, hubs)
    if wanted:  # where no step has the outcome, the path jumps to its most entered state
        by_traffic = np.argsort(np.bincount(rows.indices, rows.data, len(own)), kind="stable")
        table = np.full(max(own.max(), outcomes.max()) + 1, ANY)
        table[own[by_traffic]] = by_traffic
        hubs = table[outcomes]
    bounds = np.cumsum(rows.data)  # row r covers (r, r + 1]
    path = np.full(sequences.prefix_count, automaton.start, np.int32)
    order, columns = sequences.columns()
    starts = sequences.empty_prefixes[order]
    for step, tokens in enumerate(columns, 1):
        places = starts[: len(tokens)] + step
        row = automaton.row_of[path[places - 1], automaton.token_class[tokens]]
        for _ in range(ATTEMPTS):
            drawn = np.searchsorted(bounds, row + rng.random(len(row)))
            path[places] = rows.indices[np.clip(drawn, rows.indptr[row], rows.indptr[row + 1] - 1)]
            astray = (hubs[places] != ANY) & (own[path[places]] != outcomes[places])
            places, row = places[astray], row[astray]
            if not len(places):
                break
        path[places] = hubs[places]
    return path
