"""The vector that a module's head reads, which describes an input where no state does."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np
from torch import nn

from wfa2formal.networks.backends.conventions import Convention
from wfa2formal.networks.pytorch.results import as_array

_PROBE_SHAPE = (3, 7)


class HeadInput:
    def __init__(self, head: nn.Linear, convention: Convention) -> None:
        self._head, self._convention, self.size = head, convention, head.in_features

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        raw, calls = _watched([self._head], self._convention, inputs)
        vectors = np.concatenate([as_array(args[0]).reshape(-1, self.size) for _, args in calls])
        return np.hstack([raw, vectors[: len(inputs)]])  # a batch may have been filled with copies


def head_input(module: nn.Module, convention: Convention) -> HeadInput | None:
    """At the first linear layer after the recurrent ones that reads one vector for each input."""
    kinds = nn.Linear | nn.RNNBase | nn.RNNCellBase
    layers = [part for part in module.modules() if isinstance(part, kinds)]
    count = convention.run.batch_size or (1 if convention.batch == "one" else _PROBE_SHAPE[0])
    _, calls = _watched(layers, convention, convention.run.signature.probe(count, _PROBE_SHAPE[1]))
    head, called = None, [layer for layer, _ in calls]
    for layer, args in reversed(calls):
        if not isinstance(layer, nn.Linear):
            break
        if called.count(layer) == 1 and args and args[0].numel() == count * layer.in_features:
            head = layer
    return None if head is None else HeadInput(head, convention)


def _watched(
    layers: Iterable[nn.Module], convention: Convention, inputs: np.ndarray
) -> tuple[np.ndarray, list[tuple[nn.Module, Any]]]:
    """The raw outputs of a plain call, and each call of the layers in it with its arguments."""
    calls: list[tuple[nn.Module, Any]] = []
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(lambda *call: calls.append(call)))
        return convention.last(inputs), calls
