"""The answers that an automaton gives, with no network at hand."""

from __future__ import annotations

import logging
from dataclasses import replace

from wfa2formal.automata import Automaton
from wfa2formal.checking.curves import curve
from wfa2formal.checking.numbers import Solver
from wfa2formal.errors import LimitError, UsageError
from wfa2formal.markov import Compiler, Problem
from wfa2formal.query import Queries, Query
from wfa2formal.results import VERDICTS, Doubt, ModelSize, Result, ResultSet
from wfa2formal.storm import NoAnswer, Storm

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
        found[query] = _answer(compiler, query, storm, timeout)
    return ResultSet(
        results=tuple(found[query] for query in queries),
        text=queries.text,
        alphabet=automaton.alphabet,
        labels=automaton.labels,
        token_counts=automaton.token_counts,
        surrogate=automaton,
    )


def _answer(compiler: Compiler, query: Query, storm: Storm, timeout: float | None) -> Result:
    result = Result(name=query.name, query=query)
    if not query.question.seeks_witness:
        return _with_number(result, compiler.problem(query), storm, timeout)
    result = _with_witness(result, compiler)
    try:
        problem = compiler.problem(query)
    except LimitError as error:
        return replace(result, failure=str(error))
    return _with_number(result, problem, storm, timeout)


def _with_witness(result: Result, compiler: Compiler) -> Result:
    witness = compiler.witness(result.query)
    result = replace(result, verdict=VERDICTS[(witness is None) == result.query.question.minimises])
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
