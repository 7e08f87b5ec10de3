"""Dynamically quantised layers, which scale their input by its range over the whole call."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from wfa2formal.networks.pytorch.results import tensors


def is_dynamically_quantised(module: nn.Module) -> bool:
    if any(_layers(module)):
        return True
    # TorchScript keeps no classes, only the operations.
    graph = str(getattr(module, "inlined_graph", ""))
    return any(name in graph for name in ("_dynamic(", "quantized_lstm", "quantized_gru"))


def quantised(module: nn.Module) -> nn.Module:
    """A copy with 8-bit weights in its recurrent and linear layers."""
    with warnings.catch_warnings(action="ignore"):  # of torch's plans to move this function
        return torch.ao.quantization.quantize_dynamic(module.eval())


def comes_trained(module: nn.Module, rebuild: Callable[[], nn.Module]) -> bool:
    """Quantising follows loading, so a factory does both. Random weights would differ each time."""
    own = packed_weights(module)
    return bool(own) and all(map(torch.equal, own, packed_weights(rebuild())))


def packed_weights(module: nn.Module) -> list[Tensor]:
    """The weights of those layers, which a state dict does not hold as tensors."""
    return [tensor for layer in _layers(module) for tensor in tensors(layer._weight_bias())]


def _layers(module: nn.Module) -> Iterator[Any]:
    for part in module.modules():
        homes = (kind.__module__ for kind in type(part).__mro__)
        if hasattr(part, "_weight_bias") and any(".quantized.dynamic." in it for it in homes):
            yield part
