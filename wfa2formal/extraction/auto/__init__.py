"""The default method. docs/extraction.md explains it."""

from dataclasses import replace

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.extraction.auto.hypothesis import Hypothesis
from wfa2formal.extraction.auto.observation_tree import ROOT, ObservationTree
from wfa2formal.extraction.auto.sizing import choose
from wfa2formal.extraction.auto.tuning import tune
from wfa2formal.extraction.auto.validation import Validation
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
    reliable = best.closed or best.settled
    if not (reliable or automaton.deterministic):
        automaton = tune(job, automaton, trie.supply, rng)
    if job.kind == "wfa" and not (best.closed and automaton.deterministic):
        locate = best.locate or _by_outcomes(automaton, best, trie, rng)

    extremes, counted = Extremes(*automaton.scores.shape), best.members >= 0
    counted[ROOT] &= job.network.answers_empty
    for nodes, scores in trie.scores(len(counted)):
        extremes.add(best.members[nodes][counted[nodes]], scores[counted[nodes]])
    record = job.provenance("auto", settings={"learner": best.learner}, stopped=reason)
    automaton = replace(automaton, provenance=record)
    return observe(job, automaton, locate, extremes, reliable=reliable)


def _by_outcomes(
    automaton: Automaton, hypothesis: Hypothesis, trie: ObservationTree, rng: np.random.Generator
) -> Locator:
    def locate(chunk: Sequences) -> tuple[np.ndarray, Outputs]:
        outputs = trie.network.answers(chunk, every_prefix=True)
        wanted = hypothesis.outcome, trie.outcome_of(outputs)
        return random_path(automaton, chunk, rng, wanted), outputs

    return locate
