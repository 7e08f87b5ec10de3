"""Whether a network is a function of its input alone."""

from collections.abc import Callable

import numpy as np

from wfa2formal.errors import NetworkError
from wfa2formal.networks.outputs import mismatch, shown

ROUNDING = 1e-3  # the relative difference that another order of arithmetic may cause

Call = Callable[[np.ndarray], np.ndarray]


class Erratic(NetworkError):
    """The same input does not always get the same output."""


def batch_effect(call: Call, inputs: np.ndarray) -> float:
    """How far the outputs in a batch are from those of each input alone."""
    together = repeatable(lambda: call(inputs))
    return mismatch(together, np.concatenate([call(row[None]).copy() for row in inputs]))


def repeatable(ask: Callable[[], np.ndarray]) -> np.ndarray:
    """Raw outputs, provided that asking again gives the same."""
    first, second = ask().copy(), ask()
    if mismatch(first, second) > 1e-6:
        gaps = np.nan_to_num(np.abs(first - second)).max(axis=1)
        raise Erratic(
            f"The network gives different outputs for the same input: {shown(first[gaps.argmax()])}"
            f" changed by {gaps.max():.2g}. Likely causes are dropout that stays on in eval mode "
            "(`F.dropout` without `training=self.training`), a random initial state, or a state "
            "kept from one call to the next."
        )
    return first


def refuse_batch_effect(effect: float) -> None:
    if effect > ROUNDING:
        raise Erratic(
            "The network's output for an input depends on the other inputs in its batch. Look for "
            "a softmax, mean or `view` along the wrong axis, a wrong `batch_first`, or "
            "quantised or 16-bit arithmetic."
        )
