"""`verify`: extract, try the network, refine, and answer."""

from __future__ import annotations

import inspect
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from wfa2formal.alphabet import Sample
from wfa2formal.automata import Automaton
from wfa2formal.checking import Result, answer
from wfa2formal.errors import (
    AutomatonError,
    LimitError,
    UsageError,
    require_time_budget,
    require_whole,
    suggestion,
)
from wfa2formal.extraction import extract
from wfa2formal.files import FilePath
from wfa2formal.networks import Network, require_network
from wfa2formal.query import Queries, Query, parse
from wfa2formal.sequences import Sequences
from wfa2formal.storm import Storm
from wfa2formal.threads import cores_for_the_network
from wfa2formal.verification.averages import Average
from wfa2formal.verification.existence import Existence
from wfa2formal.verification.inquiry import Budget, Inquiry
from wfa2formal.verification.refining import Extractor
from wfa2formal.verification.results import Refinement, VerifiedResult, VerifiedResults
from wfa2formal.verification.subject import Subject

LEAST_CALLS, CALLS_PER_TOKEN = 300_000, 30  # for one query's search
EXHAUSTIVE = 2_000_000
MAX_EXHAUSTIVE = 10**12
SAMPLES = 20_000
ROUNDS = 3
TIME_BUDGET = 900.0
STORM_SECONDS = (2.0, 60.0)  # for one query: at least, and at most
MOST_RESERVED = 200_000


@cores_for_the_network()
def verify(
    network: Network,
    sample: Sample,
    queries: FilePath,
    *,
    automaton: Automaton | None = None,
    require: Literal["proved"] | None = None,
    seed: int = 0,
    calls: int | None = None,
    exhaustive: int = EXHAUSTIVE,
    samples: int = SAMPLES,
    rounds: int = ROUNDS,
    time_budget: float | None = None,
    **extraction: Any,
) -> VerifiedResults:
    """Answer queries, given as text or as the `Path` of a file, about the network itself.

    For each query, a set of up to `exhaustive` inputs is run in full, a search may read about
    `calls` outputs, and a number is estimated from about `samples` inputs. The automaton, given or
    else extracted with the other keywords of `extract`, is refined up to `rounds` times.

    >>> results = verify(network, sample, 'safe: certain(always not toxic) over "hi" any')
    ... # doctest: +SKIP
    >>> results["safe"].verdict, results["safe"].evidence  # doctest: +SKIP
    ('violated', 'proved')
    """
    counts = {"seed": seed, "exhaustive": exhaustive, "samples": samples, "rounds": rounds}
    _require_usable(network, automaton, require, time_budget, counts | {"calls": calls}, extraction)
    deadline = time.monotonic() + (time_budget or TIME_BUDGET)
    with Storm() as storm:
        network, sequences = network.bind(
            sample, seed=seed, alphabet=None if automaton is None else automaton.alphabet
        )
        parsed, calls_before = parse(queries, network.alphabet, network.labels), network.calls
        observes = any(query.inputs.text == "observed" for query in parsed)
        building, reserved = _divide(sequences, seed) if observes else (sequences, Sequences.of([]))
        calls = calls or max(LEAST_CALLS, CALLS_PER_TOKEN * len(network.alphabet))
        subject = Subject(network, building, deadline)
        extractor = Extractor(subject, parsed, extraction, seed, timed=time_budget is not None)
        session = _Session(subject, parsed, storm, automaton or extractor.extract(), automaton)
        session.open(Budget(calls, exhaustive, samples), seed, reserved)
        refinements = session.refine(extractor, rounds)
        results = session.conclude()
    settings = counts | {"calls": calls, "time_budget": time_budget} | extraction
    sample_digest = sequences.digest()
    return VerifiedResults(
        results=results,
        automaton=session.automaton,
        text=parsed.text,
        network_digest=network.digest,
        network_description=network.description,
        sample_digest=sample_digest,
        seed=seed,
        settings={name: value for name, value in settings.items() if value is not None},
        automaton_given=automaton is not None,
        calls=network.calls - calls_before,
        refinements=refinements,
        require_proved=require == "proved",
        notes=_notes(session.automaton, automaton, sample_digest, len(sequences), len(reserved)),
    )


