"""The ways in which authors expect their `forward` to be called."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from wfa2formal.errors import NetworkError
from wfa2formal.networks.backends.arguments import Role, extent, one_hot, role_of
from wfa2formal.networks.backends.conventions import Key, Order, Results, arranged
from wfa2formal.networks.signature import Signature

_WORTH_THREADS = 10_000_000
_STATE_MAKERS = ("init_hidden", "initHidden", "init_state", "initial_state", "begin_state")


@dataclass(frozen=True)
class ForwardCall:
    module: nn.Module
    signature: Signature
    device: torch.device
    dtype: torch.dtype
    arguments: Mapping[str, Role]  # those after the input
    one_hot: bool = False
    stepwise: bool = False  # `forward` takes one step and returns the next state
    padding: int = 0  # how many of the last steps the lengths and masks leave out

    def with_inverted_masks(self) -> "ForwardCall":
        """For authors whose `mask` is true at padding, and not at tokens."""
        masks = [name for name, role in self.arguments.items() if role == "mask"]
        return replace(self, arguments={**self.arguments, **dict.fromkeys(masks, "padding mask")})

    def __call__(self, inputs: np.ndarray, order: Order) -> Results:
        try:
            with torch.inference_mode(), _threads_for(len(inputs) * self._weights):
                result = self._by_steps(inputs) if self.stepwise else self._whole(inputs, order)
                return dict(_arrays(result))
        except Exception as error:
            raise NetworkError(
                f"{type(self.module).__name__}.forward failed on a batch of {len(inputs)} like "
                f"{self.signature.shown(inputs[0])}, with {type(error).__name__}: "
                f"{str(error).strip()[:300]}.{self._advice()}"
            ) from error

    @cached_property
    def _weights(self) -> int:
        """About the multiplications that one step of one input takes."""
        parts = (part for part in self.module.modules() if not isinstance(part, nn.Embedding))
        return sum(tensor.numel() for part in parts for tensor in part.parameters(recurse=False))

    def _whole(self, inputs: np.ndarray, order: Order) -> Any:
        extras = self._initial_state(len(inputs))
        shape = len(inputs), inputs.shape[1], self.padding
        for name, role in self.arguments.items():
            if role == "lengths":  # packing wants them on the CPU
                extras[name] = torch.from_numpy(extent(role, *shape))
            elif role != "state":
                extras[name] = self._tensor(arranged(extent(role, *shape), order))
        return self.module(self._input(arranged(inputs, order)), **extras)

    def _by_steps(self, inputs: np.ndarray) -> Any:
        state = self._initial_state(len(inputs))
        for column in self._input(inputs.swapaxes(0, 1)):
            output, *rest = self.module(column, **state)
            state = dict(zip(state, rest, strict=True))
        return output

    def _initial_state(self, count: int) -> dict[str, Any]:
        names = [name for name, role in self.arguments.items() if role == "state"]
        if not names or self._state_maker is None:
            return dict.fromkeys(names)
        state = self._state_maker(count)
        return dict(zip(names, state if len(names) > 1 else [state], strict=True))

    @cached_property
    def _state_maker(self) -> Callable[[int], Any] | None:
        """The module's own way to the first state of a batch of some size."""
        methods = (getattr(self.module, name, None) for name in _STATE_MAKERS)
        method = next(filter(inspect.ismethod, methods), None)
        if method is None:
            return None
        parameters = inspect.signature(method).parameters.keys()
        make = partial(method, device=self.device) if "device" in parameters else method
        return make if parameters - {"device"} else lambda count: _widened(make(), count)

    def _input(self, inputs: np.ndarray) -> Tensor:
        return self._tensor(
            one_hot(inputs, len(self.signature.vocabulary)) if self.one_hot else inputs
        )

    def _tensor(self, values: np.ndarray) -> Tensor:
        dtype = self.dtype if values.dtype.kind == "f" else None
        return torch.from_numpy(values.copy()).to(self.device, dtype)

    def _advice(self) -> str:
        sizes = [
            part.num_embeddings for part in self.module.modules() if isinstance(part, nn.Embedding)
        ]
        if sizes and max(sizes) < len(self.signature.vocabulary):
            return (
                f" The vocabulary has {len(self.signature.vocabulary)} tokens, but the embedding "
                f"only {max(sizes)} rows: use the vocabulary of these weights."
            )
        return (
            " It must accept a batch of any length from 1 up; if it treats an id as padding, name "
            "that token as `padding`."
        )


@contextmanager
def _threads_for(multiplications: int) -> Iterator[None]:
    """One thread for small steps, where waiting for the others costs more than they save."""
    threads = torch.get_num_threads()
    if threads == 1 or multiplications >= _WORTH_THREADS:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def callers(module: nn.Module, signature: Signature, device: torch.device) -> list[ForwardCall]:
    """The calls worth trying, likeliest first."""
    required: dict[str, Role] = {}
    states: dict[str, Role] = {}
    optional: dict[str, Role] = {}
    for name, needed in _parameters(module)[1:]:
        role = role_of(name)
        if role == "state":
            states[name] = role
        elif role is not None and not needed:
            optional[name] = role
        if needed and role is None:
            raise NetworkError(
                f"{type(module).__name__}.forward needs the argument {name!r}, which is not "
                "recognised as lengths, a mask or a state. Give it a default, or rename it to "
                "`lengths`, `mask` or `state`."
            )
        if needed and role is not None:
            required[name] = role
    floats = (tensor.dtype for tensor in module.parameters() if tensor.is_floating_point())
    common = module, signature, device, next(floats, torch.float32)
    forms = [(required, False)]
    forms += [(required | optional, False)] if optional else []
    forms += [(states, True)] if states else []
    usual = [
        ForwardCall(*common, arguments, one_hot, stepwise)
        for arguments, stepwise in forms
        for one_hot in ((False, True) if signature.vocabulary else (False,))
    ]
    return usual + [it.with_inverted_masks() for it in usual if "mask" in it.arguments.values()]


def _parameters(module: nn.Module) -> list[tuple[str, bool]]:
    """The names of the arguments of `forward`, and whether each must be given."""
    if isinstance(module.forward, torch.ScriptMethod):
        arguments = module.forward.schema.arguments[1:]
        return [(argument.name, not argument.has_default_value()) for argument in arguments]
    return [
        (name, p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        for name, p in inspect.signature(module.forward).parameters.items()
    ]


def _widened(state: Any, count: int) -> Any:
    """The state of a batch, from (..., batch, size) tensors for a batch of a fixed size."""
    if isinstance(state, Tensor):
        return state[..., :1, :].expand(*state.shape[:-2], count, -1).contiguous()
    return type(state)(_widened(part, count) for part in state)


def _arrays(result: Any) -> Iterator[tuple[Key, np.ndarray]]:
    entries: Any
    if isinstance(result, Mapping):
        entries = result.items()
    elif is_dataclass(result):
        entries = ((field.name, getattr(result, field.name)) for field in fields(result))
    elif isinstance(result, PackedSequence) or not isinstance(result, tuple | list):
        entries = [(0, result)]
    else:
        entries = zip(getattr(result, "_fields", range(len(result))), result, strict=True)
    for key, value in entries:
        if isinstance(value, PackedSequence):
            value, _ = pad_packed_sequence(value)
        if isinstance(value, Tensor) and value.is_floating_point():
            yield key, as_array(value)


def as_array(tensor: Tensor) -> np.ndarray:
    return (tensor if tensor.dtype == torch.float64 else tensor.float()).numpy(force=True)
