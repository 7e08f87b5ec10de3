"""Clusters of points, and points as mixtures of others."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.extraction.counting import first_in_groups, group_means, normalised, pair_counts
from wfa2formal.nearest import nearest

MIXTURE_STEPS = 5  # each adds a target to the row, and so transitions to every model
LEAST_WEIGHT = 0.01  # a lighter target is not worth its transition


def nearest_in_group(
    points: np.ndarray, groups: np.ndarray, centres: np.ndarray, centre_groups: np.ndarray
) -> np.ndarray:
    """Like `nearest`, among the centres of the point's own group if there are any."""
    found = np.empty(len(points), np.int64)
    centres_of = dict(_by_group(centre_groups))
    for group, members in _by_group(np.where(np.isin(groups, centre_groups), groups, -1)):
        own = centres_of[group] if group >= 0 else np.arange(len(centres))
        found[members] = own[nearest(points[members], centres[own])] if len(own) > 1 else own
    return found


def cluster(
    points: np.ndarray, weights: np.ndarray, groups: np.ndarray, most: int, polish: int
) -> np.ndarray:
    """At most that many clusters that never mix groups, which are numbered from 0 without gaps.

    The clusters of most variance are halved across their longest axis, and then `polish` steps of
    k-means follow. Unlike plain k-means, this decides how many clusters each group deserves.
    """
    member, count = groups, int(groups.max()) + 1
    negligible = 1e-9 * float(weights @ np.square(points).sum(axis=1))
    while count < most:
        offsets = points - group_means(member, points, count, weights)[member]
        spread = weights * np.einsum("ij,ij->i", offsets, offsets)
        variance = np.bincount(member, spread)
        halved = np.argsort(-variance, kind="stable")[: min(most - count, 1 + count // 3)]
        new = np.zeros(count, np.int64)
        new[halved] = (count + np.arange(len(halved))) * (variance[halved] > negligible)
        inside = np.flatnonzero(new[member])
        if not len(inside):
            break
        owner, offsets = member[inside], offsets[inside]
        axis = np.zeros((count, points.shape[1]), np.float32)
        axis[np.unique(owner)] = offsets[first_in_groups(owner, -spread[inside])]
        for _ in range(3):
            sides = np.sign(np.einsum("ij,ij->i", offsets, axis[owner]))
            axis = group_means(owner, offsets * sides[:, None], count, weights[inside])
        moved = inside[np.einsum("ij,ij->i", offsets, axis[owner]) > 0]
        member = member.copy()
        member[moved] = new[member[moved]]
        member, before = without_gaps(member), count
        if (count := int(member.max()) + 1) == before:
            break
    for _ in range(polish):
        centres = group_means(member, points, int(member.max()) + 1, weights)
        centre_groups = np.empty(len(centres), np.int64)
        centre_groups[member] = groups
        member = without_gaps(nearest_in_group(points, groups, centres, centre_groups))
    return member


def central_members(
    points: np.ndarray, weights: np.ndarray, member: np.ndarray, handicap: np.ndarray | float = 1
) -> np.ndarray:
    """For each cluster, the point nearest to its mean. `handicap` multiplies squared distances."""
    means = group_means(member, points, int(member.max()) + 1, weights)
    return first_in_groups(member, handicap * np.square(points - means[member]).sum(axis=1))


def mixtures(points: np.ndarray, anchors: np.ndarray) -> csr_array:
    """For each point, a distribution over a few nearby anchors whose mean is close to the point.

    Starting from the nearest anchor, each step aims past the point by the remaining error and
    blends in the anchor that it finds there.
    """
    chosen = [nearest(points, anchors)]
    mean = anchors[chosen[0]]
    weights = np.ones((MIXTURE_STEPS + 1, len(points)), np.float32)
    for step in range(1, MIXTURE_STEPS + 1):
        error = points - mean
        chosen.append(nearest(points + 1.5 * step * error, anchors))
        towards = anchors[chosen[-1]] - mean
        length = np.einsum("ij,ij->i", towards, towards) + 1e-12
        weights[step] = np.clip(np.einsum("ij,ij->i", error, towards) / length, 0, 1)
        weights[:step] *= 1 - weights[step]
        mean += weights[step, :, None] * towards
    kept = weights >= LEAST_WEIGHT
    shape = (len(points), len(anchors))
    return normalised(
        pair_counts(np.nonzero(kept)[1], np.stack(chosen)[kept], shape, weights[kept])
    )


def without_gaps(member: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(member) > 0) - 1)[member]


def _by_group(groups: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = np.argsort(groups, kind="stable")
    firsts = np.flatnonzero(np.diff(groups[order], prepend=-2))
    return zip(groups[order[firsts]].tolist(), np.split(order, firsts[1:]), strict=False)
