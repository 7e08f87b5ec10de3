"""Trying inputs on the network, and keeping those that come closest to being a witness."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wfa2formal.query import Query
from wfa2formal.sequences import Sequences
from wfa2formal.verification.findings import Finding, Suspects, Tried, Witness
from wfa2formal.verification.runner import Runner
from wfa2formal.verification.search.robustness import Robustness

ELITE = 16  # inputs that are kept for editing
LEAST_BATCH = 4096  # prefixes; with fewer, a call costs more in overhead than in arithmetic


class Candidates:
    def __init__(self, runner: Runner, query: Query) -> None:
        self._runner, self._query, self.robustness = runner, query, Robustness(query.goals[0])
        self._elite: dict[bytes, float] = {}  # inputs and their distances, best first

    @property
    def closest(self) -> list[np.ndarray]:
        return [np.frombuffer(tokens, np.int32) for tokens in self._elite]

    def run(self, inputs: Sequences, calls: int) -> Iterator[Finding]:
        """Run inputs of the pattern, in order, until one is a witness or the calls are spent."""
        runner, network = self._runner, self._runner.network
        limit, done = network.calls + calls, 0
        while done < len(inputs) and not (done and network.calls >= limit):
            room = max(limit - network.calls, min(LEAST_BATCH, calls))
            sizes = np.cumsum(inputs.lengths[done : done + runner.rows])
            batch = inputs.select(done + np.arange(max(int((sizes <= room).sum()), 1)))
            done, findings = done + len(batch), self.judged(batch)[1]
            yield from findings
            if isinstance(findings[-1], Witness):
                return

    def judged(self, batch: Sequences) -> tuple[np.ndarray, list[Finding]]:
        """The distances of some inputs of the pattern, and what they show."""
        distances = self.robustness.distances(self._runner.network, batch)
        closest = np.lexsort((batch.lengths, distances))[:ELITE]
        self._elite |= {batch[row].tobytes(): float(distances[row]) for row in closest}
        ranked = sorted(self._elite.items(), key=lambda entry: (entry[1], len(entry[0])))
        self._elite = dict(ranked[:ELITE])
        hits = batch.select(np.flatnonzero(distances == 0))
        if witness := self._runner.confirmed(self._query, hits):
            return distances, [Tried(len(batch), len(hits)), Suspects(hits), witness]
        return distances, [Tried(len(batch))]
