"""Recovering a module's constructor arguments from the shapes of its weights."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice, product
from typing import Any, NamedTuple

import torch
from torch.nn.parameter import is_lazy

from wfa2formal.errors import NetworkError
from wfa2formal.networks.pytorch.checkpoints import Weights
from wfa2formal.networks.pytorch.weights import matched

_CELL_NAMES = ["lstm", "gru", "rnn", "LSTM", "GRU", "RNN"]
_MAX_LAYERS = 12  # recurrent stacks are shallow, and each guess builds the module
_MAX_SETTINGS = 24  # every cell name with two switches
_ROUNDS = 2  # one size may show only once another is right

_LAZY = torch.Size([0])  # stands for the shape of a layer that takes its size from the weights

Shapes = Mapping[str, torch.Size]


class Arguments(NamedTuple):
    values: dict[str, Any]  # of the arguments that the weights determine
    exact: bool  # whether they give the module the weights' shapes


def infer_arguments(factory: Callable[..., Any], stored: Weights) -> Arguments:
    """Search the sizes under each setting of the switches, building modules without memory."""
    choices = {name: _choices(parameter) for name, parameter in open_parameters(factory).items()}
    tried = []
    for setting in islice(product(*choices.values()), _MAX_SETTINGS):
        values = dict(zip(choices, setting, strict=True))
        shapes = _shapes(factory, values)
        weights = stored
        with suppress(NetworkError):  # a small class may fit many parts of the weights
            weights = matched(stored, shapes)
        weights = {key: it for key, it in weights.items() if torch.is_tensor(it)}
        if shapes.keys() & weights.keys():
            values = _with_sizes(factory, values, weights)
            shapes = _shapes(factory, values)
        tried.append((_agreement(shapes, weights), values, shapes))
        same = shapes.keys() == weights.keys()
        if exact := same and all(it in (weights[key].shape, _LAZY) for key, it in shapes.items()):
            break
    _, values, shapes = max(tried, key=lambda trial: trial[0])

    def is_settled(name: str, value: Any) -> bool:
        if "drop" in name:  # any rate will do in eval mode
            return value is not None
        others = [value + 1, 2 * value] if type(value) is int else choices[name]
        return any(_shapes(factory, values | {name: other}) not in ({}, shapes) for other in others)

    return Arguments(
        {name: value for name, value in values.items() if is_settled(name, value)}, exact
    )


def _with_sizes(
    factory: Callable[..., Any], values: dict[str, Any], weights: Weights
) -> dict[str, Any]:
    """Improve one whole-numbered argument at a time."""
    axes = {size for tensor in weights.values() for size in tensor.shape}
    # Gates and directions multiply a size; a padding row, or a state beside the input, adds to it.
    parts = {size // n for size in axes for n in (1, 2, 3, 4)} | {size - 1 for size in axes}
    rests = {abs(it.shape[1] - it.shape[0]) for it in weights.values() if it.dim() == 2}
    sizes = sorted(parts | rests)
    for name in [name for name, value in values.items() if type(value) is int] * _ROUNDS:
        one, two = (_shapes(factory, values | {name: count}) for count in (1, 2))
        counts_layers = one and two and one.keys() != two.keys()
        guesses = [values[name], *(range(1, _MAX_LAYERS + 1) if counts_layers else sizes)]
        values = max(
            (values | {name: guess} for guess in guesses),
            key=lambda guess: _agreement(_shapes(factory, guess), weights),
        )
    return values


def open_parameters(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters that a card can set."""
    return {
        name: parameter
        for name, parameter in inspect.signature(factory).parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def _choices(parameter: inspect.Parameter) -> list[Any]:
    """Values to try, the likeliest first. Sizes get one value to start from."""
    name, default = parameter.name, parameter.default
    given = [] if default is parameter.empty else [default]
    kind = (
        type(default).__name__
        if given
        else getattr(parameter.annotation, "__name__", parameter.annotation)
    )
    if "drop" in name:
        return given or [0.0]
    if kind == "bool" or name.startswith("bidir"):
        return [default, not default] if given else [False, True]
    if default in _CELL_NAMES or (not given and (kind == "str" or name.endswith(("cell", "type")))):
        return list(dict.fromkeys(given + _CELL_NAMES))
    if name.startswith("pad"):
        return given or [0]
    return given or [[2] if kind == "list" else 2]


def _shapes(factory: Callable[..., Any], values: dict[str, Any]) -> Shapes:
    try:
        with torch.device("meta"), warnings.catch_warnings(action="ignore"):
            entries = factory(**values).state_dict().items()
        return {
            key: _LAZY if is_lazy(it) else it.shape for key, it in entries if torch.is_tensor(it)
        }
    except Exception:  # most guesses are wrong, and a constructor may object in any way
        return {}


def _agreement(shapes: Shapes, weights: Weights) -> float:
    """Shared names and equal axes count for a guess, and names on one side only against it."""
    if not shapes:
        return -float("inf")
    pairs = [(shapes[name], weights[name].shape) for name in shapes.keys() & weights.keys()]
    equal = sum(a == b for left, right in pairs for a, b in zip(left, right, strict=False))
    return equal - 10 * len(shapes.keys() ^ weights.keys())
