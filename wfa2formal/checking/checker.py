"""The answers that an automaton gives, with no network at hand."""

from __future__ import annotations

import logging
import math
import time
from dataclasses import replace

from wfa2formal.automata import Automaton
from wfa2formal.checking.curves import curve
from wfa2formal.errors import LimitError, UsageError
from wfa2formal.markov import Compiler, Problem
from wfa2formal.markov.extremes import extremes, lacks_lengths
from wfa2formal.query import Queries, Query
from wfa2formal.results import VERDICTS, Doubt, ModelSize, Result, ResultSet
from wfa2formal.storm import NoAnswer, Storm
from wfa2formal.storm.solver import Solver, meets_claim

_log = logging.getLogger(__name__)


def answer(
    automaton: Automaton, queries: Queries, storm: Storm, *, timeout: float | None = None
) -> ResultSet:
    """A query on which Storm spends more than `timeout` seconds gets no number."""
    if timeout is not None and not timeout > 0:
        raise UsageError(f"The timeout must be a number of seconds above 0, not {timeout}.")
    compiler, found = Compiler(automaton, queries, portable=False), {}
    for place, query in enumerate(compiler.queries, 1):
        _log.info("Checking %s (%d of %d)", query.name, place, len(queries))
        started = time.monotonic()
        result = _doubted(_answer(compiler, query, storm, timeout), automaton, storm, timeout)
        found[query] = replace(result, seconds=time.monotonic() - started)
    return ResultSet(
        results=tuple(found[query] for query in queries),
        text=queries.text,
        alphabet=automaton.alphabet,
        labels=automaton.labels,
        token_counts=automaton.token_counts,
        surrogate=automaton,
    )


def mean_answer(automaton: Automaton, query: Query, storm: Storm, timeout: float | None) -> Result:
    """The answer to one query, without asking how it varies among the states' members."""
    return _answer(Compiler(automaton, [query], portable=False), query, storm, timeout)


def _answer(compiler: Compiler, query: Query, storm: Storm, timeout: float | None) -> Result:
    result = Result(name=query.name, query=query)
    if not query.question.seeks_witness:
        return _with_number(result, compiler.problem(query), storm, timeout)
    result = _with_witness(result, compiler, query)
    try:
        problem = compiler.problem(query)
    except LimitError as error:
        return replace(result, failure=str(error))
    return _with_number(result, problem, storm, timeout)


def _doubted(result: Result, automaton: Automaton, storm: Storm, timeout: float | None) -> Result:
    """The answer for mean scores, less the verdict if what the automaton lacks could change it."""
    query = result.query
    doubts = Doubt.NO_LENGTHS if lacks_lengths(automaton, query) else Doubt.NONE
    if readings := extremes(automaton, query):
        if result.verdict in ("holds", "violated"):
            holds = result.verdict == "holds"
            adverse = readings[0 if holds else 1]
            firm = meets_claim(automaton, adverse, storm, timeout) == holds
            if firm and result.witness is not None:
                result = _with_witness(result, Compiler(automaton), adverse)
        else:
            others = (mean_answer(automaton, one, storm, timeout).value for one in readings)
            firm = all(_same(result.value, other) for other in others)
        if not firm:
            known = automaton.ranges is None or automaton.ranges.known
            doubts |= Doubt.MIXED_STATES if known else Doubt.NO_RANGES
    if doubts and query.makes_claim:
        result = replace(
            result, verdict="unknown", witness=None, witness_path=None, witness_probability=None
        )
    return replace(result, doubts=result.doubts | doubts)


def _same(value: float | None, other: float | None) -> bool:
    """To the six digits that are shown."""
    if value is None or other is None:
        return value is other
    return math.isclose(value, other, rel_tol=1e-6)


def _with_witness(result: Result, compiler: Compiler, query: Query) -> Result:
    witness = compiler.witness(query)
    result = replace(result, verdict=VERDICTS[(witness is None) == query.question.minimises])
    if witness is None:
        return result
    return replace(
        result,
        witness=compiler.automaton.alphabet.decode(witness.tokens),
        witness_path=witness.states,
        witness_probability=witness.probability,
    )


def _with_number(result: Result, problem: Problem, storm: Storm, timeout: float | None) -> Result:
    query, model, solver = problem.query, problem.model, Solver(problem, storm, timeout)
    size = ModelSize(model.kind, model.states, model.choices, model.transitions.nnz)
    result = replace(result, property=solver.text, model=size)
    undecided = replace(result, verdict="unknown" if query.bound else None)
    if query.averages and query.inputs.pattern.empty:
        return undecided
    if solver.undefined:
        return replace(undecided, doubts=Doubt.GIVEN_IMPOSSIBLE)
    try:
        found = solver.bounds()
    except NoAnswer as error:
        return replace(result, verdict=result.verdict or "unknown", failure=str(error))
    if query.bound is not None:
        met, found = solver.decide(query.bound, found)
        doubts = Doubt.TOO_CLOSE if met is None else Doubt.NONE
        result = replace(result, verdict=VERDICTS[met], doubts=doubts)
    return replace(result, value=found.value, bounds=found[1:], curve=curve(problem))
