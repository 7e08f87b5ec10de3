"""Setting sequences aside, so that fidelity is measured on what built nothing."""

import numpy as np

from wfa2formal.sequences import Sequences

LEAST_TO_DIVIDE = 10  # a smaller sample can spare no sequence
MOST_HELD_OUT = 2000  # enough to measure a rate to two points


def hold_out(sample: Sequences, seed: int) -> tuple[Sequences, Sequences]:
    """The part to build from and the held-out part: a tenth, or up to a fifth of a small sample."""
    total = len(sample)
    count = min(max(total // 10, min(total // 5, 100)), MOST_HELD_OUT)
    held = np.zeros(total, bool)
    if total >= LEAST_TO_DIVIDE:
        held[np.random.default_rng(seed).choice(total, count, replace=False)] = True
    return sample.select(np.flatnonzero(~held)), sample.select(np.flatnonzero(held))
