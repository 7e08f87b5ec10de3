"""Tighter bounds on single outputs, by substituting planes backwards and tuning them.

Each bound takes only the plane on the side that it needs (Zhang et al., 2018). A plane may also
bend away from its surface, by a weight on each operand's square, and the ellipsoids say what all
such bends can cost together. Any slopes and weights give a sound bound, so they are tuned by
gradient ascent (Xu et al., 2021).
"""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from wfa2formal.deadline import Deadline
from wfa2formal.networks.bounds.forms import Propagation
from wfa2formal.networks.bounds.graph import Activation, Affine, Frame, Node, Operand, schedule
from wfa2formal.networks.bounds.planes import Mesh

ROUNDS = 24
_TILT, _BEND, _DECAY, _MOMENTUM = 0.2, 0.5, 0.9, 0.5  # the first in units of a plane's error
_FIRST_BEND = 0.6  # in the same unit
_PATIENCE = 4  # rounds over which a bound's gain is measured


def tightened(
    forward: Propagation,
    output: Node,
    boxes: np.ndarray,
    weights: np.ndarray,
    enough: float,
    deadline: Deadline,
) -> np.ndarray:
    """Lower bounds on rows of weights times the output, each on its box.

    Tuning stops above `enough`. If that is finite and out of reach, the bound is minus infinity.
    """
    best, hopes = np.full((2, len(boxes)), -np.inf)
    active, history = np.arange(len(boxes)), list[np.ndarray]()
    dual = _Dual(forward, output, boxes, weights)
    for left in reversed(range(ROUNDS)):
        deadline.check()
        with np.errstate(all="ignore"):
            planes = dual.planes()
            hope = planes - dual.estimated_bends()
            if len(rows := np.flatnonzero((hope > enough) | (not left))):
                best[active[rows]] = np.fmax(best[active[rows]], planes[rows] - dual.bends(rows))
            dual.ascend(_DECAY ** len(history))
            hopes[active] = np.fmax(hopes[active], hope)
            history.append(hopes.copy())
            going = best <= enough
            if len(history) > _PATIENCE and np.isfinite(enough):
                going &= hopes + (hopes - history[-1 - _PATIENCE]) * left / _PATIENCE > enough
        if not (kept := going[active]).any():
            break
        if not kept.all():
            active = active[kept]
            dual.keep(np.flatnonzero(kept))
    return best


@dataclass
class _Plane:
    """Arrays are (bounds, values, operands), in units of the operands' radii."""

    slopes: np.ndarray
    bends: np.ndarray
    drift: np.ndarray  # of the slopes
    contact: np.ndarray  # where it comes closest to the surface
    farthest: np.ndarray  # its part of the costliest point of its ellipsoid


