"""Resuming a module from stored states, while its own `forward` does all the arithmetic.

Hooks set and read the state of recurrent layers; `operations` does the same for loops over time,
and `pooling` for sums and maxima over it. Nothing here proves that this state is all there is:
`selfcheck` tests that.
"""

from contextlib import nullcontext, suppress
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from wfa2formal.networks.backend import States
from wfa2formal.networks.backends.conventions import Convention
from wfa2formal.networks.determinism import ROUNDING
from wfa2formal.networks.outputs import mismatch
from wfa2formal.networks.pytorch.masks import masked_probes
from wfa2formal.networks.pytorch.operations import (
    CarriedValues,
    Loops,
    Operation,
    Recorder,
    StableSorting,
)
from wfa2formal.networks.pytorch.pooling import REDUCTIONS, RunningPools, find_pools
from wfa2formal.networks.pytorch.results import as_array, tensors
from wfa2formal.networks.selfcheck import NONCAUSAL

# Primes, unlikely to be the size of anything else.
_PROBE_BATCH, _PROBE_STEPS = 37, 11
_UNCUT_STEPS = 1031  # past 1,024, the longest length at which inputs are commonly cut
_GENERIC_ROUNDING = 2e-5  # with small weights, which give it no room to grow
_TWO_WAY = "it is bidirectional, and reads more than the last step of one layer"
_MASKED = "its mask or lengths depend on the input in a way that steps cannot follow"


class Unsteppable(Exception):
    """Why a module has to be a black box."""


class _Halt(BaseException):
    """Ends `forward` early. It is no `Exception`, which the module or its caller might catch."""


