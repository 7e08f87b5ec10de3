"""The costlier ways to decide one box, after one pass of bounds has left it open."""

from __future__ import annotations

import numpy as np

from wfa2formal.alphabet.features import Box
from wfa2formal.verification.boxes.attack import Attack, Hit
from wfa2formal.verification.boxes.goals import Goal
from wfa2formal.verification.boxes.proving import Prover

WORK_PER_CALL = 20_000  # of `Bounder.work`, for each call of the network that the budget allows


def decide_box(
    goal: Goal, box: Box, reference: np.ndarray | None, calls: float, rng: np.random.Generator
) -> Hit | bool:
    """An input that meets the goal, or else whether it is proved that there is none.

    `box` is a batch of one, and `reference` holds its labels for `unchanged`.
    """
    parts, attack = goal.parts(), Attack(goal, box, reference, rng)
    for part in reversed(parts):  # the longest is the likeliest to fail
        prover, work = Prover(part), WORK_PER_CALL * calls / len(parts)
        left = prefix = box.select(np.s_[:, : part.length])
        for left in prover.pieces(prefix, reference, work):
            if len(left.low):
                points = np.repeat((box.low + box.high) / 2, len(left.low), axis=0)
                points[:, : part.length] = (left.low + left.high) / 2
                if hit := next(attack.look(np.zeros(len(points), np.int64), points), None):
                    return hit
        if len(left.low) and not prover.refutes_by_tuning(prefix, reference):
            return False
    return True
