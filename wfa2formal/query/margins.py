"""How clearly a formula holds on runs of one length (Fainekos and Pappas, 2009).

Given 1, 0 and -1 for true, unknown and false, this is Kleene's logic. Complex margins are ordered
by their real part, so the imaginary part can tell which test set the result, and with which sign.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np

from wfa2formal.query.formulas import Apply, Constant, EndsWith, Formula


def margins(
    formula: Formula, leaf: Callable[[Formula], np.ndarray], shape: tuple[int, int]
) -> np.ndarray:
    """(runs, steps) from each step on, given the same for each test and `ends_with`."""
    if isinstance(formula, Constant):
        return np.full(shape, np.inf if formula.value else -np.inf)
    if isinstance(formula, EndsWith) or not isinstance(formula, Apply):
        return leaf(formula)
    parts = [margins(operand, leaf, shape) for operand in formula.operands]
    first, anything = parts[0], np.full(shape, np.inf)
    match formula.operator:
        case "not":
            return -first
        case "and":
            return reduce(np.minimum, parts)
        case "or":
            return reduce(np.maximum, parts)
        case "implies":
            return np.maximum(-first, parts[1])
        case "next":
            return _next(first)
        case "finally":
            return np.broadcast_to(first[:, -1:], shape)
        case "eventually":
            return _until(anything, first, formula.within)
        case "always":
            return -_until(anything, -first, formula.within)
    assert formula.operator == "until"
    return _until(first, parts[1], formula.within)


def _next(values: np.ndarray) -> np.ndarray:
    return np.hstack([values[:, 1:], np.full((len(values), 1), -np.inf)])


def _until(before: np.ndarray, goal: np.ndarray, within: int | None) -> np.ndarray:
    result, steps = goal, goal.shape[1]
    if within is not None and within < steps:
        for _ in range(within - 1):
            result = np.maximum(goal, np.minimum(before, _next(result)))
        return result
    result = goal.astype(np.result_type(before, goal))
    for step in reversed(range(steps - 1)):
        later = np.minimum(before[:, step], result[:, step + 1])
        result[:, step] = np.maximum(goal[:, step], later)
    return result
