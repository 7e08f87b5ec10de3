"""The default method. docs/extraction.md explains it."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.automata import Automaton, ScoreRanges
from wfa2formal.extraction.auto.hypothesis import Hypothesis
from wfa2formal.extraction.auto.observation_tree import ROOT, ObservationTree
from wfa2formal.extraction.auto.sizing import Validation, choose, most_states
from wfa2formal.extraction.auto.tuning import tune
from wfa2formal.extraction.auto.variants import Supply
from wfa2formal.extraction.holdout import hold_out
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.observing import Locator, observe, random_path
from wfa2formal.extraction.tally import Extremes
from wfa2formal.networks import Outputs
from wfa2formal.sequences import Sequences


def extract_auto(job: Job) -> Automaton:
    rng = np.random.default_rng(job.options.seed)
    seen, unseen = hold_out(job.building, job.options.seed + 1)
    if not len(seen.tokens):
        seen = job.building
    trie = ObservationTree(job, Supply(seen, len(job.network.alphabet), rng))
    best, reason = choose(
        replace(job, building=seen), trie, Validation(job, trie, unseen, rng), rng
    )
    automaton, locate = best.automaton, None
    if not (best.closed or automaton.deterministic):
        automaton = tune(job, automaton, trie.supply, rng)
    if job.kind == "wfa" and not (best.closed and automaton.deterministic):
        locate = best.locate or _by_outcomes(automaton, best, trie, rng)

    extremes, counted = Extremes(*automaton.scores.shape), best.members >= 0
    counted[ROOT] &= job.network.answers_empty
    for nodes, scores in trie.scores(len(counted)):
        extremes.add(best.members[nodes][counted[nodes]], scores[counted[nodes]])
    record = job.provenance("auto", settings={"learner": best.learner}, stopped=reason)
    automaton = observe(job, replace(automaton, provenance=record), locate, extremes)
    returns = automaton.start in automaton.nodes(observed=True).state[1:]
    if job.kind == "wfa" and returns and automaton.states < most_states(job, trie):
        return _with_own_start(automaton)
    return automaton


def _by_outcomes(
    automaton: Automaton, hypothesis: Hypothesis, trie: ObservationTree, rng: np.random.Generator
) -> Locator:
    def locate(chunk: Sequences) -> tuple[np.ndarray, Outputs]:
        outputs = trie.network.answers(chunk, every_prefix=True)
        wanted = hypothesis.outcome, trie.outcome_of(outputs)
        return random_path(automaton, chunk, rng, wanted), outputs

    return locate


def _with_own_start(automaton: Automaton) -> Automaton:
    """With a copy of the start, which stands for the empty input alone, as state 0."""
    assert automaton.observed and automaton.ranges and automaton.examples
    rows, old = automaton.rows, np.append(automaton.start, np.arange(automaton.states))
    tables = ("row_of", "row_source", "top", "scores", "final")
    state = np.append(0, automaton.nodes(observed=True).state[1:] + 1)
    return replace(
        automaton,
        start=0,
        rows=csr_array((rows.data, rows.indices + 1, rows.indptr), (rows.shape[0], len(old))),
        **{name: getattr(automaton, name)[old] for name in tables},
        ranges=ScoreRanges(*(end[old] for end in automaton.ranges)),
        observed=replace(automaton.observed, state=state),
        examples=Sequences.chain(Sequences.of([[]]), automaton.examples),
    )
