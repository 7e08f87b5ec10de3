"""`extract`: hold sequences out, run a method and measure its result."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wfa2formal.alphabet import Sample
from wfa2formal.automata import COVERING, HELD_OUT, LONGER, Automaton
from wfa2formal.deadline import Deadline, OutOfTime
from wfa2formal.errors import LimitError, SampleError
from wfa2formal.extraction.auto import extract_auto
from wfa2formal.extraction.budget import TimeBudget
from wfa2formal.extraction.fidelity import measure
from wfa2formal.extraction.holdout import LEAST_TO_DIVIDE, hold_out
from wfa2formal.extraction.job import Focus, Job
from wfa2formal.extraction.ownership import fingerprint
from wfa2formal.extraction.stress import LONGER_BY, covering_inputs, longer_inputs
from wfa2formal.extraction.tracing import subsample
from wfa2formal.extraction.wermter import extract_wermter
from wfa2formal.extraction.zhang import extract_zhang
from wfa2formal.files import FilePath
from wfa2formal.networks import Network, require_network
from wfa2formal.options import ExtractionOptions, taking
from wfa2formal.query import Dominant, Queries, parse
from wfa2formal.query.formulas import output_truths
from wfa2formal.sequences import Sequences
from wfa2formal.threads import cores_for_the_network

log = logging.getLogger(__name__)

METHODS = {"auto": extract_auto, "paper": extract_zhang, "corners": extract_wermter}
# More would narrow the intervals by little, and take as long as the learning.
HELD_OUT_PREFIXES, STRESS_PREFIXES = 200_000, 10_000


@taking(ExtractionOptions)
@cores_for_the_network()
def extract(
    network: Network,
    sample: Sample,
    *,
    queries: FilePath | None = None,
    focus: Focus | None = None,
    **options: Any,
) -> Automaton:
    """Extract an automaton that imitates `network` on inputs like those of `sample`.

    With `queries`, as text or the `Path` of a file, states are pure in their conditions and the
    tokens that they name keep their own transitions. `options` are those of `ExtractionOptions`.

    >>> def parity(tokens):
    ...     return [0.0, 1.0] if tokens.count("a") % 2 else [1.0, 0.0]
    >>> network = Network.from_function(parity, vocabulary=["a", "b"], labels=["even", "odd"])
    >>> extract(network, ["a b", "b a a", "b"], kind="moore")
    <Automaton: moore, 2 states, 2 tokens, 2 labels>
    """
    chosen = ExtractionOptions.of(options)
    require_network(network)
    deadline, focus = Deadline.after(chosen.time_budget), focus or Focus()
    try:
        with network.until(deadline):
            network, sequences = network.bind(sample, seed=chosen.seed)
            if queries is not None:
                focus = focus_on(
                    parse(queries, network.alphabet, network.labels, of=network), focus
                )
            building, held_out = hold_out(sequences, chosen.seed)
            if not len(building.tokens):
                raise SampleError("The sample has no tokens to build from. Give typical inputs.")
            budget = TimeBudget(network, sequences, deadline)
            job = Job(network, sequences, building, chosen, focus, budget)
            return _measured(METHODS[chosen.method](job), job, held_out)
    except OutOfTime:
        raise LimitError(
            f"The time budget of {chosen.time_budget:.3g} s ran out before even the smallest "
            "automaton was made. Allow more time."
        ) from None


def focus_on(queries: Queries, given: Focus) -> Focus:
    """`given`, and the tokens and conditions of the queries."""

    def conditions(scores: np.ndarray, top: np.ndarray) -> np.ndarray:
        parts = partial(output_truths, queries.output_tests), given.conditions
        return np.column_stack([part(scores, top) for part in parts if part])

    scored = any(not isinstance(it, Dominant) or it.margin for it in queries.output_tests)
    return Focus((*given.tokens, *queries.named_tokens), conditions, given.inputs, scored)


def _measured(automaton: Automaton, job: Job, held_out: Sequences) -> Automaton:
    network, rng = job.network, np.random.default_rng(job.options.seed)
    with suppress(OutOfTime), network.until(job.budget.end.share(0.5)):
        automaton = replace(automaton, fingerprint=fingerprint(automaton, network, job.sample))
    count = 1 + int(STRESS_PREFIXES / (job.building.lengths.mean() + 1))
    inputs = {
        HELD_OUT: subsample(held_out, HELD_OUT_PREFIXES, rng),
        LONGER: longer_inputs(held_out or job.building, 1 + count // LONGER_BY, rng),
        COVERING: covering_inputs(automaton, count, rng),
    }
    fidelity, notes = {}, [*automaton.provenance.notes, network.description]
    for name, sequences in inputs.items():
        log.info("Measuring fidelity on %s inputs", name)
        # Held-out inputs matter most, so they get most of the time.
        if found := measure(automaton, network, sequences, deadline=job.budget.end.share(0.7)):
            fidelity[name] = found
    if network.alphabet.codebook is not None:
        notes.append(
            f"Tokens stand for {len(network.alphabet):,} codebook vectors. "
            "The held-out fidelity is on raw inputs."
        )
    if not held_out:
        notes.append(f"With fewer than {LEAST_TO_DIVIDE} sequences, none was held out.")
    provenance = replace(automaton.provenance, fidelity=fidelity, notes=notes)
    return replace(automaton, provenance=provenance)
