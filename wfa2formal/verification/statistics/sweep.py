"""Going down the tree of random inputs with a limited number of prefixes of each length.

Unfolding keeps the most promising prefixes, and counts the others' chance as open. Sampling keeps
each with some probability and divides its weight by that, so its sums are unbiased however it is
steered. No prefix is held twice (Fearnhead and Clifford, 2003).
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from wfa2formal.networks import States
from wfa2formal.verification.findings import LIKELIEST_SHOWN
from wfa2formal.verification.frontier import Frontier
from wfa2formal.verification.runner import Runner
from wfa2formal.verification.statistics.chances import Chances
from wfa2formal.verification.statistics.outcomes import HIT, OPEN, Fates

MOST_NUMBERS = 1 << 19  # in the chances after the prefixes of one length; more are slow
MOST_STORED = 1 << 24  # in their states
# Some prefixes are kept unsteered: by their weight, and by a root that lets unlikely ones in.
UNSTEERED = ((1.0, 0.08), (0.3, 0.08))  # powers and shares
NEGLIGIBLE = 1e-5  # of the chance found: less than this is left open
LEAST_WIDTH = 4  # once the calls are spent
SHORT_TEXT = 32  # tokens, past which a sweep narrows as its texts end and its finds dry up
LAST_ODDS = 0.8  # that the last prefix of such a sweep goes on


class Steering(Protocol):
    """A guess at which prefixes matter. It keeps a `memory` of each, which is its own affair."""

    def start(self) -> Any: ...

    def after(self, memory: Any, parents: np.ndarray, tokens: np.ndarray, longer: Frontier) -> Any:
        """The memory of `longer`, which extends the prefixes at `parents`."""

    def merits(
        self, memory: Any, frontier: Frontier, places: np.ndarray, ahead: np.ndarray
    ) -> np.ndarray:
        """Shares of attention, 1 or 0 in all, for next steps with the weights in `ahead`."""


@dataclass
class Sums:
    """What one sweep found. Arrays have an entry for each outcome."""

    weight: np.ndarray = field(default_factory=lambda: np.zeros(OPEN + 1))
    variance: np.ndarray = field(default_factory=lambda: np.zeros(OPEN + 1))  # if unrelated
    inputs: np.ndarray = field(default_factory=lambda: np.zeros(OPEN + 1, np.int64))
    depth: int = 0
    load: float = 0  # the calls for each unit of width, had they not run short
    likeliest: list[tuple[float, np.ndarray]] = field(default_factory=list)  # hits, with chances
    met: list[States] = field(default_factory=list)  # some states of each length


@dataclass(frozen=True, eq=False)
class Sweeper:
    runner: Runner
    chances: Chances
    fates: Fates
    sought: tuple[int, ...]  # the outcomes whose chance is wanted
    steerings: Sequence[Steering] = ()

    @property
    def widest(self) -> int:
        """The most prefixes of one length that memory allows."""
        stored = self.runner.network.cost.rows(MOST_STORED)
        return max(min(MOST_NUMBERS // len(self.fates.group), stored), LEAST_WIDTH)

    def sweep(
        self, width: int, calls: int, rng: np.random.Generator | None = None, keeps: int = 0
    ) -> Sums:
        """Sample with `rng`, which goes on thinly when the calls are spent, or else unfold.

        A sampling sweep also `keeps` so many states of each length, drawn by their merit.
        """
        fates, runner, sums = self.fates, self.runner, Sums()
        width, limit = int(np.clip(width, LEAST_WIDTH, self.widest)), runner.work + calls
        frontier, places = Frontier.start(runner), np.zeros(1, np.int64)
        weights, masses = np.ones(1), np.ones(1)  # a prefix's mass is its own chance
        memories, found = [steering.start() for steering in self.steerings], list[float]()
        while True:
            onward = self._count(sums, frontier, places, weights, masses)
            ahead, left = onward * weights[:, None], limit - runner.work
            found.append(sums.weight[list(self.sought)].min())
            ended = sums.depth == self.chances.longest or (rng is None and left <= 0)
            if ended or (remaining := ahead.sum()) <= NEGLIGIBLE * found[-1]:
                sums.weight[OPEN] += ahead.sum()
                return sums
            merits = np.sum([share * normalised(ahead**it) for it, share in UNSTEERED], axis=0)
            for steering, memory in zip(self.steerings, memories, strict=True):
                merits += steering.merits(memory, frontier, places, ahead) / len(memories)
            need = _need(found, remaining)
            count = min(width * need, max(left / 2, LEAST_WIDTH))
            if rng is None:
                cells, odds = _best(merits.ravel(), int(count)), np.ones(1)
                sums.weight[OPEN] += np.delete(ahead, cells).sum()
            else:
                cells, odds = drawn(merits.ravel(), max(count, LAST_ODDS), rng)
                if keeps:
                    sums.met.append(frontier.states[drawn(merits.sum(axis=1), keeps, rng)[0]])
            if not len(cells):
                return sums
            parents, tokens = np.divmod(cells, ahead.shape[1])
            weights, masses = ahead.flat[cells] / odds, onward.flat[cells] * masses[parents]
            frontier = frontier.extended(fates.follower, parents, tokens)
            places = fates.successor[places[parents], fates.group[tokens]]
            memories = [
                steering.after(memory, parents, tokens, frontier)
                for steering, memory in zip(self.steerings, memories, strict=True)
            ]
            sums.depth, sums.load = sums.depth + 1, sums.load + need * len(cells) / max(count, 1)

    def _count(
        self,
        sums: Sums,
        frontier: Frontier,
        places: np.ndarray,
        weights: np.ndarray,
        masses: np.ndarray,
    ) -> np.ndarray:
        """Add the next steps whose outcome is certain. Gives the chances of the other tokens."""
        fates, monitor = self.fates, frontier.monitor
        chances = self.chances.following(frontier.outputs.scores, places)
        after = fates.after(places, monitor)[:, fates.group]
        outcomes = np.column_stack([after, fates.ending(monitor)])
        known = fates.at(places, monitor)
        done = np.flatnonzero(known != OPEN)  # these count as inputs that end here
        chances[done, :-1], chances[done, -1], outcomes[done, -1] = 0, 1, known[done]
        for outcome in range(OPEN):
            if not (counted := outcomes == outcome).any():
                continue
            shares = (own := chances * counted).sum(axis=1)
            sums.weight[outcome] += weights @ shares
            sums.variance[outcome] += (weights * (weights - masses)) @ shares**2
            sums.inputs[outcome] += np.count_nonzero(shares)
            if outcome == HIT:
                sums.likeliest += _likeliest(frontier, own * masses[:, None])
        return chances[:, :-1] * (outcomes[:, :-1] == OPEN)


def normalised(values: np.ndarray) -> np.ndarray:
    """With a sum of 1, unless all are 0."""
    return values / (values.sum() or 1)


def _likeliest(frontier: Frontier, chances: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """Of the prefixes with each token after them, or with nothing."""
    rows, tokens = np.divmod(_best(chances.ravel(), LIKELIEST_SHOWN), chances.shape[1])
    for row, token, prefix in zip(rows, tokens, frontier.prefixes.inputs(rows), strict=True):
        ends = token == chances.shape[1] - 1
        yield float(chances[row, token]), prefix if ends else np.append(prefix, token)


def _need(found: list[float], remaining: float) -> float:
    """The share of its width that a sweep still needs, given the chance found by each length."""
    if len(found) <= SHORT_TEXT or not found[-1]:
        return 1
    return min(max(1 - found[len(found) // 2] / found[-1], remaining), 1)


def _best(merits: np.ndarray, count: int) -> np.ndarray:
    """The places of up to so many of the largest merits above 0."""
    cells = np.flatnonzero(merits)
    if len(cells) > count:
        cells = np.sort(cells[np.argpartition(-merits[cells], count)[:count]])
    return cells


def drawn(
    merits: np.ndarray, count: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """About so many different places, and their odds: in proportion to merit, but at most 1."""
    cells = np.flatnonzero(merits)
    if len(cells) <= count:
        return cells, np.ones(len(cells))
    rising, sure = np.sort(merits[cells]), np.arange(math.ceil(count))
    # If the k largest are sure, the others share the remaining draws at this merit for each.
    levels = np.cumsum(rising)[-1 - sure] / (count - sure)
    odds = np.minimum(merits[cells] / levels[np.argmax(rising[-1 - sure] <= levels)], 1)
    taken = odds == 1
    marks = np.floor(np.cumsum(np.where(taken, 0, odds)) + rng.random())
    taken |= np.diff(marks, prepend=0) > 0
    return cells[taken], odds[taken]
