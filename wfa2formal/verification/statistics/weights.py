"""From the sums of sweeps to intervals on the share of hits among the inputs that count."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from wfa2formal.results import Estimate
from wfa2formal.verification.statistics.chances import LEAST_CHANCE, Chances
from wfa2formal.verification.statistics.outcomes import HIT, MISS, OPEN
from wfa2formal.verification.statistics.sweep import Sums
from wfa2formal.verification.statistics.tally import RISK

LEAST_EFFECTIVE = 25  # draws; fewer mean a standard error of over a fifth
UNSEEN = 1.03  # on the odds, for small ways to succeed that no sweep met
WIDENING = 1.5  # weights are skewed, so a few sweeps tend to understate their spread


def sound_bounds(sums: Sums, chances: Chances) -> Estimate | None:
    """From an unfolding. None if it met no input that is sure to count."""
    hit, miss, unknown = sums.weight[[HIT, MISS, OPEN]].tolist()
    if hit + miss < LEAST_CHANCE:
        return None
    unknown += chances.underflow * (sums.depth + 1)
    low, high = _ends(hit, miss, unknown, _slack(sums, chances))
    return Estimate(min(max(_share(hit, miss), low), high), low, high, int(sums.inputs.sum()))


def weighted_estimate(
    sweeps: Sequence[Sums], sought: tuple[int, ...], chances: Chances
) -> Estimate | None:
    """From independent sweeps, with Student's interval on the log odds. None if it is degenerate.

    If only one outcome is `sought`, there is no `given`, and the other has the rest of the chance.
    """
    weights, count = np.array([sums.weight for sums in sweeps]), len(sweeps)
    if len(sought) == 1:
        weights[:, HIT + MISS - sought[0]] = 1 - weights[:, sought[0]] - weights[:, OPEN]
    means = weights.mean(axis=0)
    hit, miss, unknown = means[[HIT, MISS, OPEN]].tolist()
    if min(hit, miss) <= unknown:
        return None
    between = (weights[:, HIT] / hit - weights[:, MISS] / miss).var(ddof=1) / count
    variances = np.mean([sums.variance for sums in sweeps], axis=0) / count
    within = sum(variances[outcome] / means[outcome] / means[outcome] for outcome in sought)
    variance, draws = max(between, within), int(sum(sums.inputs.sum() for sums in sweeps))
    if variance * LEAST_EFFECTIVE > 1:
        return None
    reach = math.exp(WIDENING * stdtrit(count - 1, 1 - RISK / 2) * math.sqrt(variance))
    reach *= UNSEEN * max(_slack(sums, chances) for sums in sweeps)
    effective = float(draws / max(variance * draws, 1))
    return Estimate(_share(hit, miss), *_ends(hit, miss, unknown, reach), draws, effective)


def _slack(sums: Sums, chances: Chances) -> float:
    """The factor by which rounding may have changed the ratio of two sums of chances."""
    step = math.log1p(chances.error) - math.log(max(1 - chances.error, 1e-300))
    return math.exp(min(step * (sums.depth + 1), 600))


def _share(part: float, rest: float) -> float:
    return part / (part + rest) if part <= rest else 1 - rest / (part + rest)


def _ends(hit: float, miss: float, unknown: float, factor: float) -> tuple[float, float]:
    """The share of hits if the unknown all go one way, and the odds are off by that factor."""
    low, high = _share(hit, (miss + unknown) * factor), _share((hit + unknown) * factor, miss)
    # Near 1, a float's own step is larger than any such factor.
    return (
        math.nextafter(low, 0) if miss + unknown else low,
        math.nextafter(high, 1) if hit + unknown else high,
    )
