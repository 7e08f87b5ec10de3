"""What running a network costs, and keeping its calls to a deadline."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wfa2formal.deadline import Deadline

_log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 5.0  # often enough to show life, and too seldom to fill a CI log


@dataclass(frozen=True)
class Cost:
    """Known beforehand, so that work which is sized by it repeats from run to run."""

    width: int  # the numbers in a stored state and its output
    rereads: bool  # each output takes a run over its whole prefix

    def tokens(self, lengths: np.ndarray) -> np.ndarray:
        """For inputs of these lengths, the tokens read to give the output on every prefix."""
        return lengths * (lengths + 1) // 2 if self.rereads else lengths

    def rows(self, numbers: int) -> int:
        """How many stored states fit in that many numbers."""
        return max(numbers // self.width, 1)


class Meter:
    """Times the calls of one network, and refuses those that come after its deadline."""

    def __init__(self) -> None:
        self.deadline = Deadline()
        self.tokens, self.seconds = 0, 0.0  # of all calls so far
        self._latest = 0.0, 1  # the seconds that an input took in the last call, and its steps

    def call(self, call: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray) -> np.ndarray:
        """`call` on the inputs, in parts only if one call would run past the deadline."""
        parts: list[np.ndarray] = []
        steps = max(inputs.shape[1], 1)
        while len(inputs) or not parts:
            self.deadline.check()
            each = self._latest[0] * max(steps / self._latest[1], 1)
            rows = 1 + int(min(self.deadline.left / (each + 1e-12), len(inputs)))
            part, inputs, started = inputs[:rows], inputs[rows:], time.monotonic()
            parts.append(call(part))
            self.record(len(part), steps, time.monotonic() - started)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def record(self, rows: int, steps: int, seconds: float) -> None:
        before, self._latest = self.seconds, (seconds / max(rows, 1), steps)
        self.tokens, self.seconds = self.tokens + rows * steps, before + seconds
        if self.seconds // _PROGRESS_SECONDS > before // _PROGRESS_SECONDS:
            _log.info("The network has read %s tokens in %.0f s", f"{self.tokens:,}", self.seconds)
