"""The time by which work must stop."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass


class OutOfTime(Exception):
    """A deadline has passed. Whoever set it catches this, and answers from what is done."""


@dataclass(frozen=True, order=True)
class Deadline:
    """A moment by `time.monotonic`. The default never comes.

    >>> Deadline.after(None).passed, Deadline.after(60).share(0.5).left <= 30
    (False, True)
    """

    moment: float = math.inf

    @classmethod
    def after(cls, seconds: float | None) -> Deadline:
        return cls() if seconds is None else cls(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        """In seconds."""
        return max(self.moment - time.monotonic(), 0.0)

    @property
    def passed(self) -> bool:
        return not self.left

    def share(self, fraction: float) -> Deadline:
        """The deadline for work that may take this part of the time that is left."""
        return Deadline.after(fraction * self.left)

    def check(self) -> None:
        if self.passed:
            raise OutOfTime