class _Dual:
    def __init__(
        self, forward: Propagation, output: Node, boxes: np.ndarray, weights: np.ndarray
    ) -> None:
        self._forward, self._boxes, self._weights = forward, boxes, weights
        self._nodes = schedule([output])
        self._meshes: dict[Node, Mesh] = {}
        self._planes: dict[Node, _Plane] = {}
        self._ellipsoids = [
            it.select(boxes) for it in forward.ellipsoids if it.nodes[0].step <= output.step
        ]
        enclosed = {node for it in self._ellipsoids for node in it.nodes}
        for node in {*self._nodes, *enclosed} & forward.meshes.keys():
            mesh = self._meshes[node] = forward.meshes[node].select(boxes)
            zeros = np.zeros_like(mesh.slopes)
            self._planes[node] = _Plane(mesh.slopes.copy(), zeros, zeros, zeros, zeros + 1)
        self._unbent = enclosed
        self._sides: dict[Node, np.ndarray] = {}  # 1 where a value is wanted low, and -1 for high
        self._offsets: dict[Node, np.ndarray] = {}

    def keep(self, rows: np.ndarray) -> None:
        self._boxes, self._weights = self._boxes[rows], self._weights[rows]
        self._ellipsoids = [it.select(rows) for it in self._ellipsoids]
        for node, plane in self._planes.items():
            self._meshes[node] = self._meshes[node].select(rows)
            self._planes[node] = _Plane(*(getattr(plane, it.name)[rows] for it in fields(plane)))

    def planes(self) -> np.ndarray:
        """The bounds, before the cost of the bends."""
        total, factors = np.zeros(len(self._boxes)), {self._nodes[-1]: self._weights}

        def pass_on(operand: Operand, factor: np.ndarray) -> None:
            for node, values, places in operand.pieces:
                if node not in factors:
                    factors[node] = np.zeros((len(total), node.size))
                if isinstance(values, slice):
                    factors[node][:, values] += factor[:, places]
                else:  # a value may stand in several places
                    np.add.at(factors[node].T, values, factor[:, places].T)

        for node in reversed(self._nodes):
            factor = factors.pop(node)
            side = self._sides[node] = np.where(factor < 0, -1.0, 1.0)
            if isinstance(node, Affine):
                least = factor * node.bias
                for operand, weights in zip(node.operands, node.weights, strict=True):
                    pass_on(operand, factor @ weights if weights.ndim == 2 else factor * weights)
            elif isinstance(node, Activation):
                mesh, plane = self._meshes[node], self._planes[node]
                if node in self._unbent:
                    plane.bends = (_FIRST_BEND * abs(factor) * mesh.error)[..., None] + plane.bends
                    self._unbent.remove(node)
                least, plane.contact, height = mesh.least(factor, plane.slopes, plane.bends)
                self._offsets[node] = height - (plane.slopes * plane.contact).sum(axis=2)
                passed = factor[..., None] * plane.slopes / mesh.radius
                least -= (passed * mesh.centre).sum(axis=2)
                for at, operand in enumerate(node.operands):
                    pass_on(operand, passed[..., at])
            else:
                least = factor * self._corner(node)
            total += (least - side * factor * self._forward.roundings[node][self._boxes]).sum(
                axis=1
            )
        return total

    def bends(self, rows: np.ndarray) -> np.ndarray:
        """At least their cost."""
        total = np.zeros(len(rows))
        for ellipsoid in self._ellipsoids:
            total += ellipsoid.select(rows).most(self._joined(ellipsoid.nodes, "bends")[rows])
        return total

    def estimated_bends(self) -> np.ndarray:
        total = np.zeros(len(self._boxes))
        for ellipsoid in self._ellipsoids:
            weights, start = (self._joined(ellipsoid.nodes, it) for it in ("bends", "farthest"))
            point, at = ellipsoid.farthest(weights, start), 0
            total += (weights * point**2).sum(axis=1)
            for plane in map(self._planes.__getitem__, ellipsoid.nodes):
                own = point[:, at : (at := at + plane.bends[0].size)]
                plane.farthest = own.reshape(plane.bends.shape)
        return total

    def _joined(self, nodes: tuple[Node, ...], name: str) -> np.ndarray:
        parts = (getattr(self._planes[node], name) for node in nodes)
        return np.hstack([part.reshape(len(part), -1) for part in parts])

    def _corner(self, node: Node) -> np.ndarray:
        assert isinstance(node, Frame)
        low, high = (it[self._boxes, node.time] for it in (self._forward.low, self._forward.high))
        return np.where(self._sides[node] > 0, low, high)

    def ascend(self, rate: float) -> None:
        """Follow the planes from the worst corner, and tilt each to touch nearer its operands."""
        values: dict[Node, np.ndarray] = {}

        def gathered(operand: Operand) -> np.ndarray:
            whole = np.empty((len(self._boxes), operand.size))
            for node, taken, places in operand.pieces:
                whole[:, places] = values[node][:, taken]
            return whole

        for node in self._nodes:
            operands = list(map(gathered, node.operands))
            if isinstance(node, Affine):
                pairs = zip(operands, node.weights, strict=True)
                terms = (it @ by.T if by.ndim == 2 else it * by for it, by in pairs)
                values[node] = sum(terms, np.tile(node.bias, (len(self._boxes), 1)))
            elif isinstance(node, Activation):
                mesh, plane = self._meshes[node], self._planes[node]
                point = (np.stack(operands, axis=2) - mesh.centre) / mesh.radius
                values[node] = self._offsets[node] + (plane.slopes * point).sum(axis=2)
                pull = self._sides[node][..., None] * np.clip(point - plane.contact, -2, 2)
                plane.drift = _MOMENTUM * plane.drift + pull
                plane.slopes = plane.slopes + rate * _TILT * mesh.error[..., None] * plane.drift
                gain = np.clip(plane.contact**2 - plane.farthest**2, -1, 1)
                plane.bends = plane.bends * np.exp(rate * _BEND * gain)
            else:
                values[node] = self._corner(node)
