"""Stepping a module by setting and reading its recurrent state while its own `forward` runs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wfa2formal.networks.layouts import Layout, Run
from wfa2formal.networks.signature import Signature
from wfa2formal.networks.source import States


class Unsteppable(Exception):
    """Why a module has to be a black box."""


class Hooked:
    def __init__(self, module: nn.Module, run: Run, layout: Layout, signature: Signature) -> None:
        self._run, self._layout = run, layout
        self.shows_steps = "t" in layout.axes
        self._layers = [part for part in module.modules() if isinstance(part, nn.RNNBase)]
        if any(layer.bidirectional for layer in self._layers) or not self._layers:
            raise Unsteppable("it is bidirectional")
        self._given: dict[nn.Module, Any] = {}
        self._seen: dict[nn.Module, tuple[Tensor, ...]] = {}
        for layer in self._layers:
            layer.register_forward_pre_hook(self._before)
            layer.register_forward_hook(self._after)
        run(signature.probe(1, 1), layout.order)
        self._shapes = {key: [x.shape[::2] for x in xs] for key, xs in self._seen.items()}
        self._size = sum(a * b for shapes in self._shapes.values() for a, b in shapes)
        self.initial = np.zeros((1, self._size + layout.values), np.float32)

    def _before(self, layer: nn.Module, args: tuple[Any, ...]) -> Any:
        return (args[0], self._given.pop(layer)) if layer in self._given else None

    def _after(self, layer: nn.Module, args: tuple[Any, ...], result: Any) -> None:
        self._seen[layer] = result[1] if isinstance(result[1], tuple) else (result[1],)

    def feed(self, states: States, inputs: np.ndarray, steps: np.ndarray | None = None) -> States:
        count, at, flat = len(states), 0, torch.from_numpy(states)
        for layer, shapes in self._shapes.items():
            parts = []
            for a, b in shapes:
                parts.append(
                    flat[:, at : at + a * b].view(count, a, b).transpose(0, 1).contiguous()
                )
                at += a * b
            self._given[layer] = tuple(parts) if len(parts) > 1 else parts[0]
        raw = self._layout.steps(self._run(inputs, self._layout.order), *inputs.shape[:2])
        if steps is not None:
            steps[:] = raw
        seen = [x.numpy() for layer in self._shapes for state in self._seen[layer] for x in state]
        return np.concatenate([*seen, raw[:, -1]], axis=1)

    def output(self, states: States) -> np.ndarray:
        return states[:, self._size :]

    def hidden(self, states: States) -> np.ndarray:
        return states[:, : self._size]
