"""`extract`: check the options, hold sequences out, run a method and measure its result."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from wfa2formal.alphabet import Sample
from wfa2formal.automata import COVERING, HELD_OUT, LONGER, Automaton, Kind
from wfa2formal.errors import (
    LimitError,
    SampleError,
    UsageError,
    require_time_budget,
    require_whole,
)
from wfa2formal.extraction.clock import MAX_CLOCK, length_notes
from wfa2formal.extraction.fidelity import judged_prefixes, measure
from wfa2formal.extraction.holdout import LEAST_TO_DIVIDE, hold_out
from wfa2formal.extraction.job import Focus, Job
from wfa2formal.extraction.stress import LONGER_BY, covering_inputs, longer_inputs
from wfa2formal.extraction.tracing import subsample
from wfa2formal.networks import Network, require_network
from wfa2formal.sequences import Sequences
from wfa2formal.threads import cores_for_the_network

Method = Literal["auto", "paper", "corners"]

MAX_STATES = 100_000
HELD_OUT_PREFIXES = 200_000
STRESS_PREFIXES = 10_000


@cores_for_the_network()
def extract(
    network: Network,
    sample: Sample,
    *,
    kind: Kind | None = None,
    method: Method = "auto",
    states: int | None = None,
    seed: int = 0,
    time_budget: float | None = None,
    clock: int | None = None,
    top_k: int | None = None,
    levels: int | None = None,
    clusters: int | None = None,
    context: int | None = None,
    fill: Literal["synonym", "uniform"] | None = None,
    features: Literal["hidden", "output"] | None = None,
    resolution: int | None = None,
    focus: Focus | None = None,
) -> Automaton:
    """Extract an automaton that imitates `network` on inputs like those of `sample`.

    `kind` is "wfa" unless the method is "corners". `states` is an upper limit; without it the size
    is chosen on held-out sequences. After `time_budget` seconds the automaton stops growing.
    With `clock`, states also count that many steps, so that `observed` keeps the sample's lengths.
    `top_k` to `features` belong to the method "paper", and `resolution` to "corners".

    >>> extract(network, read_sequences("train.txt"), states=128)  # doctest: +SKIP
    <Automaton: wfa, 128 states, 24083 tokens, 7 labels>
    """
    require_time_budget(time_budget)
    deadline = time.monotonic() + (time_budget or math.inf)
    options: dict[str, dict[str, Any]] = {
        "auto": {"clock": clock},
        "paper": {
            "top_k": top_k,
            "levels": levels,
            "clusters": clusters,
            "context": context,
            "fill": fill,
            "features": features,
        },
        "corners": {"resolution": resolution},
    }
    build, kind = _method(method, options), _kind(kind, method)
    require_whole("seed", seed, least=0)
    if states is not None:
        require_whole("states", states, least=1)
        if states > MAX_STATES:
            raise LimitError(
                f"{states:,} states is past the limit of {MAX_STATES:,}. Ask for fewer."
            )

    if clock is not None and clock > MAX_CLOCK:
        raise LimitError(f"A clock of {clock:,} steps is past the limit of {MAX_CLOCK:,}.")
    require_network(network)

    network, sequences = network.bind(sample, seed=seed)
    building, held_out = hold_out(sequences, seed)
    if not len(building.tokens):
        raise SampleError("The sample has no tokens to build from. Give some typical inputs.")
    job = Job(network, sequences, building, kind, states, int(seed), deadline, focus or Focus())
    return _with_fidelity(build(job), job, held_out)


def _kind(kind: Kind | None, method: Method) -> Kind:
    kinds: tuple[Kind, ...] = {"paper": ("wfa",), "corners": ("moore",)}.get(method, get_args(Kind))
    if kind is not None and kind not in kinds:
        raise UsageError(
            f"The method {method!r} makes the kind {' or '.join(map(repr, kinds))}, not {kind!r}."
        )
    return kind or kinds[0]


def _method(method: Method, options: dict[str, dict[str, Any]]) -> Callable[[Job], Automaton]:
    if method not in get_args(Method):
        raise UsageError(f"Unknown method {method!r}. Choose from {', '.join(get_args(Method))}.")
    given = {}
    for owner, values in options.items():
        for name, value in values.items():
            if value is None:
                continue
            if owner != method:
                raise UsageError(
                    f"The option {name.replace('_', '-')} belongs to the method {owner!r}, and "
                    f"the method is {method!r}. Drop it, or choose that method."
                )
            if name not in ("fill", "features"):
                require_whole(name, value, least=1)
            given[name] = value
    if method == "paper":
        from wfa2formal.extraction.zhang import extract_zhang

        return partial(extract_zhang, **given)
    if method == "corners":
        from wfa2formal.extraction.wermter import extract_wermter

        return partial(extract_wermter, **given)
    from wfa2formal.extraction.auto import extract_auto

    return partial(extract_auto, **given)


def _with_fidelity(automaton: Automaton, job: Job, held_out: Sequences) -> Automaton:
    network, rng = job.network, np.random.default_rng(job.seed)
    count = 1 + int(STRESS_PREFIXES / (job.building.lengths.mean() + 1))
    inputs = {
        HELD_OUT: subsample(held_out, HELD_OUT_PREFIXES, rng),
        LONGER: longer_inputs(held_out or job.building, 1 + count // LONGER_BY, rng),
        COVERING: covering_inputs(automaton, count, rng),
    }
    fidelity = {
        name: measure(automaton, network, sequences)
        for name, sequences in inputs.items()
        if judged_prefixes(network, sequences).size
    }
    notes = [*automaton.provenance.notes, network.description]
    notes += length_notes(automaton, job.sample)
    if network.alphabet.codebook is not None:
        notes.append(
            f"Tokens stand for {len(network.alphabet):,} codebook vectors. "
            "The held-out fidelity is on raw inputs."
        )
    if not held_out:
        notes.append(f"With fewer than {LEAST_TO_DIVIDE} sequences, none was held out.")
    provenance = replace(automaton.provenance, fidelity=fidelity, notes=notes)
    return replace(automaton, provenance=provenance)
