"""How far the operands of many gates can stray from their centres at the same time.

A plane errs most at the edge of its region, and no input takes all gates there at once. With
generators G and any positive d, the symbols e obey sum(e**2 * d) <= sum(d). So a weighted sum of
the operands' squares is at most the top eigenvalue of G / d @ G.T * sum(d), so weighted.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfa2formal.networks.bounds.graph import Node

MOST_VALUES = 512  # in one ellipsoid, since an eigenvalue takes their number cubed


@dataclass(frozen=True)
class Ellipsoid:
    """Around the operands of some nodes, side by side, each in units of its own radius."""

    nodes: tuple[Node, ...]
    shape: np.ndarray  # (boxes, values, values)
    own: np.ndarray  # (boxes, values) how much farther rounding may take each

    @classmethod
    def of(
        cls, nodes: tuple[Node, ...], generators: np.ndarray, own: np.ndarray, errors: np.ndarray
    ) -> Ellipsoid:
        """It fits best along the values whose planes have the largest `errors`."""
        d = np.sqrt((errors[:, None] @ generators**2)[:, 0])
        d += 1e-9 * d.max(axis=1, keepdims=True, initial=0) + 1e-100
        scaled = generators * np.sqrt(d.sum(axis=1, keepdims=True) / d)[:, None]
        return cls(nodes, np.nan_to_num(scaled @ scaled.swapaxes(1, 2), nan=1e100), own)

    def select(self, boxes: np.ndarray) -> Ellipsoid:
        return Ellipsoid(self.nodes, self.shape[boxes], self.own[boxes])

    def most(self, weights: np.ndarray) -> np.ndarray:
        """For each box, at least the sum of the weights times the squares."""
        roots = np.sqrt(weights)
        weighted = roots[:, :, None] * self.shape * roots[:, None]
        sound = np.isfinite(weighted).all(axis=(1, 2))
        top = np.full(len(weights), np.inf)
        top[sound] = np.linalg.eigvalsh(weighted[sound])[:, -1] * (1 + 1e-9)
        return (np.sqrt(top) + np.linalg.norm(roots * self.own, axis=1)) ** 2

    def farthest(self, weights: np.ndarray, point: np.ndarray) -> np.ndarray:
        """A point of its surface with a larger weighted sum, by two steps of power iteration."""
        for _ in range(2):
            pull = weights * point
            point = (self.shape @ pull[..., None])[..., 0]
            point /= np.sqrt((pull * point).sum(axis=1, keepdims=True)) + 1e-300
        return point
