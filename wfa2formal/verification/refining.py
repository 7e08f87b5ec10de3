"""Extracting an automaton with the queries in hand, and again with its mistakes."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.extraction import Focus, extract
from wfa2formal.extraction.clock import MAX_CLOCK, length_notes
from wfa2formal.query import Pattern, Queries
from wfa2formal.sequences import Sequences
from wfa2formal.verification.agreement import mistakes, output_truths
from wfa2formal.verification.results import Refinement
from wfa2formal.verification.subject import Subject

_log = logging.getLogger(__name__)

FIRST_STATES, MOST_STATES = 64, 1024  # unless the user sets a limit; each refinement doubles it
STATES_PER_TEST = 4
TYPICAL_INPUTS = 16  # from each pattern that a query averages over
CLOCKED_STATES, CLOCKED_TRANSITIONS = 10_000, 4_000_000
LESSONS = 64  # the shortest mistakes that one query may hand in each round


class Extractor:
    """`options` are keywords of `extract`. If `timed`, it gets half of the time that is left."""

    def __init__(
        self, subject: Subject, queries: Queries, options: Mapping[str, Any], seed: int, timed: bool
    ) -> None:
        self._subject, self._queries, self._seed, self._timed = subject, queries, seed, timed
        self._options = {name: value for name, value in options.items() if value is not None}
        self.learns = self._options.get("method", "auto") == "auto"  # the others ignore mistakes
        wanted = len(subject.network.labels) + STATES_PER_TEST * len(queries.output_tests)
        self._size = int(np.clip(wanted, FIRST_STATES, MOST_STATES // 4))
        self._clock: int | None = self._options.get("clock")
        rng, patterns = (
            np.random.default_rng(seed),
            (one.inputs.pattern for one in queries if not one.question.chooses),
        )
        self._inputs = Sequences.chain(
            Sequences.of([]),
            *(
                pattern.draw(TYPICAL_INPUTS, rng)
                for pattern in dict.fromkeys(patterns)
                if isinstance(pattern, Pattern) and pattern.count
            ),
        )

    def extract(self, **defaults: Any) -> Automaton:
        subject, queries = self._subject, self._queries
        conditions = partial(output_truths, queries.output_tests)
        focus = Focus(tuple(queries.named_tokens), conditions, self._inputs)
        if self.learns:
            defaults["states"] = self._size * (self._clock or 1) + (self._clock is not None)
            defaults["clock"] = self._clock
        if self._timed:
            defaults["time_budget"] = max((subject.deadline - time.monotonic()) / 2, 1e-3)
        options = defaults | self._options
        return extract(subject.network, subject.sample, seed=self._seed, focus=focus, **options)

    def refine(
        self, automaton: Automaton, wrong: Mapping[str, Sequences]
    ) -> tuple[Automaton, Refinement] | None:
        """A new automaton, given each query's inputs. None if there is nothing new to try."""
        shortest = (np.argsort(one.lengths, kind="stable")[:LESSONS] for one in wrong.values())
        lessons = Sequences.chain(*map(Sequences.select, wrong.values(), shortest))
        clock = 0 if self._clock else self._clock_for(automaton, wrong)
        if clock:
            self._size, self._clock = max(self._size, automaton.states), clock
        elif not self._clock:
            self._size = max(min(2 * self._size, MOST_STATES), automaton.states)
        grows = clock or self._options.get("states", self._size) > automaton.states
        if not (len(lessons) or grows):
            return None
        _log.info("Refining the automaton for %s", ", ".join(wrong))
        self._inputs = Sequences.chain(lessons, self._inputs)
        refined = self.extract(kind=automaton.kind)
        before, after = (
            len(mistakes(self._subject, one, self._queries.output_tests, lessons))
            for one in (automaton, refined)
        )
        kept = after < before or (after == before and refined.states > automaton.states)
        record = Refinement(
            tuple(wrong), len(lessons), automaton.states, refined.states, len(lessons) - after, kept
        )
        return refined, record

    def _clock_for(self, automaton: Automaton, wrong: Mapping[str, Sequences]) -> int:
        """Steps to count, where `observed` is off because its inputs end too early; or 0."""
        observes = any(one.inputs.text == "observed" and one.name in wrong for one in self._queries)
        sample = self._subject.sample
        if not observes or automaton.kind == "moore" or "states" in self._options:
            return 0
        if automaton.observed is None or not length_notes(automaton, sample):
            return 0
        size = max(self._size, automaton.states)
        transitions = automaton.transitions * size // automaton.states
        room = min(CLOCKED_STATES // size, CLOCKED_TRANSITIONS // transitions)
        return min(int(sample.lengths.max()), room, MAX_CLOCK) if room > 1 else 0
