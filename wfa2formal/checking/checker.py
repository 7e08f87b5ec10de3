"""`check`: the answers that an automaton gives, with no network at hand."""

from __future__ import annotations

import logging
import math
from dataclasses import replace

from wfa2formal.automata import Automaton
from wfa2formal.checking.curves import curve
from wfa2formal.checking.numbers import Solver
from wfa2formal.checking.remarks import remarks
from wfa2formal.checking.results import ModelSize, Result, Results, Verdict
from wfa2formal.errors import LimitError, UsageError
from wfa2formal.files import FilePath
from wfa2formal.markov import Compiler, Problem
from wfa2formal.query import Queries, Query, parse
from wfa2formal.storm import NoAnswer, Storm

_log = logging.getLogger(__name__)

_VERDICTS: dict[bool | None, Verdict] = {True: "holds", False: "violated", None: "unknown"}


def check(automaton: Automaton, queries: FilePath, *, timeout: float | None = None) -> Results:
    """Answer queries, given as text or as the `Path` of a file, on the automaton alone.

    A query on which Storm spends more than `timeout` seconds gets no number.

    >>> results = check(automaton, "reach: probability(eventually health)")  # doctest: +SKIP
    >>> results["reach"].value  # doctest: +SKIP
    """
    if not isinstance(automaton, Automaton):
        raise UsageError(
            f"`check` needs an automaton, not a {type(automaton).__name__}. "
            "Make one with `extract`, or open one with `load`."
        )
    with Storm() as storm:
        parsed = parse(queries, automaton.alphabet, automaton.labels)
        return answer(automaton, parsed, storm, timeout=timeout)


def answer(
    automaton: Automaton, queries: Queries, storm: Storm, *, timeout: float | None = None
) -> Results:
    """`check`, for a caller that asks again and again and so keeps its queries and its Storm."""
    if timeout is not None and not timeout > 0:
        raise UsageError(f"The timeout must be a number of seconds above 0, not {timeout}.")
    compiler, found = Compiler(automaton, queries, portable=False), {}
    for place, query in enumerate(compiler.queries, 1):
        _log.info("Checking %s (%d of %d)", query.name, place, len(queries))
        found[query] = _answer(compiler, query, storm, timeout)
    return Results(tuple(found[query] for query in queries), automaton, queries.text)


def _answer(compiler: Compiler, query: Query, storm: Storm, timeout: float | None) -> Result:
    result = Result(name=query.name, query=query, notes=tuple(remarks(compiler.automaton, query)))
    if not query.question.seeks_witness:
        return _with_number(result, compiler.problem(query), storm, timeout)
    result = _with_witness(result, compiler)
    try:
        problem = compiler.problem(query)
    except LimitError as error:
        return _noted(result, f"The verdict is from a search, and has no probability: {error}")
    return _with_number(result, problem, storm, timeout)


def _noted(result: Result, note: str) -> Result:
    return replace(result, notes=(*result.notes, note))


def _with_witness(result: Result, compiler: Compiler) -> Result:
    witness = compiler.witness(result.query)
    result = replace(
        result, verdict=_VERDICTS[(witness is None) == result.query.question.minimises]
    )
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
    if not query.question.chooses and query.inputs.pattern.empty:
        return undecided
    if solver.undefined:
        return _noted(
            undecided, "The condition after `given` has probability 0: there is no value."
        )
    try:
        found = solver.bounds()
    except NoAnswer as error:
        return _noted(replace(result, verdict=result.verdict or "unknown"), str(error))
    if query.bound is not None:
        met, found = solver.decide(query.bound, found)
        result = replace(result, verdict=_VERDICTS[met])
        if met is None:
            result = _noted(
                result,
                f"The threshold lies between Storm's bounds, {found.low:.15g} and "
                f"{found.high:.15g}, and the model is too large for exact arithmetic.",
            )
    if found.value == math.inf:
        result = _noted(result, "The mean is infinite: some texts neither end nor get there.")
    return replace(result, value=found.value, bounds=found[1:], curve=curve(problem))