class _Session:
    """The queries of one run, and the automaton that stands at the moment."""

    def __init__(
        self,
        subject: Subject,
        queries: Queries,
        storm: Storm,
        automaton: Automaton,
        given: Automaton | None,
    ) -> None:
        self._subject, self._queries, self._storm = subject, queries, storm
        self.automaton, self._given = automaton, given
        self._checked: dict[str, Result] = {}  # by the automaton that stands
        self._inquiries: list[Inquiry] = []

    def open(self, budget: Budget, seed: int, reserved: Sequences) -> None:
        # An average that cannot be asked is refused here, before any long work.
        self._check([query for query in self._queries if not query.question.chooses])
        for query in self._queries:
            parts = self._subject, query, budget, seed
            with query.named_in_errors():
                inquiry = (
                    Average(*parts, reserved) if not query.question.chooses else Existence(*parts)
                )
            self._inquiries.append(inquiry)

    def refine(self, extractor: Extractor, rounds: int) -> tuple[Refinement, ...]:
        records: list[Refinement] = []
        while (wrong := self._examine()) and extractor.learns and len(records) < rounds:
            outcome = not self._subject.out_of_time and extractor.refine(self.automaton, wrong)
            if not outcome:
                break
            records.append(self._adopt(*outcome))
            if not records[-1].kept:
                break
        return tuple(records)

    def conclude(self) -> tuple[VerifiedResult, ...]:
        self._check(self._queries.queries)
        results = []
        for inquiry in self._inquiries:
            with inquiry.query.named_in_errors():
                results.append(inquiry.conclude(self.automaton, self._checked[inquiry.query.name]))
        return tuple(results)

    def _adopt(self, refined: Automaton, record: Refinement) -> Refinement:
        """Keep the better automaton. If only averages asked for it, their numbers decide."""
        averages = [inquiry for inquiry in self._inquiries if isinstance(inquiry, Average)]

        def misfit() -> float:
            self._check([one.query for one in averages])
            return sum(one.misfit(self._checked[one.query.name].value) for one in averages)

        earlier, before = (self.automaton, self._checked), misfit()
        self.automaton, self._checked = refined, {}
        if {*record.queries} <= {one.query.name for one in averages}:
            record = replace(record, kept=misfit() < before)
        if not record.kept:
            self.automaton, self._checked = earlier
        return record

    def _examine(self) -> dict[str, Sequences]:
        """For each query that a better automaton could help, the mistakes of this one."""
        self._check([query for query in self._queries if not query.question.chooses])
        wrong = {}
        for inquiry in self._inquiries:
            query = inquiry.query
            value = self._checked[query.name].value if not query.question.chooses else None
            with query.named_in_errors():
                inputs = inquiry.examine(self.automaton, value, given=self.automaton is self._given)
            if inputs is not None:
                wrong[query.name] = inputs
        return wrong

    def _check(self, queries: Sequence[Query]) -> None:
        """Get the automaton's numbers. Bounds are left out, since the network decides those."""
        missing = [replace(one, bound=None) for one in queries if one.name not in self._checked]
        timeout = float(np.clip(self._subject.deadline - time.monotonic(), *STORM_SECONDS))
        try:
            asked = Queries(self._queries.text, tuple(missing))
            for result in answer(self.automaton, asked, self._storm, timeout=timeout):
                self._checked[result.name] = result
        except LimitError as error:
            if len(missing) == 1:
                note = f"The automaton gives no number. {error}"
                query = missing.pop()
                self._checked[query.name] = Result(name=query.name, query=query, notes=(note,))
            for query in missing:
                self._check([query])


def _divide(sequences: Sequences, seed: int) -> tuple[Sequences, Sequences]:
    """A random half to build from, and a half that only the final estimates read, both shuffled."""
    order = np.random.default_rng([seed, 1]).permutation(len(sequences))
    reserved, building = np.split(order, [min(len(order) // 2, MOST_RESERVED)])
    return sequences.select(building), sequences.select(reserved)


def _notes(
    final: Automaton, given: Automaton | None, sample_digest: str, total: int, reserved: int
) -> tuple[str, ...]:
    if not reserved:
        return ()
    note = (
        f"{reserved:,} of the {total:,} sequences were held out for the intervals, "
        "and built nothing in this run."
    )
    if final is not given:
        return (note,)
    seen = "saw" if final.provenance.sample_digest == sample_digest else "may have seen"
    return note, (
        f"The given automaton {seen} them, so its agreement with the intervals flatters it. The "
        "intervals come from the network alone, and keep their confidence."
    )


def _require_usable(
    network: Network,
    automaton: Automaton | None,
    require: str | None,
    time_budget: float | None,
    counts: dict[str, Any],
    extraction: dict[str, Any],
) -> None:
    require_network(network)
    if require not in (None, "proved"):
        raise UsageError(f"`require` is 'proved' or None, not {require!r}.")
    require_time_budget(time_budget)
    for name, value in counts.items():
        if name != "calls" or value is not None:
            require_whole(name, value, least=int(name in ("calls", "samples")))
    if counts["exhaustive"] > MAX_EXHAUSTIVE:
        raise LimitError(f"`exhaustive` is past the limit of {MAX_EXHAUSTIVE:,} inputs.")
    known = {*inspect.signature(extract).parameters, *inspect.signature(verify).parameters}
    for name in extraction.keys() - (known - {"focus"}):
        raise UsageError(f"`verify` has no option {name!r}.{suggestion(name, known - {'focus'})}")
    if automaton is not None:
        _require_own(automaton, network)


def _require_own(automaton: Automaton, network: Network) -> None:
    if not isinstance(automaton, Automaton):
        raise UsageError(
            f"`automaton` must be an automaton, not a {type(automaton).__name__}. "
            "Open a file with `load`."
        )
    same_task = (automaton.labels, automaton.task) == (network.labels, network.task)
    if not same_task or automaton.provenance.network_digest not in ("", network.digest):
        raise AutomatonError(
            "The automaton was extracted from a network with different weights, tokens or labels. "
            "Use the card that it came from, or leave the automaton out to extract a new one."
        )
