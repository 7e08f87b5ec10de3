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
    """How far outputs in a batch are from those alone. Refuses a network that is not repeatable."""
    first, second = call(inputs).copy(), call(inputs).copy()
    if mismatch(first, second) > 1e-6:
        row = np.abs(first - second).sum(axis=1).argmax()
        raise Erratic(
            f"The network gives different outputs for the same input: {shown(first[row])}, then "
            f"{shown(second[row])}. Likely causes are dropout that stays on in eval mode "
            "(`F.dropout` without `training=self.training`), a random initial state, or a state "
            "kept from one call to the next."
        )
    return mismatch(first, np.concatenate([call(row[None]).copy() for row in inputs]))


def refuse_batch_effect(effect: float) -> None:
    if effect > ROUNDING:
        raise Erratic(
            "The network's output for an input depends on the other inputs in its batch. Look for "
            "a softmax, mean or `view` along the wrong axis, a wrong `batch_first`, or 16-bit "
            "arithmetic, which `module.float()` ends."
        )
