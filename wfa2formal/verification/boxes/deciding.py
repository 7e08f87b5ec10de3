"""The costlier ways to decide one box, after one pass of bounds has left it open."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from wfa2formal.alphabet.features import Box
from wfa2formal.verification.boxes.attack import Attack, Hit
from wfa2formal.verification.boxes.goals import Goal
from wfa2formal.verification.boxes.proving import Prover

WORK_PER_CALL = 20_000  # of `Bounder.work`, for each call of the network that the budget allows


class Decider:
    """It remembers its proofs, since inputs of several lengths share their prefixes."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._proved = rng, set[Hashable]()

    def decide(
        self, goal: Goal, box: Box, reference: np.ndarray | None, calls: float
    ) -> Hit | bool:
        """An input that meets the goal, or else whether it is proved that there is none.

        `box` is a batch of one, and `reference` holds its labels for `unchanged`.
        """
        attack, waiting = Attack(goal, box, reference, self._rng), {}
        for part in Prover(goal).open_parts(box, reference):
            prefix = box.select(np.s_[:, : part.length])
            key = part.formula, np.array(prefix).tobytes(), repr(reference)
            if key not in self._proved:
                waiting[key] = part, prefix
        for key, (part, prefix) in reversed(waiting.items()):  # the longest is likeliest to fail
            prover, left = Prover(part), prefix
            for left in prover.pieces(prefix, reference, WORK_PER_CALL * calls / len(waiting)):
                if len(left.low):
                    points = np.repeat((box.low + box.high) / 2, len(left.low), axis=0)
                    points[:, : part.length] = (left.low + left.high) / 2
                    if hit := next(attack.look(np.zeros(len(points), np.int64), points), None):
                        return hit
            if len(left.low) and not prover.refutes_by_tuning(prefix, reference):
                return False
            self._proved.add(key)
        return True
