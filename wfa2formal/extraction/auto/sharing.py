"""Letting the steps that lead to nearly the same point share one row.

Rounding a token to its class errs alike in all states, so the errors add up along an input.
Rounding a step to a shared row errs differently in each state, so the errors cancel. Many classes
and few rows are therefore closer than the reverse, and tuning sees each row more often.
"""

from collections.abc import Callable

import numpy as np

from wfa2formal.extraction.auto.geometry import nearest_in_group, without_gaps
from wfa2formal.extraction.counting import group_means
from wfa2formal.nearest import nearest

CELLS_AT_ONCE = 1 << 19  # bounds the memory for their points


def shared_targets(
    reached: Callable[[np.ndarray], np.ndarray],
    use: np.ndarray,
    most: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """About that many points, and for each cell the one that stands for the point it reaches.

    A cell is a state and a token class, numbered as in `use`, which says how much it matters.
    """
    if len(use) <= 2 * most:  # sharing would save less than reaching its seeds costs
        return reached(np.arange(len(use))), np.arange(len(use), dtype=np.int32)
    # Seeds are drawn by use, so that a busy cell has a row to itself.
    seeds = reached(np.argpartition(rng.standard_exponential(len(use)) / use, most)[:most])
    # Two searches among the square root of the seeds stand in for one among all.
    hubs = seeds[rng.permutation(most)[: int(most**0.5)]]
    seed_hub = nearest(seeds, hubs)
    row, sums = np.empty(len(use), np.int32), np.zeros(seeds.shape)
    for cells in np.array_split(np.arange(len(use)), 1 + len(use) // CELLS_AT_ONCE):
        points = reached(cells)
        found = row[cells] = nearest_in_group(points, nearest(points, hubs), seeds, seed_hub)
        weights = np.bincount(found, use[cells], most)[:, None]
        sums += weights * group_means(found, points, most, use[cells])
    weights = np.bincount(row, use, most)
    means = sums[weights > 0] / weights[weights > 0, None]
    return means.astype(np.float32), without_gaps(row).astype(np.int32)
