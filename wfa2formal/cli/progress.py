"""Warnings and progress on stderr."""

import logging
import sys
import time

QUIET_SECONDS = 3.0  # a shorter run needs no progress
LOGGED_SECONDS = 10.0  # between bars in a file or a CI log, where each takes a line
_CLEAR_LINE = "\r\x1b[K"


class ProgressHandler(logging.StreamHandler):
    """Warnings come at once, and progress only after a run has proved to be long."""

    def __init__(self) -> None:
        super().__init__(sys.stderr)
        self._started = self._next_bar = time.monotonic()
        self._terminal, self._drawn = bool(sys.stderr) and sys.stderr.isatty(), False

    def emit(self, record: logging.LogRecord) -> None:
        now, bar = time.monotonic(), hasattr(record, "bar")
        if record.levelno <= logging.INFO and now - self._started < QUIET_SECONDS:
            return
        if bar and not self._terminal:
            if now < self._next_bar:
                return
            self._next_bar = now + LOGGED_SECONDS
        # On a terminal the cursor goes back, so that whatever comes next replaces the bar.
        self.terminator = "\r" if bar and self._terminal else "\n"
        if self._drawn:
            self.stream.write(_CLEAR_LINE)
        self._drawn = bar and self._terminal
        super().emit(record)
