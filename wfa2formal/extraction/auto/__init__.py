"""The default method. docs/extraction.md explains it."""

from dataclasses import replace

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.extraction.auto.observing import observe
from wfa2formal.extraction.auto.pool import Pool
from wfa2formal.extraction.auto.sizing import Judge, choose
from wfa2formal.extraction.auto.tuning import tune
from wfa2formal.extraction.auto.variants import Supply
from wfa2formal.extraction.holdout import hold_out
from wfa2formal.extraction.job import Job


def extract_auto(job: Job) -> Automaton:
    rng = np.random.default_rng(job.seed)
    seen, unseen = hold_out(job.building, job.seed + 1)
    if not len(seen.tokens):
        seen = job.building
    pool = Pool(job, Supply(seen, len(job.network.alphabet), rng))
    draft, reason = choose(replace(job, building=seen), pool, Judge(pool, unseen, rng), rng)
    automaton = draft.automaton
    if not (draft.closed or automaton.deterministic):
        automaton = tune(job, automaton, pool.supply, rng)
    provenance = job.provenance("auto", settings={"learner": draft.learner}, stopped=reason)
    return replace(automaton, observed=observe(job, pool, draft, rng), provenance=provenance)
