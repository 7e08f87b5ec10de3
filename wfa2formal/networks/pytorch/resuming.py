"""Resuming a module from stored states, while its own `forward` does all the arithmetic.

Hooks set and read the state of recurrent layers; `operations` does the same for loops over time.
Nothing here proves that this state is all there is: `selfcheck` tests that.
"""

from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from wfa2formal.networks.backend import States
from wfa2formal.networks.backends.conventions import Convention
from wfa2formal.networks.pytorch.operations import CarriedValues, Loops, Recorder, StableSorting
from wfa2formal.networks.pytorch.results import as_array, tensors

# Primes, unlikely to be the size of anything else.
_PROBE_BATCH, _PROBE_STEPS = 37, 11
_UNCUT_STEPS = 1031  # past 1,024, the longest length at which inputs are commonly cut


class Unsteppable(Exception):
    """Why a module has to be a black box."""


class _Layer:
    """Hooks on an RNN, GRU or LSTM layer. They change nothing until a state is given."""

    def __init__(self, layer: nn.RNNBase) -> None:
        self.given: list[Tensor] = []
        self.calls = 0
        self._layer = layer
        layer.register_forward_pre_hook(self._before, with_kwargs=True)
        layer.register_forward_hook(self._after)

    def _before(self, layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self.calls += 1
        self._arguments = dict(zip(("input", "hx"), args, strict=False)) | kwargs
        if not self.given:
            return None
        state, self.given = self.given, []
        return (self._arguments["input"], tuple(state) if len(state) > 1 else state[0]), {}

    def _after(self, layer: nn.Module, args: tuple[Any, ...], result: Any) -> None:
        self._result = result

    @property
    def initial(self) -> list[Tensor]:
        """The state that `forward` passed in the latest call."""
        own = self._arguments.get("hx")
        return [*map(torch.zeros_like, self.final)] if own is None else tensors(own)

    @property
    def final(self) -> list[Tensor]:
        return tensors(self._result[1])

    @property
    def unsorts(self) -> bool:
        return getattr(self._arguments["input"], "sorted_indices", None) is not None

    @property
    def steps(self) -> int:
        inputs = self._arguments["input"]
        if isinstance(inputs, PackedSequence):
            return len(inputs.batch_sizes)
        return inputs.shape[self._layer.batch_first and inputs.dim() == 3]


class _Slot:
    """How one tensor of the state is laid out in a row of numbers."""

    def __init__(self, example: Tensor, count: int) -> None:
        if count > 1 and count not in example.shape:
            raise Unsteppable("a part of its state is shared by the whole batch")
        self._dtype, self._device = example.dtype, example.device
        self._axis = example.shape.index(count) if count > 1 else 0
        self._shape = (
            (-1, *example.swapaxes(0, self._axis).shape[1:]) if count > 1 else example.shape
        )
        self.size = example.numel() // count

    def rows(self, tensor: Tensor) -> np.ndarray:
        return as_array(tensor).swapaxes(0, self._axis).reshape(-1, self.size)

    def tensor(self, rows: np.ndarray) -> Tensor:
        values = rows.reshape(self._shape).swapaxes(0, self._axis).copy()
        return torch.from_numpy(values).to(self._device, self._dtype)


class Resumable:
    """A state is the recurrent tensors, flattened, and then the raw output that came with them."""

    def __init__(self, module: nn.Module, convention: Convention) -> None:
        signature = convention.run.signature
        self._convention, self.shows_steps = convention, "t" in convention.axes
        recurrent = [part for part in module.modules() if isinstance(part, nn.RNNBase)]
        if any(layer.bidirectional for layer in recurrent):
            raise Unsteppable("it is bidirectional")
        layers = list(map(_Layer, recurrent))
        count = 1 if convention.batch == "one" else _PROBE_BATCH
        with Recorder() as recorder:
            raw = convention.steps(signature.probe(count, _PROBE_STEPS))
        # A layer that is called at every step is part of a loop.
        self._layers = [layer for layer in layers if layer.calls == 1]
        loops = Loops(recorder.operations, _PROBE_STEPS)
        self._steering = CarriedValues(loops) if loops.carried else None
        # Packing sorts too, but a layer undoes that sort for its state.
        sorts = any(operation.name in StableSorting.NAMES for operation in recorder.operations)
        self._sorts = sorts and not any(layer.unsorts for layer in self._layers)
        initial = [tensor for layer in self._layers for tensor in layer.initial]
        initial += [carried.initial for carried in loops.carried]
        if not initial:
            raise Unsteppable("no recurrent state was found in it")
        self._slots = [_Slot(tensor, count) for tensor in initial]
        self._bounds = np.cumsum([0] + [slot.size for slot in self._slots]).tolist()
        self._initial = self._packed(initial, raw[:, -1])[:1]
        self.size = self._initial.size
        if self._layers:
            convention.last(signature.probe(1, _UNCUT_STEPS))
            if any(layer.steps != _UNCUT_STEPS for layer in self._layers):
                raise Unsteppable("its recurrent layers do not take one step for each token")

    def initial(self, blank: np.ndarray) -> States:
        return np.concatenate([self.hidden(self._initial), blank[None]], axis=1)

    def feed(self, states: States, inputs: np.ndarray, steps: np.ndarray | None = None) -> States:
        count = len(states)
        if count == 1 and self._convention.batch == "several":
            states, inputs = states.repeat(2, axis=0), inputs.repeat(2, axis=0)
        spans = zip(self._slots, self._bounds, self._bounds[1:], strict=False)
        given = (slot.tensor(states[:, begin:end]) for slot, begin, end in spans)
        try:
            for layer in self._layers:
                layer.given = [next(given) for _ in layer.final]
            with (
                StableSorting() if self._sorts else nullcontext(),
                self._steering.starting_from(list(given)) if self._steering else nullcontext(),
            ):
                raw = self._convention.steps(inputs)
        finally:
            for layer in self._layers:
                layer.given = []
        if steps is not None:
            steps[:] = raw[:count]
        final = [tensor for layer in self._layers for tensor in layer.final]
        final += self._steering.values if self._steering else []
        return self._packed(final, raw[:, -1])[:count]

    def output(self, states: States) -> np.ndarray:
        return states[:, self._bounds[-1] :]

    def hidden(self, states: States) -> np.ndarray:
        return states[:, : self._bounds[-1]]

    def _packed(self, parts: list[Tensor], raw: np.ndarray) -> States:
        return np.concatenate([*map(_Slot.rows, self._slots, parts), raw], axis=1)
