"""The one relaxation: two parallel planes around gate(x) * curve(y), over a region of (x, y).

An activation alone is the case without a gate. Along y, the distance to a plane is extreme at an
end or where the curve has the plane's slope. Along x it is taken on a grid, and the gate's second
derivative bounds what lies between two grid lines.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from wfa2formal.networks.bounds.curves import Monotone

_MESH_POINTS = 13  # along each grid line


@dataclass(frozen=True)
class Surface:
    """Arrays are (grid lines, boxes, values). The lines are evenly spaced.

    A line's range of y holds that of the region as far as the lines on both sides.
    """

    gate: Monotone | None
    curve: Monotone
    x: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @cached_property
    def gates(self) -> np.ndarray:
        return self.gate.at(self.x) if self.gate else np.ones_like(self.x)

    @cached_property
    def bulge(self) -> np.ndarray:
        """(boxes, values) how far it may depart from a straight line between two grid lines."""
        if self.gate is None:
            return np.zeros_like(self.x[0])
        height = abs(self.curve.at(np.stack([self.low.min(axis=0), self.high.max(axis=0)])))
        gap = self.x[1] - self.x[0]
        return self.gate.most_bend(self.x[0], self.x[-1]) * height.max(axis=0) * gap**2 / 8

    def turns(self, slope: np.ndarray) -> list[np.ndarray]:
        """On each line, the curve's kinks and the points where it has that slope, or else ends."""
        assert self.curve.turns is not None
        points = self.curve.turns(slope)
        return [np.minimum(np.fmax(it, self.low), self.high) for it in points]  # fmax drops NaN

    def offsets(self, along_x: np.ndarray, along_y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most by which it exceeds the plane with these slopes."""
        y = np.stack([self.low, self.high, *self.turns(along_y / self.gates)])
        excess = self.gates * self.curve.at(y) - along_y * y - along_x * self.x
        return excess.min(axis=(0, 1)) - self.bulge, excess.max(axis=(0, 1)) + self.bulge


@dataclass(frozen=True)
class Mesh:
    """Points on a surface, for planes that bend. Arrays begin with the axes (boxes, values).

    An operand's coordinate is its distance from `centre` in units of `radius`.
    """

    terms: np.ndarray  # (..., 1 + 2 * operands, points): heights, coordinates and their squares
    centre: np.ndarray  # (..., operands), as are the next three
    radius: np.ndarray
    gaps: np.ndarray  # at most, between neighbouring points
    slopes: np.ndarray  # of a first plane
    error: np.ndarray  # of that plane
    bulge: np.ndarray  # of the surface between the points

    @classmethod
    def of(
        cls,
        surface: Surface,
        centre: np.ndarray,
        radius: np.ndarray,
        slopes: np.ndarray,
        error: np.ndarray,
    ) -> Mesh:
        low, high, x, count = surface.low, surface.high, surface.x, centre.shape[2]
        kinks = surface.turns(np.full_like(low, np.nan)) if surface.curve.kinked else []
        y = np.stack([*np.linspace(low, high, _MESH_POINTS), *kinks])
        columns = np.broadcast_arrays(surface.gates * surface.curve.at(y), *(x, y)[-count:])
        terms = np.stack([*columns, *columns[1:]]).reshape(1 + 2 * count, -1, *error.shape)
        terms = np.ascontiguousarray(terms.transpose(2, 3, 0, 1))
        points = terms[:, :, 1 : 1 + count]
        points[:] = (points - centre[..., None]) / radius[..., None]
        terms[:, :, 1 + count :] = points**2
        gap = (high - low).max(axis=0) / (_MESH_POINTS - 1)
        gaps = np.stack([(x[-1] - x[0]) / max(len(x) - 1, 1), gap][-count:], axis=2) / radius
        bend = surface.curve.most_bend(low.min(axis=0), high.max(axis=0))
        bulge = surface.bulge + abs(surface.gates).max(axis=0) * bend * gap**2 / 8
        return cls(terms, centre, radius, gaps, slopes * radius, error, bulge)

    def select(self, boxes: np.ndarray) -> Mesh:
        return Mesh(*(getattr(self, it.name)[boxes] for it in fields(self)))

    def least(
        self, factor: np.ndarray, slopes: np.ndarray, bends: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At most the least of factor * (surface - plane) + bends * squares over the region.

        With it come the coordinates and the height of the point where that is least.
        """
        factors = np.concatenate([factor[..., None], -factor[..., None] * slopes, bends], axis=2)
        values = (factors[:, :, None] @ self.terms)[:, :, 0]
        rows, columns = np.arange(len(factor))[:, None], np.arange(factor.shape[1])
        best = values.argmin(axis=2)
        point = self.terms[rows, columns, :, best]
        between = abs(factor) * self.bulge + (bends * self.gaps**2).sum(axis=2) / 4
        return (
            values[rows, columns, best] - between,
            point[..., 1 : 1 + slopes.shape[2]],
            point[..., 0],
        )
