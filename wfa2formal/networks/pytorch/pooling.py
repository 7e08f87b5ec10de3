"""Pooling over time as a part of the state: a running sum, maximum or weighted mean.

`forward` pools the steps of one call as it always does. That result is then merged with the pool
of the earlier steps, and `forward` goes on with the pool of them all.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from wfa2formal.networks.pytorch.masks import COMPARISONS
from wfa2formal.networks.pytorch.operations import Operation, Site, leaves, rebuilt, site_of
from wfa2formal.networks.pytorch.results import as_array

Kind = Literal["sum", "max", "mean", "quotient"]  # the last is a sum divided by a count
Place = tuple[Site, int]  # and how often that site has run before

REDUCTIONS: dict[str, Kind] = {
    **dict.fromkeys(("sum", "bmm", "matmul", "einsum"), "sum"),
    **dict.fromkeys(("max", "amax", "max_pool1d", "adaptive_max_pool1d"), "max"),
    **dict.fromkeys(("mean", "avg_pool1d", "avg_pool2d", "adaptive_avg_pool1d"), "mean"),
}
# What may come before a pool. Others, such as self-attention, can mix steps too faintly for a test.
_LINEAR = """linear dropout dropout1d dropout2d neg add radd sub rsub mul rmul div truediv where
    masked_fill get getitem index_select view reshape flatten transpose t permute squeeze unsqueeze
    contiguous clone expand expand_as repeat cat stack chunk split to type type_as float double
    zeros_like ones_like new_zeros new_ones"""
# These may too, but not after a softmax, whose weights are on the scale of one call's steps.
_NONLINEAR = """embedding one_hot lstm gru rnn_tanh rnn_relu pack_padded_sequence
    pad_packed_sequence layer_norm batch_norm tanh sigmoid relu leaky_relu elu gelu silu exp abs
    clamp softmax invert logical_not and or any all long bool"""
_DIVISIONS = ("div", "truediv")
_EPSILON = 1e-3  # a smaller count is zero, plus what was added to avoid dividing by that


@dataclass(frozen=True)
class Pool:
    """Its state is the pooled values, and for each head their weight as `total * exp(top)`."""

    kind: Kind
    size: int
    softmax: Place | None = None  # where attention weighs the steps
    heads: int = 1

    @property
    def width(self) -> int:
        return self.size + 2 * self.heads

    def parts(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values, `top` and `total`, each as (batch, heads, any)."""
        values, top, total = np.split(rows, [self.size, self.size + self.heads], axis=1)
        shape = len(rows), self.heads, self.size // self.heads
        return values.reshape(shape), top[..., None], total[..., None]

    @np.errstate(all="ignore")  # masked steps have no weight, and their mean is NaN
    def merged(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        """The state of two stretches of steps together."""
        (old, old_top, old_total), (new, top, total) = self.parts(earlier), self.parts(later)
        if self.softmax:  # as in Milakov and Gimelshein's online softmax
            highest = np.maximum(np.where(old_total > 0, old_top, top), top)
            old_total = np.where(old_total > 0, old_total * np.exp(old_top - highest), 0)
            top, total = highest, np.nan_to_num(total * np.exp(top - highest))
        if self.kind == "max":
            both = np.maximum(old, new)
        elif self.kind == "sum":
            both = old + new
        else:
            both = np.where(total > 0, old + total / (old_total + total) * (new - old), old)
        # A maximum needs no count, and equal states can be merged in a search.
        total = np.ones_like(total) if self.kind == "max" else old_total + total
        parts = np.where(old_total > 0, both, new), top, total
        return _joined(parts)

    def stored(self, rows: np.ndarray) -> np.ndarray:
        """Without the NaN that is the mean of no steps, which `forward` may go on to replace."""
        values, top, total = self.parts(rows)
        return _joined((np.where(total == 0, 0, values), top, total))

    def described(self, rows: np.ndarray, typical: np.ndarray) -> np.ndarray:
        """Bounded numbers for comparing states, whose sums and counts grow without limit.

        They are the pool after a further, `typical` stretch of steps, and that stretch's share of
        the weight. So the mean of two steps moves them less than the same mean of fifty.
        """
        values, top, total = self.parts(self.merged(rows, typical.repeat(len(rows), axis=0)))
        _, its_top, its_total = self.parts(typical)
        parts = values / total if self.kind == "sum" else values, its_total / total
        described = np.concatenate([parts[0], parts[1] * np.exp(its_top - top)], axis=2)
        return described.reshape(len(rows), self.width - self.heads)


def find_pools(
    short: list[Operation], long: list[Operation], count: int, steps: int
) -> dict[Place, Pool]:
    """The pools in two recorded calls on `count` inputs, of which the longer has so many steps.

    A tensor runs over time if its shape differs between the calls. There are no pools if one reads
    only some steps, or steps that may depend on later ones, as by attention from the last state.
    """
    linear = {*_LINEAR.split(), *REDUCTIONS}
    stepwise = {*linear, *_NONLINEAR.split(), *COMPARISONS}
    pools: dict[Place, Pool] = {}
    noncausal: set[int] = set()  # the ids of tensors
    weighed: dict[int, tuple[Place, int]] = {}  # by tensor: its softmax, and the heads of that
    sums: dict[int, Place] = {}
    for place, operation, other in _paired(long, short):
        name, arguments = operation.name.strip("_"), operation.inputs
        result = operation.results[0]
        sources = list(_over_time(arguments, other.inputs))
        timed = {id(it) for it in _over_time(operation.results, other.results)}
        weights = next((weighed[id(it)] for it in sources if id(it) in weighed), None)
        allowed = linear if weights else stepwise
        looks_ahead = any(id(it) in noncausal for it in arguments) or any(
            name not in allowed or it.shape.count(steps) > 1 for it in sources
        )
        if name == "softmax" and timed:
            weights = place, result.numel() // (count * steps)
        if weights:
            weighed |= dict.fromkeys(timed, weights)
        written = arguments[:1] if name == "setitem" else operation.results
        fresh = [it for it in written if isinstance(it, Tensor)]
        # What has lost its time axis here, as a pool or the last step has, knows of every step.
        ends = {id(it) for it in fresh if sources and id(it) not in timed and not _is_count(it)}
        noncausal |= {*map(id, fresh)} if looks_ahead else ends
        if name in REDUCTIONS and id(result) in ends:
            if looks_ahead or any(steps not in it.shape for it in sources):
                return {}
            kind, size = REDUCTIONS[name], result.numel() // count
            if kind == "sum" and not weights:
                sums[id(result)] = place
            pools[place] = Pool("mean", size, *weights) if weights else Pool(kind, size)
        elif name in _DIVISIONS and id(arguments[0]) in sums and _is_count(arguments[1]):
            pools[place] = replace(pools.pop(sums.pop(id(arguments[0]))), kind="quotient")
    return pools


class RunningPools(TorchFunctionMode):
    """Merges each pool of a call with its given state, and leaves the new states in `values`."""

    def __init__(self, pools: dict[Place, Pool]) -> None:
        self._pools, self._softmaxes = pools, {pool.softmax for pool in pools.values()}
        self._functions = {place[0][0] for place in (*pools, *self._softmaxes) if place}
        self._bounds = np.cumsum([pool.width for pool in pools.values()], dtype=int)
        self.width = sum(pool.width for pool in pools.values())
        # Added up step by step in float32, a sum soon drifts further than a near tie allows for.
        self.dtype = np.float64 if any(it.kind == "sum" for it in pools.values()) else np.float32
        self._states: dict[Place, np.ndarray] = {}

    def starting_from(self, rows: np.ndarray, steps: int) -> "RunningPools":
        """Zeros are the state before any step."""
        self._given = dict(zip(self._pools, np.split(rows, self._bounds, axis=1), strict=False))
        self._steps, self._counts, self._states = steps, Counter[Site](), {}
        self._weights: dict[Place | None, tuple[Tensor, Tensor]] = {}
        return self

    @property
    def values(self) -> list[np.ndarray]:
        if len(self._states) < len(self._pools):
            raise ValueError("it pools some inputs in another way than others")
        return [self._states[place] for place in self._pools]

    def described(self, rows: np.ndarray, typical: np.ndarray) -> Iterator[np.ndarray]:
        parts = (np.split(it, self._bounds, axis=1) for it in (rows, typical))
        return map(Pool.described, self._pools.values(), *parts)

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if func not in self._functions:
            return result
        place = (site := site_of(func)), self._counts[site]
        self._counts[site] += 1
        if place in self._softmaxes:
            axis = args[1] if len(args) > 1 else kwargs["dim"]
            self._weights[place] = args[0].amax(axis), 1 / result.amax(axis)
        if (pool := self._pools.get(place)) is None:
            return result
        (pooled, *rest), given = leaves(result), self._given[place]
        later = np.zeros_like(given)
        later[:, : pool.size] = as_array(pooled).reshape(len(given), -1)
        if pool.softmax:
            weights = (as_array(it).reshape(len(given), -1) for it in self._weights[pool.softmax])
            later[:, pool.size :] = np.hstack([*weights])
        else:
            total = args[1] if pool.kind == "quotient" else self._steps
            totals = as_array(torch.as_tensor(total).expand_as(pooled))
            totals = totals.reshape(len(given), -1)[:, 0]
            later[:, -1] = np.where(totals < _EPSILON, 0, totals)
        state = pool.merged(given, later)
        self._states[place] = pool.stored(state)
        merged = torch.from_numpy(state[:, : pool.size].copy()).to(pooled).reshape(pooled.shape)
        in_place = bool(args) and pooled is args[0]
        return pooled.copy_(merged) if in_place else rebuilt(result, iter([merged, *rest]))


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    return np.hstack([part.reshape(len(part), -1) for part in parts])


def _paired(
    operations: list[Operation], others: list[Operation]
) -> Iterator[tuple[Place, Operation, Operation]]:
    """The operations that two calls share, which leaves out their loops over time."""
    totals, counts = Counter(it.site for it in operations), Counter[Site]()
    by_site: dict[Site, list[Operation]] = {}
    for other in others:
        by_site.setdefault(other.site, []).append(other)
    for operation in operations:
        if len(twins := by_site.get(site := operation.site, [])) == totals[site]:
            twin = twins[counts[site]]
            if 0 < len(operation.results) == len(twin.results):
                yield (site, counts[site]), operation, twin
            counts[site] += 1


def _over_time(values: list[Any], others: list[Any]) -> Iterator[Tensor]:
    pairs = zip(values, others, strict=True) if len(values) == len(others) else ()
    return (it for it, other in pairs if isinstance(it, Tensor) and it.shape != other.shape)


def _is_count(value: Any) -> bool:
    """Lengths and the sums of masks are whole numbers, and describe only the steps of one call."""
    return not torch.as_tensor(value).double().frac().any()
