"""The activation functions, each with what a sound relaxation must know of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit, ndtr

Function = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Monotone:
    """A function that never falls."""

    name: str
    at: Function = field(compare=False)
    # Its kinks, and the points where it has a given slope. NaN stands for no point.
    turns: Callable[[np.ndarray], list[np.ndarray | float]] | None = field(compare=False)
    # At least the size of its second derivative this far from 0 or farther, apart from kinks.
    bend: Function = field(default=np.zeros_like, compare=False)
    kinked: bool = False

    def most_bend(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return self.bend(np.maximum(np.maximum(low, -high), 0))


def _tanh_turns(slope: np.ndarray) -> list[np.ndarray | float]:
    point = np.arccosh(1 / np.sqrt(slope))
    return [point, -point]


IDENTITY = Monotone("identity", lambda x: x, lambda slope: [])
TANH = Monotone("tanh", np.tanh, _tanh_turns, lambda far: np.minimum(0.77, 8 * np.exp(-2 * far)))
SIGMOID = Monotone(
    "sigmoid",
    expit,
    lambda slope: [2 * point for point in _tanh_turns(4 * slope)],
    lambda far: np.minimum(0.0963, np.exp(-far)),
)
SOFTPLUS = Monotone(
    "softplus",
    lambda x: np.logaddexp(0, x),
    lambda slope: [logit(slope)],
    lambda far: np.minimum(0.25, np.exp(-far)),
)
NORMAL = Monotone("normal", ndtr, None, lambda far: np.full_like(far, 0.242))  # GELU's factor


def clamp(low: float, high: float) -> Monotone:
    return Monotone(
        f"clamp {low} {high}",
        lambda x: np.clip(x, low, high),
        lambda slope: [low, high],
        kinked=True,
    )


def leaky_relu(leak: float) -> Monotone:
    return Monotone(
        f"leaky {leak}", lambda x: np.where(x > 0, x, leak * x), lambda slope: [0.0], kinked=True
    )


def elu(depth: float) -> Monotone:
    return Monotone(
        f"elu {depth}",
        lambda x: np.where(x > 0, x, depth * np.expm1(np.minimum(x, 0))),
        lambda slope: [0.0, np.log(slope / depth)],
        lambda far: np.exp(-far),
        kinked=True,
    )


RELU = clamp(0, np.inf)
