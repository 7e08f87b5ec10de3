"""Affine forms (Comba and Stolfi, 1993) for a graph's values, on a batch of boxes.

A value is its centre, plus generators times symbols that lie between -1 and 1 and that all values
share, plus a term of its own. The forms hold what the network computes in float32, in any order of
summation. Their own arithmetic is float64, whose error is far inside that allowance.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wfa2formal.networks.bounds.curves import Monotone
from wfa2formal.networks.bounds.ellipsoids import MOST_VALUES, Ellipsoid
from wfa2formal.networks.bounds.graph import Activation, Affine, Frame, Node, Operand, Unbounded
from wfa2formal.networks.bounds.planes import Mesh, Surface

ROUNDOFF = 2.0**-24  # of one float32 operation
ACTIVATION_ERROR = 32 * ROUNDOFF  # libraries promise a few units in the last place
UNDERFLOW, OVERFLOW = 1e-30, 1e37  # just inside float32's range
# Symbols are merged from time to time, so that time is linear in the length. A merged symbol never
# fades, so those of the last few steps must fit among the kept ones.
KEPT_SYMBOLS, KEPT_STEPS = 768, 3
MOST_NUMBERS = 1 << 27  # in all generators at once: a gigabyte

_GRID_LINES = 33
_SLANTS = (
    -1.8,
    -0.55,
    0.55,
    1.8,
)  # of the sides that cut the corners off the box of a gate's two operands


@dataclass
class Form:
    """Arrays are (boxes, values). `low` and `high` come from intervals, and may be tighter."""

    centre: np.ndarray
    generators: np.ndarray  # (boxes, values, symbols)
    own: np.ndarray
    low: np.ndarray
    high: np.ndarray
    first: int = 0  # the symbol of the first generator

    @property
    def stop(self) -> int:
        return self.first + self.generators.shape[2]

    @property
    def radius(self) -> np.ndarray:
        return np.abs(self.generators).sum(axis=2) + self.own

    def select(self, values: np.ndarray | slice) -> Form:
        arrays = self.centre, self.generators, self.own, self.low, self.high
        centre, generators, own, low, high = (array[:, values] for array in arrays)
        return Form(centre, generators, own, low, high, self.first)

    def ends(self, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.maximum(self.low, self.centre - radius), np.minimum(
            self.high, self.centre + radius
        )


class Propagation:
    """One pass over the nodes, for boxes with the ends (boxes, steps, features)."""

    def __init__(
        self, nodes: list[Node], low: np.ndarray, high: np.ndarray, *, keep: bool = False
    ) -> None:
        """With `keep`, it remembers what a pass backwards needs."""
        self.nodes, self.low, self.high, self._keep = nodes, low, high, keep
        self.overflows = np.zeros(len(low), bool)  # the forms of such a box mean nothing
        self.roundings: dict[Node, np.ndarray] = {}
        self.meshes: dict[Node, Mesh] = {}
        self.ellipsoids: list[Ellipsoid] = []
        self._unenclosed: dict[Node, list[Form]] = {}  # the operands of the latest gates
        self._forms: dict[Node, Form] = {}
        self._symbols = 0
        self.input_symbols: dict[int, range] = {}  # by step, since symbols were last merged

    def __iter__(self) -> Iterator[tuple[Node, Form]]:
        last_use = {source: node for node in self.nodes for source in node.sources}
        for node in self.nodes:
            with np.errstate(all="ignore"):
                form = self._form(node)
            self.overflows |= ~(np.maximum(-form.low, form.high) < OVERFLOW).all(axis=1)
            yield node, form
            if node in last_use:
                self._forms[node] = form
            for source in {*node.sources}:
                if last_use[source] is node:
                    del self._forms[source]
        with np.errstate(all="ignore"):
            self._enclose()

    def _form(self, node: Node) -> Form:
        if isinstance(node, Affine):
            return self._affine(node)
        if isinstance(node, Activation):
            return self._activation(node)
        assert isinstance(node, Frame)
        self._enclose()
        self._merge_symbols()
        low, high = self.low[:, node.time], self.high[:, node.time]
        rounding = self._rounding(node, 2 * ROUNDOFF * np.maximum(-low, high))
        generators = self._with_fresh(node.size, self._symbols, (high - low) / 2)
        first = self._symbols - node.size
        self.input_symbols[node.time] = range(first, self._symbols)
        return Form((low + high) / 2, generators, rounding, low - rounding, high + rounding, first)

    def _rounding(self, node: Node, error: np.ndarray) -> np.ndarray:
        error = error + UNDERFLOW
        if self._keep:
            self.roundings[node] = error
        return error

    def _with_fresh(self, size: int, first: int, radii: np.ndarray) -> np.ndarray:
        """Zero generators from the symbol `first` on, and then a new symbol for each value."""
        generators = self._zeros(size, self._symbols + size - first)
        generators[:, np.arange(size), self._symbols - first + np.arange(size)] = radii
        self._symbols += size
        return generators

    def _zeros(self, size: int, symbols: int) -> np.ndarray:
        held = sum(form.generators.size for form in self._forms.values())
        if held + len(self.low) * size * symbols > MOST_NUMBERS:
            raise Unbounded("its bounds on inputs of this length would not fit in memory")
        return np.zeros((len(self.low), size, symbols))

    def _gathered(self, operand: Operand) -> Form:
        parts = [self._forms[piece.node].select(piece.values) for piece in operand.pieces]
        if len(parts) == 1:
            return parts[0]
        first, stop = _span(parts)
        centre, own, low, high = np.zeros((4, len(self.low), operand.size))
        generators = self._zeros(operand.size, stop - first)
        for (_, _, places), part in zip(operand.pieces, parts, strict=True):
            centre[:, places], own[:, places] = part.centre, part.own
            low[:, places], high[:, places] = part.low, part.high
            generators[:, places, part.first - first : part.stop - first] = part.generators
        return Form(centre, generators, own, low, high, first)

    def _affine(self, node: Affine) -> Form:
        parts = list(map(self._gathered, node.operands))
        first, stop = _span(parts)
        generators = self._zeros(node.size, stop - first)
        centre, middle, own, spread, size = np.zeros((5, len(self.low), node.size))
        terms = 8  # the biases, and room for an equivalent way to write the same sum
        for weights, part in zip(node.weights, parts, strict=True):
            dense, sizes = weights.ndim == 2, np.abs(weights)
            times = np.matmul if dense else np.multiply
            generators[:, :, part.first - first : part.stop - first] += times(
                weights if dense else weights[:, None], part.generators
            )
            centre += times(part.centre, weights.T)
            middle += times((part.low + part.high) / 2, weights.T)
            own += times(part.own, sizes.T)
            spread += times((part.high - part.low) / 2, sizes.T)
            size += times(np.maximum(-part.low, part.high), sizes.T)
            terms += weights.shape[1] if dense else 1
        size += node.bias_size
        self.overflows |= ~(size < OVERFLOW).all(axis=1)
        # The error of a sum of products (Higham, 2002, section 3.1).
        rounding = self._rounding(node, np.expm1(terms * ROUNDOFF) * size)
        middle, spread = middle + node.bias, spread + rounding
        own += rounding
        return Form(centre + node.bias, generators, own, middle - spread, middle + spread, first)

    def _activation(self, node: Activation) -> Form:
        parts = list(map(self._gathered, node.operands))
        x, y, first = parts[0], parts[-1], _span(parts)[0]
        radii = [part.radius for part in parts]
        y_ends = y.ends(radii[-1])
        heights = node.curve.at(np.stack(y_ends))
        if node.gate is None:
            along_x, along_y = np.zeros_like(y.centre), _chord(node.curve, *y_ends)[0]
            lines = along_x[None], y_ends[0][None], y_ends[1][None]
            error = ACTIVATION_ERROR * (1 + abs(heights).max(axis=0))
        else:
            x_ends = x.ends(radii[0])
            rise, level = _chord(node.gate, *x_ends)
            along_y, height = _chord(node.curve, *y_ends)
            along_x, along_y = rise * height, level * along_y
            lines = self._region(x, y, x_ends, y_ends, radii[1] / radii[0])
            gates = node.gate.at(np.stack(x_ends))
            error = ACTIVATION_ERROR * (1 + abs(gates).max(axis=0)) * (1 + abs(heights).max(axis=0))
            heights = (gates[:, None] * heights).reshape(4, *error.shape)
        surface, rounding = Surface(node.gate, node.curve, *lines), self._rounding(node, error)
        least, most = surface.offsets(along_x, along_y)
        if self._keep:
            arrays = [part.centre for part in parts], radii, [along_x, along_y][-len(parts) :]
            centres, units, slopes = (np.stack(it, axis=2) for it in arrays)
            self.meshes[node] = Mesh.of(surface, centres, units, slopes, (most - least) / 2)
            self._remember(node, parts)
        radius = (most - least) / 2 + abs(along_x) * x.own + abs(along_y) * y.own + rounding
        generators = self._with_fresh(node.size, first, radius)
        for slope, part in zip((along_y, along_x), reversed(parts), strict=False):
            generators[:, :, part.first - first : part.stop - first] += (
                slope[..., None] * part.generators
            )
        centre = along_x * x.centre + along_y * y.centre + (least + most) / 2
        low, high = heights.min(axis=0) - rounding, heights.max(axis=0) + rounding
        return Form(centre, generators, np.full_like(centre, UNDERFLOW), low, high, first)

    def _region(
        self,
        x: Form,
        y: Form,
        x_ends: tuple[np.ndarray, np.ndarray],
        y_ends: tuple[np.ndarray, np.ndarray],
        aspect: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Grid lines over a polygon around the pairs (x, y), which fill far less than their box."""
        lines, (low, high) = np.linspace(*x_ends, _GRID_LINES), y_ends
        first, stop = _span([x, y])
        mixed = self._zeros(x.centre.shape[1], stop - first)
        for slant in (aspect * slant for slant in _SLANTS):
            mixed[:] = 0
            window = mixed[:, :, x.first - first : x.stop - first]
            np.multiply(slant[..., None], x.generators, out=window)
            mixed[:, :, y.first - first : y.stop - first] += y.generators
            reach = np.abs(mixed, out=mixed).sum(axis=2) + y.own
            reach += abs(slant) * (x.own + lines[1] - lines[0])
            middle = y.centre - slant * (lines - x.centre)
            low, high = np.fmax(low, middle - reach), np.fmin(high, middle + reach)
        low = np.minimum(low, y_ends[1])  # a line that misses the polygon keeps one point
        return lines, low, np.maximum(high, low)

    def _remember(self, node: Node, operands: list[Form]) -> None:
        sizes = [it.size * len(it.operands) for it in (*self._unenclosed, node)]
        if sum(sizes) > MOST_VALUES:
            self._enclose()
        if sizes[-1] <= MOST_VALUES:
            self._unenclosed[node] = operands

    def _enclose(self) -> None:
        """Put an ellipsoid around the operands of the latest gates, while their symbols stand."""
        if not self._unenclosed:
            return
        first, stop = _span([part for parts in self._unenclosed.values() for part in parts])
        columns = []
        for node, parts in self._unenclosed.items():
            mesh, shape = self.meshes[node], (len(self.low), node.size * len(parts))
            generators = self._zeros(shape[1], stop - first)
            for at, part in enumerate(parts):
                generators[:, at :: len(parts), part.first - first : part.stop - first] = (
                    part.generators
                )
            radius = mesh.radius.reshape(shape)
            own = np.stack([part.own for part in parts], axis=2).reshape(shape) / radius
            columns.append((generators / radius[..., None], own, mesh.error.repeat(len(parts), 1)))
        joined = (np.concatenate(it, axis=1) for it in zip(*columns, strict=True))
        self.ellipsoids.append(Ellipsoid.of(tuple(self._unenclosed), *joined))
        self._unenclosed = {}

    def _merge_symbols(self) -> None:
        """Keep the symbols that tie values together most, and box the rest (Girard, 2005)."""
        values = sum(node.size for node in self._forms)
        latest = max((symbols.start for symbols in self.input_symbols.values()), default=0)
        keep = max(KEPT_SYMBOLS, KEPT_STEPS * (self._symbols - latest))
        if not values or self._symbols <= keep + max(KEPT_SYMBOLS, 2 * values):
            return
        self.input_symbols.clear()
        whole, at = self._zeros(values, self._symbols), 0
        for node, form in self._forms.items():
            whole[:, at : (at := at + node.size), form.first : form.stop] = form.generators
        sizes, self._symbols = np.abs(whole), keep
        kept = np.argsort(sizes.max(axis=1) - sizes.sum(axis=1), axis=1)[:, None, : self._symbols]
        np.put_along_axis(sizes, kept, 0, axis=2)
        merged, at = self._with_fresh(values, 0, sizes.sum(axis=2)), 0
        merged[:, :, : kept.shape[2]] = np.take_along_axis(whole, kept, axis=2)
        for node, form in self._forms.items():
            form.generators, form.first = merged[:, at : (at := at + node.size)], 0


def _span(forms: list[Form]) -> tuple[int, int]:
    return min((it.first for it in forms), default=0), max((it.stop for it in forms), default=0)


def _chord(curve: Monotone, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its slope and its mean height."""
    left, right = curve.at(low), curve.at(high)
    return (right - left) / np.maximum(high - low, UNDERFLOW), (left + right) / 2
