"""Many inputs that grow a token at a time, with a monitor following each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfa2formal.networks import Outputs, States
from wfa2formal.query import Follower, Steps
from wfa2formal.sequences import Sequences
from wfa2formal.verification.subject import Subject


@dataclass(frozen=True, eq=False)
class Trail:
    """Inputs of one length, each stored as a last token and a row of the trail before."""

    earlier: Trail | None = None
    parents: np.ndarray | None = None
    tokens: np.ndarray | None = None
    depth: int = 0

    def extended(self, parents: np.ndarray, tokens: np.ndarray) -> Trail:
        return Trail(self, parents, tokens, self.depth + 1)

    def inputs(self, rows: np.ndarray) -> Sequences:
        matrix, trail = np.empty((len(rows), self.depth), np.int32), self
        while (
            len(rows) and trail.earlier and trail.parents is not None and trail.tokens is not None
        ):
            matrix[:, trail.depth - 1], rows = trail.tokens[rows], trail.parents[rows]
            trail = trail.earlier
        return Sequences.from_matrix(matrix)


@dataclass(frozen=True, eq=False)
class Runs:
    trail: Trail
    states: States
    outputs: Outputs
    monitor: np.ndarray  # the state of the follower's monitor

    @classmethod
    def start(cls, subject: Subject) -> Runs:
        """The empty input alone."""
        states = subject.network.start()
        return cls(Trail(), states, subject.network.read(states), np.zeros(1, np.int64))

    def extended(
        self,
        subject: Subject,
        follower: Follower,
        parents: np.ndarray,
        tokens: np.ndarray,
        *,
        settle_ties: bool = True,
        wanted: np.ndarray | None = None,
    ) -> Runs:
        """The runs at `parents`, each after one more token.

        Steps near a tie are run again by plain calls while there is time, so a caller that relies
        on that must look at the clock afterwards. The network is read only at the steps that are
        `wanted`, by default all. The others get the outputs of the step before.
        """
        trail = self.trail.extended(parents, tokens)
        states = subject.network.advance(self.states[parents], tokens)
        if wanted is None:
            scores, top = outputs = subject.network.read(states)
        else:
            scores, top = outputs = Outputs(*(part[parents] for part in self.outputs))
            if wanted.any():
                scores[wanted], top[wanted] = subject.network.read(states[wanted])
        if settle_ties:
            near = subject.near_tie(follower.formulas, outputs)
            unsure = np.flatnonzero(near if wanted is None else near & wanted)
            for row, text in zip(unsure, trail.inputs(unsure), strict=True):
                if subject.out_of_time:
                    break
                scores[row], top[row] = subject.plain_output(text)
        letters = follower.letters(Steps(scores, top, tokens))
        monitor = follower.monitor.successor[self.monitor[parents], letters]
        return Runs(trail, states, outputs, monitor)
