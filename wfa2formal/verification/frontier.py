"""Many inputs that grow a token at a time, with a monitor following each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfa2formal.networks import Outputs, States
from wfa2formal.query import Follower, Steps
from wfa2formal.sequences import Sequences
from wfa2formal.verification.runner import Runner


@dataclass(frozen=True, eq=False)
class PrefixTree:
    """Inputs of one length, each stored as a last token and a row of the level before."""

    earlier: PrefixTree | None = None
    parents: np.ndarray | None = None
    tokens: np.ndarray | None = None
    depth: int = 0

    def extended(self, parents: np.ndarray, tokens: np.ndarray) -> PrefixTree:
        return PrefixTree(self, parents, tokens, self.depth + 1)

    def inputs(self, rows: np.ndarray) -> Sequences:
        matrix, level = np.empty((len(rows), self.depth), np.int32), self
        while level.earlier and level.parents is not None and level.tokens is not None:
            matrix[:, level.depth - 1], rows = level.tokens[rows], level.parents[rows]
            level = level.earlier
        return Sequences.from_matrix(matrix)


@dataclass(frozen=True, eq=False)
class Frontier:
    """Prefixes of one length, with the network's state and the monitor's after each."""

    runner: Runner
    prefixes: PrefixTree
    states: States
    outputs: Outputs
    monitor: np.ndarray

    @classmethod
    def start(cls, runner: Runner) -> Frontier:
        """The empty input alone."""
        states = runner.network.start()
        return cls(runner, PrefixTree(), states, runner.network.read(states), np.zeros(1, np.int64))

    def extended(
        self,
        follower: Follower,
        parents: np.ndarray,
        tokens: np.ndarray,
        *,
        settle_ties: bool = True,
        read: np.ndarray | None = None,
    ) -> Frontier:
        """The prefixes at `parents`, each after one more token.

        Steps near a tie are run again by plain calls. The network is read only where `read` says,
        by default everywhere. The other steps get the outputs of the step before.
        """
        runner, prefixes = self.runner, self.prefixes.extended(parents, tokens)
        states = runner.network.advance(self.states[parents], tokens)
        if read is None:
            scores, top = outputs = runner.network.read(states)
        else:
            scores, top = outputs = Outputs(*(part[parents] for part in self.outputs))
            if read.any():
                scores[read], top[read] = runner.network.read(states[read])
        if settle_ties:
            near = runner.near_tie(follower.formulas, outputs)
            if len(unsure := np.flatnonzero(near if read is None else near & read)):
                scores[unsure], top[unsure] = runner.plain_outputs(prefixes.inputs(unsure))
        letters = follower.letters(Steps(scores, top, tokens))
        monitor = follower.monitor.successor[self.monitor[parents], letters]
        return Frontier(runner, prefixes, states, outputs, monitor)
