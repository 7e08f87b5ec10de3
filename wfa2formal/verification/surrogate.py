"""The automaton of a run. It is extracted when something first needs it, and decides nothing."""

from __future__ import annotations

import logging
from dataclasses import fields, replace
from typing import Any

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.automata.running import distributions
from wfa2formal.checking import mean_answer
from wfa2formal.deadline import Deadline
from wfa2formal.errors import LimitError, QueryError
from wfa2formal.extraction import Focus, extract, focus_on
from wfa2formal.extraction.counting import first_in_groups, heaviest
from wfa2formal.options import ExtractionOptions, VerificationOptions
from wfa2formal.query import Queries, Query, judge
from wfa2formal.query.questions import QUESTIONS
from wfa2formal.query.sources import EachRow
from wfa2formal.results import Refinement, Result
from wfa2formal.sequences import Sequences
from wfa2formal.storm import Storm
from wfa2formal.verification.runner import Runner

_log = logging.getLogger(__name__)

# Few states guide a search about as well as many, and are extracted in a fraction of the time.
LEAST_STATES, MOST_STATES = 64, 256
STATES_PER_TEST = 4  # room for states to be pure in a condition
TYPICAL_INPUTS = 16  # from a pattern that a query averages over, which the sample may not resemble
TIME_SHARE = 0.5  # of what is left, for one extraction
STORM_SECONDS = 60.0  # for a number that decides nothing


class Surrogate:
    def __init__(
        self,
        runner: Runner,
        queries: Queries,
        given: Automaton | None,
        options: VerificationOptions,
        deadline: Deadline,
    ) -> None:
        self._runner, self._queries, self._deadline = runner, queries, deadline
        self._options = {one.name: getattr(options, one.name) for one in fields(ExtractionOptions)}
        self.automaton, self.refinements = given, list[Refinement]()
        self._failure: str | None = None
        rng, averaged = np.random.default_rng(options.seed), (q for q in queries if q.averages)
        sets = dict.fromkeys(query.inputs.pattern for query in averaged if query.inputs.is_set)
        drawn = (pattern.draw(TYPICAL_INPUTS, rng) for pattern in sets if pattern.count)
        self._lessons = Sequences.chain(Sequences.of([]), *drawn)

    @property
    def asked_for(self) -> bool:
        """Whether an option is set that bears on nothing but the automaton."""
        own = (it for it in fields(ExtractionOptions) if it.name not in ("seed", "time_budget"))
        return any(self._options[it.name] != it.default for it in own)

    def require(self) -> None:
        """Have an automaton, unless time or size forbids it."""
        if self.automaton is None and self._failure is None:
            try:
                self.automaton = self.extract(self._deadline.share(TIME_SHARE))
            except LimitError as error:
                self._failure = str(error)

    def extract(self, deadline: Deadline, least_states: int = LEAST_STATES) -> Automaton:
        """An automaton whose states are pure in the queries' conditions."""
        _log.info("Extracting an automaton")
        network, tests = self._runner.network, self._queries.output_tests
        options: dict[str, Any] = self._options | {"time_budget": max(deadline.left, 1e-9)}
        if options["method"] == "auto" and options["states"] is None:
            wanted = min(len(network.labels) + STATES_PER_TEST * len(tests), MOST_STATES)
            options["states"] = max(wanted, least_states)

        focus = replace(focus_on(self._queries, Focus(inputs=self._lessons)), ranges=False)
        return extract(network, self._runner.sample, focus=focus, **options)

    def refine(self, query: Query, spurious: Sequences) -> bool:
        """Extract again, with inputs that the network showed to be no witnesses. Did that help?"""
        assert self.automaton is not None
        self._lessons = Sequences.chain(spurious, self._lessons)
        earlier = self.automaton
        try:
            states = max(LEAST_STATES, min(2 * earlier.states, MOST_STATES), earlier.states)
            refined = self.extract(self._deadline.share(TIME_SHARE), states)
        except LimitError:
            return False
        before, after = (int(predicted(one, query, spurious).sum()) for one in (earlier, refined))
        sizes, corrected = (earlier.states, refined.states), len(spurious) - after
        record = Refinement((query.name,), len(spurious), *sizes, corrected, kept=after < before)
        self.refinements.append(record)
        self.automaton = refined if record.kept else earlier
        return record.kept

    def values(self) -> list[Result]:
        """For each query, the automaton's number and no verdict."""
        if self.automaton is None:
            return [Result(name=q.name, query=q, failure=self._failure) for q in self._queries]
        with Storm() as storm:
            return [self._value(query, self.automaton, storm) for query in self._queries]

    def _value(self, query: Query, automaton: Automaton, storm: Storm) -> Result:
        if isinstance(query.inputs, EachRow):  # it has no one model, and so no number
            return Result(name=query.name, query=query)
        question = query.question
        if question.seeks_witness:
            question = QUESTIONS["min_probability" if question.minimises else "max_probability"]
        asked = replace(query, question=question, bound=None)
        if not (seconds := min(self._deadline.left, STORM_SECONDS)):
            return Result(name=query.name, query=query)
        try:
            return mean_answer(automaton, asked, storm, seconds)
        except (LimitError, QueryError) as error:
            return Result(name=query.name, query=query, failure=str(error))

    def likeliest_path(self, tokens: np.ndarray) -> tuple[tuple[int, ...] | None, float | None]:
        """The states of the likeliest path along an input, the start first, and its probability."""
        if (automaton := self.automaton) is None:
            return None, None
        states, logs, history = np.array([automaton.start]), np.zeros(1), []
        for token in tokens:
            steps = automaton.rows[automaton.row_of[states, automaton.token_class[token]]].tocoo()
            totals = logs[steps.row] + np.log(steps.data)
            best = first_in_groups(steps.col, -totals)
            history.append((states, steps.row[best]))
            states, logs = steps.col[best], totals[best]
        path = [int(states[row := logs.argmax()])]
        for earlier, parents in reversed(history):
            path.append(int(earlier[row := parents[row]]))
        return tuple(reversed(path)), float(np.exp(logs.max()))


def predicted(automaton: Automaton, query: Query, inputs: Sequences) -> np.ndarray:
    """For each input, whether it meets the query's goal in the automaton's likeliest states."""
    states = np.empty(inputs.prefix_count, np.int64)
    for prefixes, weights in distributions(automaton, inputs):
        states[prefixes] = heaviest(weights)
    return judge(query.goals[0], inputs, automaton.scores[states], automaton.top[states]).holds
