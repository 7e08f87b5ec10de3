"""Computing a wide output only when it is read, so that states stay small and steps cheap."""

from functools import partial

import numpy as np

from wfa2formal.networks.backend import States
from wfa2formal.networks.pytorch.resuming import Resumable

# Reading repeats a step, which pays only if the head costs more than the recurrent layers do.
LEAST_VALUES, LEAST_VALUES_PER_STATE = 1000, 4
NO_TOKEN = -1


def with_deferred_head(resumable: Resumable, tokens: int) -> "Resumable | DeferredHead":
    """The cheaper of the two ways to step a module that reads so many tokens."""
    if not (resumable.can_skip_head and 0 < tokens <= 1 << 24):  # a float32 must hold a token
        return resumable
    size = _hidden_size(resumable)
    wide = resumable.size - size >= max(LEAST_VALUES, LEAST_VALUES_PER_STATE * size)
    return DeferredHead(resumable) if wide else resumable


def _hidden_size(resumable: Resumable) -> int:
    return resumable.hidden(np.zeros((1, resumable.size), np.float32)).size


class DeferredHead:
    """A state is the recurrent values, then those before the last token, and then that token."""

    shows_steps = False

    def __init__(self, resumable: Resumable) -> None:
        self._resumable, self._width = resumable, _hidden_size(resumable)
        self.size = 2 * self._width + 1

    def initial(self, blank: np.ndarray) -> States:
        self._blank, hidden = blank, self.hidden(self._resumable.initial(blank))
        return np.hstack([hidden, hidden, [[NO_TOKEN]]], dtype=hidden.dtype)

    def feed(self, states: States, inputs: np.ndarray, steps: np.ndarray | None = None) -> States:
        moved = partial(self._resumable.feed, head=False)
        before = moved(states, inputs[:, :-1]) if inputs.shape[1] > 1 else self.hidden(states)
        after = moved(before, inputs[:, -1:])
        return np.hstack([after, before, inputs[:, -1:]], dtype=states.dtype)

    def output(self, states: States) -> np.ndarray:
        tokens = states[:, -1:].astype(np.int64)
        if (started := tokens[:, 0] != NO_TOKEN).all():
            return self._resumable.output(self._resumable.feed(states[:, self._width :], tokens))
        raw = np.tile(self._blank, (len(states), 1))
        if started.any():
            raw[started] = self.output(states[started])
        return raw

    def hidden(self, states: States) -> np.ndarray:
        return states[:, : self._width]
