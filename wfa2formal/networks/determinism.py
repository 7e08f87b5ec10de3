"""Whether a network is a function of its input alone."""

from collections.abc import Callable

import numpy as np

from wfa2formal.errors import NetworkError
from wfa2formal.networks.outputs import mismatch, shown

ROUNDING = 1e-3  # the relative difference that another order of arithmetic may cause
_THREAD_NOISE = 1e-6  # sums over several threads may differ this much from call to call


class Erratic(NetworkError):
    """The same input does not always get the same output."""


def require_deterministic(call: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray) -> None:
    """Refuse outputs that change from call to call, or with the rest of the batch."""
    together = repeatable(lambda: call(inputs))
    if mismatch(together, np.concatenate([call(row[None]).copy() for row in inputs])) > ROUNDING:
        raise Erratic(
            "The network's output for an input depends on the other inputs in its batch. Look for "
            "a softmax, mean or `view` along the wrong axis, a wrong `batch_first`, or "
            "16-bit or quantised arithmetic of its own."
        )


def repeatable(ask: Callable[[], np.ndarray]) -> np.ndarray:
    """Raw outputs, provided that asking again gives the same."""
    first, second = ask().copy(), ask()
    if mismatch(first, second) > _THREAD_NOISE:
        gaps = np.nan_to_num(np.abs(first - second)).max(axis=1)
        raise Erratic(
            f"The network gives different outputs for the same input: {shown(first[gaps.argmax()])}"
            f" changed by {gaps.max():.2g}. Likely causes are dropout that stays on in eval mode "
            "(`F.dropout` without `training=self.training`), a random initial state, or a state "
            "kept from one call to the next; for that, give the module a method "
            "`init_hidden(batch_size)` that returns the first state, or `reset_state()`."
        )
    return first