class _Layer:
    """Hooks on an RNN, GRU or LSTM layer. They change nothing until a state is given.

    The state of a bidirectional layer is that of its forward half. At the last step, the other
    half has read only the last token.
    """

    def __init__(self, layer: nn.RNNBase) -> None:
        self.given: list[Tensor] = []
        self.halts: list[_Layer] = []  # if any, `forward` ends once all these have run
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
        if self._layer.bidirectional:
            own = tensors([self._arguments.get("hx")])
            backward = [part[1:] for part in own] or map(torch.zeros_like, state)
            state = [torch.cat(halves) for halves in zip(state, backward, strict=True)]
        return (self._arguments["input"], tuple(state) if len(state) > 1 else state[0]), {}

    def _after(self, layer: nn.Module, args: tuple[Any, ...], result: Any) -> None:
        self._result = result
        if self.halts and not any(layer.given for layer in self.halts):
            raise _Halt

    @property
    def initial(self) -> list[Tensor]:
        """The state that `forward` passed in the latest call."""
        own = self._arguments.get("hx")
        return [*map(torch.zeros_like, self.final)] if own is None else self._forward(own)

    @property
    def final(self) -> list[Tensor]:
        return self._forward(self._result[1])

    def _forward(self, state: Any) -> list[Tensor]:
        return [part[:1] if self._layer.bidirectional else part for part in tensors(state)]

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
    """A state is the recurrent tensors, flattened, any pools, and then the raw output there."""

    def __init__(self, module: nn.Module, convention: Convention) -> None:
        signature = convention.run.signature
        self._convention = convention
        self._least_batch = 2 if convention.batch == "several" else 1
        layers = {part: _Layer(part) for part in module.modules() if isinstance(part, nn.RNNBase)}
        count = 1 if convention.batch == "one" else _PROBE_BATCH
        probe = signature.probe(count, _PROBE_STEPS)
        with Recorder() as recorder:
            raw = convention.steps(probe)
        two_way = [part for part, layer in layers.items() if layer.calls and part.bidirectional]
        if any(part.num_layers > 1 for part in two_way):
            raise Unsteppable(_TWO_WAY)
        # A layer that is called at every step is part of a loop.
        self._layers = [layer for layer in layers.values() if layer.calls == 1]
        loops = Loops(recorder.operations, _PROBE_STEPS)
        self._steering = CarriedValues(loops) if loops.carried else None
        # Packing sorts too, but a layer undoes that sort for its state.
        sorts = any(operation.name in StableSorting.NAMES for operation in recorder.operations)
        self._sorts = sorts and not any(layer.unsorts for layer in self._layers)
        initial = [tensor for layer in self._layers for tensor in layer.initial]
        initial += [carried.initial for carried in loops.carried]
        self._slots = [_Slot(tensor, count) for tensor in initial]
        self._bounds = np.cumsum([0] + [slot.size for slot in self._slots]).tolist()
        self._pools, self._values = RunningPools({}), raw.shape[2]
        self._initial = self._packed(initial, raw[:, -1])[:1]
        if any(map(_cuts_long_inputs, recorder.operations)):
            raise Unsteppable("it cuts long inputs")
        names = {it.name.strip("_") for it in recorder.operations if it.site not in loops.turns}
        masked = [*masked_probes(recorder.operations, signature, probe[: self._least_batch])]
        if two_way or names & REDUCTIONS.keys():
            self._follow_pools(probe, masked, _TWO_WAY if two_way else NONCAUSAL)
        self.shows_steps = "t" in convention.axes and not (two_way or self._pools.width)
        self.size = self._initial.size + self._pools.width
        self.can_skip_head = not (self._steering or self._pools.width)
        if self.size == self._values:
            raise Unsteppable("no recurrent state was found in it")
        if self._layers:
            convention.last(signature.probe(1, _UNCUT_STEPS))
            if any(layer.steps != _UNCUT_STEPS for layer in self._layers):
                raise Unsteppable("its recurrent layers do not take one step for each token")
        # Only the trained weights have the rows of zeros from which some masks are made.
        if not all(self._resumes(inputs, ROUNDING) for inputs in masked):
            raise Unsteppable(_MASKED if self._resumes(probe, ROUNDING) else NONCAUSAL)

    def _follow_pools(self, short: np.ndarray, masked: list[np.ndarray], obstacle: str) -> None:
        """Find any pools, and test them with weights that hide nothing, as trained ones may."""
        run, few = self._convention.run, self._least_batch
        long = run.signature.probe(few, _UNCUT_STEPS)
        with run.generic_weights():
            if not self._resumes(short):  # a sum may only pick the last step, or count a mask
                one, other = self._recorded(short[:few]), self._recorded(long)
                self._pools = RunningPools(find_pools(one, other, few, _UNCUT_STEPS))
            if not (self._resumes(short) and self._resumes(long)):
                raise Unsteppable(obstacle)
            if not all(map(self._resumes, masked)):
                raise Unsteppable(_MASKED)
        self._typical = np.median(self._pooled(self._fed(short)), axis=0, keepdims=True)

    def _recorded(self, inputs: np.ndarray) -> list[Operation]:
        with Recorder() as recorder:
            self._convention.steps(inputs)
        return recorder.operations

    def _resumes(self, inputs: np.ndarray, rounding: float = _GENERIC_ROUNDING) -> bool:
        """Whether inputs that are read in three parts lead to the states of the whole."""
        parts = np.split(inputs, [inputs.shape[1] // 3, -1], axis=1)
        return mismatch(self._fed(*parts), self._fed(inputs)) <= rounding

    def _fed(self, *parts: np.ndarray) -> States:
        start = self.initial(self.output(self._initial)[0])
        return reduce(self.feed, parts, start.repeat(len(parts[0]), axis=0))

    def initial(self, blank: np.ndarray) -> States:
        pools = np.zeros((1, self._pools.width), self._pools.dtype)
        return np.hstack([self._initial[:, : self._bounds[-1]], pools, blank[None]])

    def feed(
        self, states: States, inputs: np.ndarray, steps: np.ndarray | None = None, head: bool = True
    ) -> States:
        """Without the `head`, states end before their raw output."""
        count, pools = len(states), self._pools
        if count < self._least_batch:
            states, inputs = states.repeat(2, axis=0), inputs.repeat(2, axis=0)
        spans = zip(self._slots, self._bounds, self._bounds[1:], strict=False)
        given = (slot.tensor(states[:, begin:end]) for slot, begin, end in spans)
        raw: np.ndarray = states[:, None, :0]
        try:
            for layer in self._layers:
                layer.given = [next(given) for _ in layer.final]
                layer.halts = [] if head else self._layers
            with (
                suppress(_Halt),
                pools.starting_from(self._pooled(states), inputs.shape[1])
                if pools.width
                else nullcontext(),
                StableSorting() if self._sorts else nullcontext(),
                self._steering.starting_from(list(given)) if self._steering else nullcontext(),
            ):
                raw = self._convention.steps(inputs)
        finally:
            for layer in self._layers:
                layer.given, layer.halts = [], []
        if steps is not None:
            steps[:] = raw[:count]
        final = [tensor for layer in self._layers for tensor in layer.final]
        final += self._steering.values if self._steering else []
        return self._packed(final, *pools.values, raw[:, -1])[:count]

    def output(self, states: States) -> np.ndarray:
        return states[:, -self._values :]

    def hidden(self, states: States) -> np.ndarray:
        recurrent = states[:, : self._bounds[-1]]
        if not self._pools.width:
            return recurrent
        return np.hstack([recurrent, *self._pools.described(self._pooled(states), self._typical)])

    def _pooled(self, states: States) -> np.ndarray:
        return states[:, self._bounds[-1] : -self._values]

    def _packed(self, parts: list[Tensor], *rest: np.ndarray) -> States:
        return np.concatenate([*map(_Slot.rows, self._slots, parts), *rest], axis=1)


def _cuts_long_inputs(operation: Operation) -> bool:
    """A slice such as `steps[:, -2048:]`, whose bound no probe reaches."""
    slices = (it for it in operation.arguments if isinstance(it, slice))
    bounds = [abs(end) for it in slices for end in (it.start, it.stop) if isinstance(end, int)]
    return bool(bounds) and max(bounds) > max(_UNCUT_STEPS - 1, *operation.arguments[0].shape)
