"""The default method. docs/extraction.md explains it."""

from dataclasses import replace

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.errors import UsageError
from wfa2formal.extraction.auto.observing import sample_path
from wfa2formal.extraction.auto.prefix_tree import PrefixTree
from wfa2formal.extraction.auto.sizing import Validation, choose, most_states
from wfa2formal.extraction.auto.tuning import tune
from wfa2formal.extraction.auto.variants import Supply
from wfa2formal.extraction.clock import with_clock
from wfa2formal.extraction.counting import count_steps
from wfa2formal.extraction.holdout import hold_out
from wfa2formal.extraction.job import Job


def extract_auto(job: Job, *, clock: int | None = None) -> Automaton:
    rng = np.random.default_rng(job.seed)
    seen, unseen = hold_out(job.building, job.seed + 1)
    if not len(seen.tokens):
        seen = job.building
    learning = replace(job, building=seen, states=_states_to_learn(job, clock))
    trie = PrefixTree(job, Supply(seen, len(job.network.alphabet), rng))
    hypothesis, reason = choose(learning, trie, Validation(trie, unseen, rng), rng)
    automaton = hypothesis.automaton
    if not (hypothesis.closed or automaton.deterministic):
        automaton = tune(job, automaton, trie.supply, rng)

    path = sample_path(job, trie, hypothesis, rng)
    settings: dict[str, str | int] = {"learner": hypothesis.learner}
    if clock is not None:
        automaton, settings["clock"] = with_clock(automaton, job.sample, path, clock), clock
    elif job.kind == "wfa" and automaton.states < most_states(job, trie) and _restarts(job, path):
        # Inputs that end in the start state would make the empty input likely under `observed`.
        automaton = with_clock(automaton, job.sample, path, 1)
    else:
        automaton = replace(automaton, observed=count_steps(job.sample, path, automaton.states))
    return replace(automaton, provenance=job.provenance("auto", settings=settings, stopped=reason))


def _restarts(job: Job, path: np.ndarray) -> bool:
    return bool(np.count_nonzero(path == path[0]) > len(job.sample))


def _states_to_learn(job: Job, clock: int | None) -> int | None:
    """The limit on the states before a clock multiplies them."""
    if clock is not None and job.kind == "moore":
        raise UsageError("A Moore machine is minimal, so it takes no clock. Use the kind 'wfa'.")
    if clock is None or job.states is None:
        return job.states
    if job.states <= clock:
        raise UsageError(f"A clock of {clock} steps needs more than {clock} states. Allow more.")
    return (job.states - 1) // clock
