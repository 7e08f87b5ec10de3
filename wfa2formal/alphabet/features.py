"""The features of real-valued vectors: their names, and the ranges of their values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

LARGEST = float(np.finfo(np.float32).max)  # a network's inputs are float32


class Box(NamedTuple):
    """All arrays between two of one shape, whose last axis is the features."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def whole(cls, width: int) -> Box:
        return cls(np.full(width, -LARGEST), np.full(width, LARGEST))

    @classmethod
    def joined(cls, boxes: Sequence[Box]) -> Box:
        """Batches of boxes as one."""
        return cls(*map(np.concatenate, zip(*boxes, strict=True)))

    def select(self, index: Any) -> Box:
        return Box(self.low[index], self.high[index])

    def holds(self, vectors: np.ndarray) -> np.ndarray:
        low, high = (end.astype(np.float32) for end in self)
        return np.asarray(((low <= vectors) & (vectors <= high)).all(axis=-1))

    def inward(self) -> Box:
        """With float32 ends that lie inside it, wherever there are any."""
        low, high = (end.astype(np.float32) for end in self)
        low = np.where(low < self.low, np.nextafter(low, high), low)
        return Box(low, np.where(high > self.high, np.nextafter(high, low), high))


def per_feature(key: str, value: Any, width: int) -> np.ndarray:
    """A number for each feature, from one or from a list. A `ValueError` says what is wrong."""
    values = value.tolist() if hasattr(value, "tolist") else value
    listed = isinstance(values, list | tuple)
    if listed and len(values) != width:
        raise ValueError(
            f"`{key}` has {len(values)} numbers, and the network reads {width} a step. Give one "
            "number, or one for each feature."
        )
    for one in values if listed else [values]:
        if isinstance(one, bool) or not isinstance(one, int | float) or not abs(one) <= LARGEST:
            raise ValueError(f"`{key}` holds {one!r}; it must be a finite float32 number.")
    return np.full(width, values, np.float64)


def require_ordered(box: Box, names: Sequence[str], remedy: str = "Swap or correct them.") -> None:
    if len(wrong := np.flatnonzero(box.low > box.high)):
        low, high = box.select(wrong[0])
        raise ValueError(
            f"`low` is {low:g}, above `high` at {high:g}, for "
            f"{feature_name(int(wrong[0]), names)}. {remedy}"
        )


def feature_name(index: int, names: Sequence[str]) -> str:
    return f'feature "{names[index]}"' if names else f"feature {index}"
