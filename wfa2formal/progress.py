"""Saying how far long work has come. The command line draws these records as a bar."""

import logging
import time

_log = logging.getLogger(__name__)

_SECONDS_BETWEEN = 0.25  # often enough for a bar to move smoothly
_WIDTH = 24


class Progress:
    def __init__(self, what: str) -> None:
        self._what, self._shown = what, time.monotonic()

    def reach(self, share: float) -> None:
        if time.monotonic() - self._shown >= _SECONDS_BETWEEN:
            self._shown, bar = time.monotonic(), "#" * int(share * _WIDTH)
            _log.info(f"%s [%-{_WIDTH}s] %3d%%", self._what, bar, 100 * share, extra={"bar": True})
