"""Looking for an input that meets a goal, in each of many boxes at once.

This is projected gradient ascent (Madry et al., 2018) on the formula's margin. Where the network
gives no gradient, pairs of nearby inputs estimate it (Ilyas et al., 2018).
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wfa2formal.alphabet.features import Box
from wfa2formal.query.atoms import Feature
from wfa2formal.verification.boxes.goals import Goal
from wfa2formal.verification.boxes.slopes import Trial

ROUNDS = 30
_FIRST_STRIDE, _LAST_STRIDE = 0.5, 0.02  # of a box's width
_PROBE = 0.1  # of its width, for an estimate
_MOST_PAIRS = 64
_NUMBERS_AT_ONCE = 1 << 21


class Hit(NamedTuple):
    """Plain calls have confirmed it."""

    box: int
    input: np.ndarray
    tops: np.ndarray


class Attack:
    def __init__(
        self, goal: Goal, boxes: Box, reference: np.ndarray | None, rng: np.random.Generator
    ) -> None:
        """`reference` holds each box's labels for `unchanged`."""
        self._goal, self._boxes, self._reference, self._rng = goal, boxes.inward(), reference, rng
        self.open = np.ones(len(boxes.low), bool)
        self.tried, self.unconfirmed = 0, False

    def look(self, owners: np.ndarray, points: np.ndarray) -> Iterator[Hit]:
        """Try these points, each moved into the box that owns it."""
        yield from self._hits(owners, self._read(owners, points))

    def climb(self, starts: int, calls: int) -> Iterator[Hit]:
        """From the centre of each open box and from random points, within about so many calls."""
        size, each = self._boxes.low[0].size, len(self._goal.read_after)
        rounds = calls // (each * max(int(self.open.sum()), 1))
        estimates = self._goal.runner.network.gradient(self._boxes.low[:1]) is None
        pairs = int(np.clip(rounds // (2 * ROUNDS), 1, min(size, _MOST_PAIRS))) * estimates
        starts = int(np.clip(rounds // (ROUNDS * (1 + 2 * pairs)), 1, starts))
        owners, turns = np.tile(np.arange(len(self.open)), starts), np.arange(starts)
        turns, batch = turns.repeat(len(self.open)), _NUMBERS_AT_ONCE // (size * (1 + 2 * pairs))
        for at in range(0, len(owners), batch + 1):
            part = slice(at, at + batch + 1)
            yield from self._climb(owners[part], turns[part] == 0, pairs)

    def _climb(self, owners: np.ndarray, centred: np.ndarray, pairs: int) -> Iterator[Hit]:
        low, high = (end.astype(np.float64) for end in self._boxes.select(owners))
        points = np.where(centred[:, None, None], (low + high) / 2, self._random(low, high))
        drift = np.zeros_like(points)
        for stride in np.geomspace(_FIRST_STRIDE, _LAST_STRIDE, ROUNDS):
            kept = self.open[owners]
            owners, points, drift, low, high = (
                it[kept] for it in (owners, points, drift, low, high)
            )
            if not len(owners):
                return
            yield from self._hits(owners, reading := self._read(owners, points))
            if pairs:
                noise = self._rng.choice([-1.0, 1.0], (pairs, *points.shape))
                probes = points + _PROBE * (high - low) * np.stack([noise, -noise])
                copies = np.tile(owners, 2 * pairs)
                near = self._read(copies, probes.reshape(-1, *points.shape[1:]))
                yield from self._hits(copies, near)
                up, down = np.clip(near.margin, -1e9, 1e9).reshape(2, pairs, -1)
                drift = 0.85 * drift + np.einsum("pi,pisf->isf", up - down, noise)
            else:
                drift = reading.gradient()
            moved = points + stride * (high - low) * np.sign(drift)
            points = np.where(drift.any(axis=(1, 2), keepdims=True), moved, self._random(low, high))
            for row, step, test, wanted in reading.features():
                points[row] = reading.points[row]
                _narrow(Box(low[row, step], high[row, step]), test, wanted)
            points = np.clip(points, low, high)

    def _random(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Half of the numbers lie at an end, where most witnesses are."""
        return low + (high - low) * self._rng.uniform(-0.5, 1.5, low.shape).clip(0, 1)

    def _read(self, owners: np.ndarray, points: np.ndarray) -> Trial:
        self.tried += len(points)
        boxes = self._boxes.select(owners)
        reference = None if self._reference is None else self._reference[owners]
        return Trial(self._goal, np.clip(points, *boxes).astype(np.float32), boxes, reference)

    def _hits(self, owners: np.ndarray, reading: Trial) -> Iterator[Hit]:
        for row in np.flatnonzero(reading.met).tolist():
            if self.open[box := int(owners[row])]:
                reference = None if self._reference is None else self._reference[box]
                tops = self._goal.confirm(reading.points[row], reference)
                self.unconfirmed |= tops is None
                if tops is not None:
                    self.open[box] = False
                    yield Hit(box, reading.points[row], tops)


def _narrow(box: Box, test: Feature, wanted: bool) -> None:
    """Keep to the side of a threshold that the goal wants, if the box reaches it."""
    (below, above), at = test.edge, test.index
    if wanted == (test.relation[0] == ">"):
        box.low[at] = np.clip(above, box.low[at], box.high[at])
    else:
        box.high[at] = np.clip(below, box.low[at], box.high[at])
