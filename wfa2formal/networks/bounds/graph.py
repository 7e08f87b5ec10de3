"""A network's arithmetic on inputs of some lengths, as a graph of a few kinds of operation.

Every number that it computes has an id. A node computes a run of consecutive ids from earlier ones.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from wfa2formal.networks.bounds.curves import IDENTITY, SIGMOID, TANH, Monotone


class Unbounded(Exception):
    """Why a network has no sound bounds, as a clause."""


class Piece(NamedTuple):
    """Some values of one node, and their places in an operand."""

    node: Node
    values: np.ndarray | slice
    places: np.ndarray | slice


class Operand(NamedTuple):
    size: int
    pieces: tuple[Piece, ...]


@dataclass(eq=False, kw_only=True)
class Node:
    size: int
    operands: tuple[Operand, ...] = ()
    first: int = field(init=False)  # id

    @cached_property
    def sources(self) -> list[Node]:
        return [piece.node for operand in self.operands for piece in operand.pieces]

    @cached_property
    def step(self) -> int:
        """The last step of the input that it depends on."""
        return max((source.step for source in self.sources), default=-1)


@dataclass(eq=False, kw_only=True)
class Frame(Node):
    """The input's vector at one step."""

    time: int

    @cached_property
    def step(self) -> int:
        return self.time


@dataclass(eq=False, kw_only=True)
class Affine(Node):
    """A bias plus each operand times its weights: a matrix, or a vector to go value by value."""

    weights: tuple[np.ndarray, ...]
    bias: np.ndarray
    bias_size: np.ndarray  # the sum of the sizes of the terms in it, for the rounding


@dataclass(eq=False, kw_only=True)
class Activation(Node):
    """`curve` of the last operand; with a `gate`, times that of the first."""

    curve: Monotone
    gate: Monotone | None = None


@dataclass(eq=False, kw_only=True)
class Opaque(Node):
    """An operation without bounds. It does no harm if no output needs it, or as a last softmax."""

    reason: str
    link: Literal["softmax", "log_softmax", "log_sigmoid"] | None = None


class Graph:
    """Operations take and give ids. One that was made before is not made again."""

    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._made: dict[Hashable, np.ndarray] = {}
        self._arguments: dict[Node, np.ndarray] = {}
        self._matrices: dict[Hashable, np.ndarray] = {}

    def frame(self, step: int, width: int) -> np.ndarray:
        return self._made_once(step, Frame, [], size=width, time=step)

    def matrix(self, values: np.ndarray) -> np.ndarray:
        """The one copy of these weights, which `affine` knows by its identity."""
        return self._matrices.setdefault((values.shape, values.tobytes()), values)

    def affine(
        self, terms: Iterable[tuple[np.ndarray, np.ndarray | float]], *biases: np.ndarray | float
    ) -> np.ndarray:
        """The sum of the biases and of each term's ids times its weights."""
        pairs = [(ids, w if np.ndim(w) == 2 else np.full(len(ids), w, float)) for ids, w in terms]
        weights = tuple(np.asarray(weight) for _, weight in pairs)
        zeros = np.zeros(len(weights[0] if weights else np.asarray(biases[0])))
        bias, size = sum(biases, zeros), sum(map(np.abs, biases), zeros)
        names = (id(weight) if weight.ndim == 2 else weight.tobytes() for weight in weights)
        key = *names, np.asarray(bias).tobytes(), size.tobytes()
        ids = [ids for ids, _ in pairs]
        return self._made_once(
            key, Affine, ids, size=len(zeros), weights=weights, bias=bias, bias_size=size
        )

    def curve(self, curve: Monotone, ids: np.ndarray) -> np.ndarray:
        return self._made_once(curve, Activation, [ids], size=len(ids), curve=curve)

    def gated(self, gate: Monotone, x: np.ndarray, curve: Monotone, y: np.ndarray) -> np.ndarray:
        return self._made_once(
            (gate, curve), Activation, [x, y], size=len(x), gate=gate, curve=curve
        )

    def product(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """A gate is bounded together with what it multiplies, which is much tighter."""
        first, second = self.undone(left), self.undone(right)
        if first[0] is IDENTITY or second[0] is SIGMOID:
            first, second = second, first
        return self.gated(*first, *second)

    def undone(self, ids: np.ndarray) -> tuple[Monotone, np.ndarray]:
        """The sigmoid or tanh that gave these values, if one did, and its argument."""
        node, *others = (piece.node for piece in self.operand(ids).pieces)
        plain = isinstance(node, Activation) and not node.gate and not others
        if plain and isinstance(node, Activation) and node.curve in (SIGMOID, TANH):
            return node.curve, self._arguments[node][ids - node.first]
        return IDENTITY, ids

    def opaque(self, reason: str, ids: np.ndarray, link: str | None = None) -> np.ndarray:
        key = reason, link, len(ids)
        return self._made_once(
            key, Opaque, [ids] * bool(link), size=len(ids), reason=reason, link=link
        )

    def unlinked(self, ids: np.ndarray) -> tuple[str | None, np.ndarray]:
        """The operation that turned logits into these outputs, if one did, and those logits."""
        node = self.operand(ids).pieces[0].node
        whole = np.array_equal(ids, node.first + np.arange(node.size))
        if isinstance(node, Opaque) and node.link and whole:
            return node.link, self._arguments[node]
        curve, logits = self.undone(ids)
        return ("sigmoid", logits) if curve is SIGMOID else (None, ids)

    def node(self, ids: np.ndarray) -> Node:
        """One that holds exactly these values."""
        return self.operand(self.affine([(ids, 1.0)])).pieces[0].node

    def operand(self, ids: np.ndarray) -> Operand:
        pieces, left = [], np.arange(len(ids))
        while len(left):
            node = self._nodes[bisect_right(self._nodes, ids[left[0]], key=lambda it: it.first) - 1]
            values = ids[left] - node.first
            own = (values >= 0) & (values < node.size)
            pieces.append(Piece(node, _as_slice(values[own]), _as_slice(left[own])))
            left = left[~own]
        return Operand(len(ids), tuple(pieces))

    def _made_once(
        self, key: Hashable, kind: type[Node], ids: list[np.ndarray], **fields: object
    ) -> np.ndarray:
        key = kind, key, *(part.tobytes() for part in ids)
        if key not in self._made:
            node = kind(operands=tuple(map(self.operand, ids)), **fields)  # type: ignore[arg-type]
            node.first = self._nodes[-1].first + self._nodes[-1].size if self._nodes else 0
            _ = node.step  # now, while it takes no recursion
            self._nodes.append(node)
            self._made[key] = node.first + np.arange(node.size)
            if ids:
                self._arguments[node] = ids[-1]
        return self._made[key]


def schedule(outputs: Iterable[Node]) -> list[Node]:
    """What the outputs need, step by step, so that few values are held at a time."""
    needed, waiting = set[Node](), list(outputs)
    while waiting:
        if (node := waiting.pop()) not in needed:
            needed.add(node)
            waiting += node.sources
    order = sorted(needed, key=lambda node: (node.step, node.first))
    if opaque := [node for node in order if isinstance(node, Opaque)]:
        raise Unbounded(opaque[0].reason)
    return order


def _as_slice(indices: np.ndarray) -> np.ndarray | slice:
    """A slice takes no copy."""
    return slice(indices[0], indices[-1] + 1) if (np.diff(indices) == 1).all() else indices
