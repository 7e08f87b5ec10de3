"""Going through a pattern's inputs one length at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from wfa2formal.query import Follower, Query, is_about_last_step
from wfa2formal.verification.findings import Finding, Tried
from wfa2formal.verification.frontier import Frontier
from wfa2formal.verification.runner import CONFIRMATIONS, Runner
from wfa2formal.verification.walking import Walker

LEAST_COST = 32  # calls that a step counts as, for its overhead

# Given a batch of prefixes, their states in the pattern and some rows: the rows to go on from.
Filter = Callable[[Frontier, np.ndarray, np.ndarray], np.ndarray]


class BreadthFirst:
    """The prefixes of one length that could still grow into a witness of fewer than `shortest`."""

    def __init__(
        self,
        runner: Runner,
        query: Query,
        follower: Follower,
        walker: Walker,
        rng: np.random.Generator,
        shortest: float = math.inf,
    ) -> None:
        self._runner, self._query, self._walker, self._rng = runner, query, walker, rng
        self._follower, self.shortest = follower, shortest
        self.frontier, self.places = Frontier.start(runner), np.zeros(1, np.int64)
        self.refuted = False  # plain calls have refused what a batch took for a witness
        self.dropped = 0  # prefixes from which it did not go on

    @property
    def depth(self) -> int:
        return self.frontier.prefixes.depth

    @property
    def breadth(self) -> int:
        """The prefixes that the next step runs, at most."""
        return int(self._walker.counts[self.places].sum())

    @property
    def cost(self) -> int:
        """The calls that the next step is worth."""
        return max(self.breadth, LEAST_COST)

    @property
    def cleared(self) -> float:
        """No witness has this many tokens or fewer, unless a filter dropped its prefix."""
        to_go = np.maximum(self._walker.to_go[self.places], 1).min(initial=math.inf)
        return min(self.depth + to_go, self.shortest) - 1

    def begin(self) -> Iterator[Finding]:
        """Judge the empty input."""
        yield from self._judged(self.frontier, self.places)
        self.places = self.places[self._hopeful(self.frontier, self.places)]

    def step(self, keep: Filter, *, settle_ties: bool) -> Iterator[Finding]:
        """Go one token further. It gives a finding or more for each batch."""
        walker, parts, places = self._walker, [], [self.places[:0]]
        # Reading a prefix may cost a run over all of it, so those that say nothing are skipped.
        skips = self._runner.network.cost.rereads and is_about_last_step(self._query.goals[0])
        for parents, tokens in walker.batches(self.places, self._runner.rows):
            after = walker.after(self.places[parents], tokens)
            read = walker.pattern.accepting[after] if skips else None
            longer = self.frontier.extended(
                self._follower, parents, tokens, settle_ties=settle_ties, read=read
            )
            yield from self._judged(longer, after)
            rows = keep(longer, after, self._hopeful(longer, after))
            self.dropped += len(longer) - len(rows)
            parts.append(longer.at(rows))
            places.append(after[rows])
        self.frontier, self.places = Frontier.chain(parts), np.concatenate(places)

    def narrow(self, rows: np.ndarray) -> None:
        self.frontier, self.places = self.frontier.at(rows), self.places[rows]

    def _hopeful(self, frontier: Frontier, places: np.ndarray) -> np.ndarray:
        least = frontier.prefixes.depth + np.maximum(self._walker.to_go[places], 1)
        unsettled = ~self._follower.monitor.settled[frontier.monitor, 0]
        return np.flatnonzero(
            unsettled & (least < self.shortest) & (self._walker.counts[places] > 0)
        )

    def _judged(self, frontier: Frontier, places: np.ndarray) -> Iterator[Finding]:
        monitor, walker = self._follower.monitor, self._walker
        decided = walker.pattern.accepting[places] | monitor.settled[frontier.monitor, 0]
        lengths = frontier.prefixes.depth + walker.to_go[places]
        hits = np.flatnonzero(
            decided & monitor.accepting[frontier.monitor, 0] & (lengths < self.shortest)
        )
        witness = None
        if len(hits):
            best = hits[np.argsort(lengths[hits], kind="stable")[:CONFIRMATIONS]]
            inputs = walker.fit(frontier.prefixes.inputs(best), self._rng)
            witness = self._runner.confirmed(self._query, inputs)
            self.refuted |= witness is None or witness.length > lengths[best[0]]
        yield Tried(int(decided.sum()), len(hits) if witness else 0)
        if witness:
            self.shortest = witness.length
            yield witness
