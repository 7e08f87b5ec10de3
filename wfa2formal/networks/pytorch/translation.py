"""What each supported tensor operation computes, as operations of a graph."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from wfa2formal.networks.bounds import curves
from wfa2formal.networks.bounds.curves import IDENTITY, Monotone
from wfa2formal.networks.bounds.graph import Graph
from wfa2formal.networks.pytorch.recurrences import KINDS, Cells


class Unsupported(Exception):
    """This use of an operation has no translation."""


class Tensors(Protocol):
    def varies(self, value: Any) -> bool:
        """Whether it depends on the input."""

    def ids(self, value: Any) -> np.ndarray: ...

    def fixed(self, value: Any) -> np.ndarray:
        """The values of something that must not depend on the input."""


def by_rows(operation: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """A node for each row along the last axis, so that each step of a sequence has its own."""
    arrays = np.broadcast_arrays(*map(np.atleast_1d, arrays))
    rows = [operation(*(it[at] for it in arrays)) for at in np.ndindex(arrays[0].shape[:-1])]
    return np.reshape(rows, (*arrays[0].shape[:-1], -1))


class Translator:
    """`rules` holds, by an operation's name, a function from its arguments to its results' ids."""

    def __init__(self, graph: Graph, tensors: Tensors) -> None:
        self._graph, self._cells = graph, Cells(graph)
        self._varies, self._ids, self._fixed = tensors.varies, tensors.ids, tensors.fixed
        curve = self._curve
        self.rules: dict[str, Callable[..., Any]] = {
            "linear": self._linear,
            "add": lambda x, other, *, alpha=1: self._sum((x, 1), (other, alpha)),
            "sub": lambda x, other, *, alpha=1: self._sum((x, 1), (other, -alpha)),
            "rsub": lambda x, other: self._sum((x, -1), (other, 1)),
            "neg": lambda x: self._sum((x, -1)),
            "mul": self._product,
            "sum": partial(self._total, mean=False),
            "mean": partial(self._total, mean=True),
            "batch_norm": self._batch_norm,
            "sigmoid": partial(curve, curves.SIGMOID),
            "tanh": partial(curve, curves.TANH),
            "relu": lambda x, inplace=False: curve(curves.RELU, x),
            "relu6": lambda x, inplace=False: self._clamp(x, 0, 6),
            "hardtanh": lambda x, min_val=-1, max_val=1, inplace=False: self._clamp(
                x, min_val, max_val
            ),
            "leaky_relu": lambda x, negative_slope=0.01, inplace=False: curve(
                curves.leaky_relu(_within_one(negative_slope)), x
            ),
            "elu": lambda x, alpha=1, inplace=False: curve(curves.elu(_within_one(alpha)), x),
            "silu": lambda x, inplace=False: self._self_gated(curves.SIGMOID, x),
            "gelu": lambda x, approximate="none": self._self_gated(
                curves.NORMAL if approximate == "none" else None, x
            ),
        }
        self.rules["softplus"] = lambda x, beta=1, threshold=20: curve(
            curves.SOFTPLUS if beta == 1 and threshold >= 20 else None, x
        )
        self.rules |= dict.fromkeys(("clamp", "clip"), self._clamp)
        self.rules |= dict.fromkeys(("matmul", "mm"), self._matmul)
        self.rules |= dict.fromkeys(("div", "truediv"), self._quotient)
        for kind in KINDS:
            self.rules[kind] = partial(self._layers, kind)
            self.rules[f"{kind}_cell"] = partial(self._cell, kind)

    def _linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> np.ndarray:
        matrix, biases = self._fixed(weight), [] if bias is None else [self._fixed(bias)]
        if matrix.ndim != 2 or any(it.ndim > 1 for it in biases):
            raise Unsupported
        return by_rows(lambda row: self._graph.affine([(row, matrix)], *biases), self._ids(x))

    def _matmul(self, x: Tensor, other: Tensor) -> np.ndarray:
        if other.dim() != 2:
            raise Unsupported
        return self._linear(x, other.T)

    def _sum(self, *terms: tuple[Any, Any]) -> np.ndarray:
        """Of values, each times a factor."""
        moving = [(self._ids(it), np.asarray(by, float)) for it, by in terms if self._varies(it)]
        fixed = [self._fixed(it) * by for it, by in terms if not self._varies(it)]

        def row(*parts: np.ndarray) -> np.ndarray:
            pairs, biases = parts[: 2 * len(moving)], parts[2 * len(moving) :]
            return self._graph.affine(zip(pairs[::2], pairs[1::2], strict=True), *biases)

        return by_rows(row, *(part for pair in moving for part in pair), *fixed)

    def _product(self, x: Any, other: Any) -> np.ndarray:
        if self._varies(x) and self._varies(other):
            return by_rows(self._graph.product, self._ids(x), self._ids(other))
        x, other = (x, other) if self._varies(x) else (other, x)
        return self._sum((x, self._fixed(other)))

    def _quotient(self, x: Any, other: Any) -> np.ndarray:
        if not self._fixed(other).all():
            raise Unsupported
        return self._sum((x, 1 / self._fixed(other)))

    def _total(self, x: Tensor, dim: int, keepdim: bool = False, *, mean: bool) -> np.ndarray:
        if not isinstance(dim, int):
            raise Unsupported
        weight = 1 / x.shape[dim] if mean else 1.0
        parts = np.moveaxis(self._ids(x), dim, 0)
        return by_rows(lambda *rows: self._graph.affine((it, weight) for it in rows), *parts)

    def _batch_norm(
        self,
        x: Tensor,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        training: bool = False,
        momentum: float = 0.1,
        eps: float = 1e-5,
    ) -> np.ndarray:
        if training or running_mean is None:
            raise Unsupported
        scale = self._fixed(1 if weight is None else weight)
        scale = scale / np.sqrt(self._fixed(running_var) + eps)
        biases = -scale * self._fixed(running_mean), self._fixed(0 if bias is None else bias)
        ids = np.moveaxis(self._ids(x), 1, -1)
        return np.moveaxis(
            by_rows(lambda it: self._graph.affine([(it, scale)], *biases), ids), -1, 1
        )

    def _curve(self, curve: Monotone | None, x: Tensor) -> np.ndarray:
        if curve is None:
            raise Unsupported
        return by_rows(partial(self._graph.curve, curve), self._ids(x))

    def _clamp(self, x: Tensor, min: Any = None, max: Any = None) -> np.ndarray:
        low, high = -np.inf if min is None else min, np.inf if max is None else max
        plain = isinstance(low, int | float) and isinstance(high, int | float) and low <= high
        return self._curve(curves.clamp(low, high) if plain else None, x)

    def _self_gated(self, gate: Monotone | None, x: Tensor) -> np.ndarray:
        if gate is None:
            raise Unsupported
        return by_rows(lambda row: self._graph.gated(gate, row, IDENTITY, row), self._ids(x))

    def _cell(self, kind: str, x: Tensor, state: Any, *parameters: Tensor | None) -> Any:
        weights = [self._fixed(it) for it in parameters if it is not None]
        if len(weights) == 3:
            raise Unsupported
        parts = map(self._ids, state if kind == "lstm" else [state])
        rows = zip(self._ids(x), *parts, strict=True)
        after = [self._cells.step(kind, row, tuple(own), weights) for row, *own in rows]
        return tuple(map(np.stack, zip(*after, strict=True)))

    def _layers(self, kind: str, x: Tensor, *arguments: Any) -> Any:
        inputs, packed = self._ids(x), not isinstance(arguments[2], bool)
        if packed:
            sizes, *rest = arguments
            if len(sizes.unique()) > 1:
                raise Unsupported
            inputs, arguments = inputs.reshape(len(sizes), -1, x.shape[-1]), (*rest, False)
        state, parameters, biased, count, dropout, training, both_ways, batch_first = arguments
        directions = 1 + both_ways
        if (training and dropout) or len(parameters) != count * directions * (2 + 2 * biased):
            raise Unsupported  # the latter is an LSTM with projections
        outputs, *final = self._cells.layers(
            kind,
            inputs.swapaxes(0, batch_first * 1),
            tuple(map(self._ids, state if kind == "lstm" else [state])),
            list(map(self._fixed, parameters)),
            directions,
        )
        return outputs.swapaxes(0, batch_first * 1), *final


def _within_one(factor: float) -> float:
    """A negative one would make its curve fall, and a large one magnify its rounding."""
    if not 0 <= factor <= 1:
        raise Unsupported
    return factor
