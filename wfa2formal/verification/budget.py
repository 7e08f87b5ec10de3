"""The time and the network calls that all stages draw on."""

from collections.abc import Iterator
from contextlib import contextmanager

from wfa2formal.deadline import Deadline
from wfa2formal.networks import Network
from wfa2formal.options import VerificationOptions

# A search takes a few seconds, and can try each token in several places.
LEAST_CALLS, CALLS_PER_TOKEN = 300_000, 30
MOST_CALLS, NUMBERS = 2_000_000, 300_000_000  # the latter in the states of all calls together
TIME_SHARE = 0.8  # of the time left that one stage may take, so that later ones get a turn


class Budget:
    """Calls are counted, so that a seed repeats its answers. Time is the backstop."""

    def __init__(self, network: Network, options: VerificationOptions, deadline: Deadline) -> None:
        self._network, self.deadline, self._limit = network, deadline, 0
        self._calls = options.calls or _usual_calls(network)

    @property
    def left(self) -> int:
        """The calls that remain of the current portion."""
        return max(self._limit - self._network.calls, 0)

    def allow(self, share: float) -> None:
        """Begin a portion with that share of one search's calls."""
        self._limit = self._network.calls + max(int(share * self._calls), 1)

    @contextmanager
    def portion(self, share: float, waiting: int) -> Iterator[None]:
        """Allow a share of one search's calls, and a fair part of the time among those waiting."""
        self.allow(share)
        with self._network.until(self.deadline.share(TIME_SHARE / waiting)):
            yield


def _usual_calls(network: Network) -> int:
    affordable = 0 if network.cost.rereads else min(network.cost.rows(NUMBERS), MOST_CALLS)
    return max(LEAST_CALLS, CALLS_PER_TOKEN * len(network.alphabet), affordable)
