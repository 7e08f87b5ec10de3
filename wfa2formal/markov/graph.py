"""Whether a probability is exactly 0 or 1. The graph alone decides, without rounding."""

from collections.abc import Callable
from itertools import count

import numpy as np

from wfa2formal.markov.model import Model


def can_reach(model: Model, goal: np.ndarray, within: int | None = None) -> bool:
    """Whether the highest probability of reaching `goal` is above 0."""
    return bool(_grow(model, goal, lambda found: _touching(model, found), within)[model.initial])


def states_reaching(chain: Model, goal: np.ndarray, *, avoiding: np.ndarray) -> np.ndarray:
    """The states of a chain with a path to `goal` that passes through none of `avoiding`."""
    return _grow(chain, goal, lambda found: _touching(chain, found) & ~avoiding)


def can_ensure(model: Model, goal: np.ndarray, within: int | None = None) -> bool:
    """Whether the highest probability of reaching `goal` is 1."""
    if within is not None:
        sure = _grow(model, goal, lambda found: ~_touching(model, ~found), within)
        return bool(sure[model.initial])
    hopeful = np.ones(model.states, bool)
    while hopeful[model.initial]:
        safe = ~_touching(model, ~hopeful)
        reaching = _grow(model, goal, lambda found: safe & _touching(model, found))  # noqa: B023
        if (reaching == hopeful).all():
            return True
        hopeful = reaching
    return False


def _touching(model: Model, states: np.ndarray) -> np.ndarray:
    """The choices that may lead to one of the states."""
    return model.transitions @ states.astype(np.float64) > 0


def _grow(
    model: Model,
    found: np.ndarray,
    good: Callable[[np.ndarray], np.ndarray],
    rounds: int | None = None,
) -> np.ndarray:
    """Add the states that have a good choice, until none is left or the rounds are spent."""
    for _ in count() if rounds is None else range(rounds):
        grown = found | np.logical_or.reduceat(good(found), model.choice_offsets[:-1])
        if (grown == found).all():
            break
        found = grown
    return found
