"""The probability of `eventually C within k` for many k at once."""

from __future__ import annotations

from typing import Literal

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.errors import UsageError
from wfa2formal.markov import Compiler, Problem
from wfa2formal.query import Apply, Pattern, holds_at, is_condition
from wfa2formal.query.formula_parsing import MAX_WITHIN
from wfa2formal.query.parsing import parse_condition
from wfa2formal.query.sources import DISTRIBUTIONS

CURVE_STEPS = 20  # a sentence or so; or twice the query's own bound
MAX_CURVE_STEPS = 200  # more points than a plot shows
MAX_CURVE_WORK = 20_000_000  # transitions times steps


def reach_probabilities(
    automaton: Automaton,
    condition: str,
    *,
    steps: int = CURVE_STEPS,
    over: Literal["observed", "generated"] = "observed",
) -> np.ndarray:
    """`probability(eventually CONDITION within k)` for k = 0 to `steps`, from every state.

    The entry [k, q] is for an input that goes on from state q, so the column `automaton.start`
    holds the answers of `check`. A state that the sample never visited has NaN under `observed`.

    >>> from wfa2formal import from_arrays
    >>> keys = {"tokens": "ab", "labels": "ab", "task": "language-model"}
    >>> coin = from_arrays([[0, 0]], [[0.5, 0.5]], **keys)
    >>> reach_probabilities(coin, 'token("b")', steps=2, over="generated")[:, coin.start].tolist()
    [0.0, 0.5, 0.75]
    """
    if over not in DISTRIBUTIONS:
        raise UsageError(f"`over` is 'observed' or 'generated', not {over!r}.")
    if not 0 <= steps <= MAX_WITHIN:
        raise UsageError(f"`steps` goes from 0 to {MAX_WITHIN:,}, and is {steps}.")
    parsed = parse_condition(condition, automaton.alphabet, automaton.labels)
    inputs = DISTRIBUTIONS[over](over, Pattern.everything(len(automaton.alphabet)))
    kernel, _ = Compiler(automaton).kernel(inputs, [parsed], chosen=False)
    met, moves, nodes = holds_at(parsed, kernel.arrivals), kernel.steps.tocoo(), kernel.nodes
    group, source = np.divmod(moves.row, len(kernel.ends))
    totals = np.bincount(source, moves.data, len(kernel.ends)) + kernel.ends
    weights, arrives = moves.data / totals[source], met[group, moves.col]
    # A state's nodes count by their visits. The start is taken before any token.
    visits = totals * ((nodes.state != automaton.start) | (np.arange(len(totals)) == nodes.start))
    chances: np.ndarray = np.zeros(len(totals))
    table = np.zeros((steps + 1, automaton.states))
    for step in range(1, steps + 1):
        gains = weights * np.where(arrives, 1, chances[moves.col])
        chances = np.bincount(source, gains, len(totals))
        table[step] = np.bincount(nodes.state, visits * chances, automaton.states)
    sums = np.bincount(nodes.state, visits, automaton.states)
    return table / np.where(sums > 0, sums, np.nan)


def curve(problem: Problem) -> tuple[float, ...] | None:
    """For a query about `eventually C`, its value with the bounds 1, 2, ...; if that is cheap."""
    query, model, asked = problem.query, problem.model, problem.property
    match query.formula:
        case Apply("eventually", (condition,), within) if is_condition(condition):
            steps = min(max(CURVE_STEPS, 2 * (within or 0)), MAX_CURVE_STEPS)
        case _:
            return None
    if query.given or asked.never or steps * model.transitions.nnz > MAX_CURVE_WORK:
        return None
    if within and asked.within is None:  # the monitor has the bound built in
        steps = min(steps, within)
    goal = model.labels[asked.target]
    values, points = goal.astype(np.float64), []
    for _ in range(steps):
        best = np.maximum.reduceat(model.transitions @ values, model.choice_offsets[:-1])
        values = np.where(goal, 1, best)
        points.append(min(1.0, float(values[model.initial])))
    return tuple(points)
