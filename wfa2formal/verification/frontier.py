"""Many inputs that grow a token at a time, with a monitor following each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wfa2formal.networks import Network, Outputs, States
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

    def at(self, rows: np.ndarray) -> PrefixTree:
        assert self.parents is not None and self.tokens is not None
        return PrefixTree(self.earlier, self.parents[rows], self.tokens[rows], self.depth)

    @classmethod
    def chain(cls, parts: Sequence[PrefixTree]) -> PrefixTree:
        """The inputs of trees that extend the same level."""
        parents, tokens = zip(*((part.parents, part.tokens) for part in parts), strict=True)
        first = parts[0]
        return cls(first.earlier, np.concatenate(parents), np.concatenate(tokens), first.depth)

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
    # Only straight from `extended`: what the monitor saw, and whether a near tie was settled.
    steps: Steps | None = None
    tied: bool = False

    @classmethod
    def start(cls, runner: Runner, count: int = 1) -> Frontier:
        """That many copies of the empty input."""
        states, rows = runner.network.start(), np.zeros(count, np.int64)
        return cls(runner, PrefixTree(), states[rows], runner.network.read(states).at(rows), rows)

    def __len__(self) -> int:
        return len(self.monitor)

    def at(self, rows: np.ndarray) -> Frontier:
        """Some of the prefixes, which have a token or more."""
        outputs = self.outputs.at(rows)
        prefixes = self.prefixes.at(rows)
        return Frontier(self.runner, prefixes, self.states[rows], outputs, self.monitor[rows])

    @classmethod
    def chain(cls, parts: Sequence[Frontier]) -> Frontier:
        """The prefixes of frontiers that extend the same one."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            parts[0].runner,
            PrefixTree.chain([part.prefixes for part in parts]),
            np.concatenate([part.states for part in parts]),
            Outputs(*map(np.concatenate, zip(*(part.outputs for part in parts), strict=True))),
            np.concatenate([part.monitor for part in parts]),
        )

    def extended(
        self,
        follower: Follower,
        parents: np.ndarray,
        tokens: np.ndarray,
        *,
        settle_ties: bool = True,
        read: np.ndarray | None = None,
        reference: np.ndarray | None = None,
    ) -> Frontier:
        """The prefixes at `parents`, each after one more token.

        Steps near a tie are run again by plain calls. The network is read only where `read` says,
        by default everywhere. The other steps get the outputs of the step before.
        """
        runner, prefixes = self.runner, self.prefixes.extended(parents, tokens)
        states = runner.network.advance(self.states[parents], tokens)
        scores, top = outputs = read_some(runner.network, states, read, self.outputs, parents)
        tied = settle_ties and runner.settle(follower.formulas, outputs, prefixes.inputs, read)
        steps = Steps(scores, top, tokens, reference=reference)
        if follower.looks_back:
            before = Steps(self.outputs.scores[parents], self.outputs.top[parents], tokens)
            steps = steps._replace(previous=before)
        letters = follower.letters(steps)
        monitor = follower.monitor.successor[self.monitor[parents], letters]
        return Frontier(runner, prefixes, states, outputs, monitor, steps, tied)


def read_some(
    network: Network, states: States, read: np.ndarray | None, before: Outputs, parents: np.ndarray
) -> Outputs:
    """The outputs where `read` says, by default everywhere; and elsewhere those of the parents."""
    if read is None:
        return network.read(states)
    outputs = before.at(parents)
    if read.any():
        outputs.scores[read], outputs.top[read] = network.read(states[read])
    return outputs
