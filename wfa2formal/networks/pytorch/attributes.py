"""A state that a module keeps in its attributes from call to call, and how to start it afresh.

An attribute counts if a method both reads and assigns it, and if each call really replaces it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from wfa2formal.networks.backends.arguments import role_of
from wfa2formal.networks.pytorch.bytecode import attribute_accesses
from wfa2formal.networks.pytorch.results import tensors
from wfa2formal.networks.pytorch.states import RESET, state_maker, widened


class KeptState:
    """Remembers the attributes as they are now, so make it before any call."""

    def __init__(self, module: nn.Module, device: torch.device) -> None:
        self._values = {
            (part, name): getattr(part, name, None)
            for part in module.modules()
            for name in _carried(part)
        }
        self._absent = [key for key in self._values if not hasattr(*key)]
        owners = {part for part, _ in self._values}
        # Inner modules first, so that the outer ones have the last word.
        self._makers = {
            part: maker
            for part in reversed(list(module.modules()))
            if owners & {*part.modules()}
            and (maker := state_maker(part, device) or state_maker(part, device, RESET))
        }
        served = {inner for part in self._makers for inner in part.modules()}
        doubtful = [
            name
            for (part, name), value in self._values.items()
            if part not in served and (not _is_blank(value) or _has_setter(part, name))
        ]
        self.restartable = bool(self._values) and not doubtful
        self.unexplained = [name for name in doubtful if role_of(name) == "state"]

    @contextmanager
    def fresh(self, count: int) -> Iterator[None]:
        for (part, name), value in self._values.items():
            setattr(part, name, widened(value, count))
        for part, maker in self._makers.items():
            if (state := maker(count)) is not None:
                self._assign(part, state, count)
        given = {key: value for key in self._values if (value := getattr(*key)) is not None}
        yield
        if idle := [key[1] for key, value in given.items() if getattr(*key) is value]:
            raise ValueError(f"the attribute {idle[0]!r} is no state, as a call leaves it alone")

    def restore(self) -> None:
        for (part, name), value in self._values.items():
            setattr(part, name, value)
        for part, name in self._absent:
            delattr(part, name)

    def _assign(self, part: nn.Module, state: Any, count: int) -> None:
        """Put what a method like `init_hidden` returns where its caller would."""
        keys = [key for key in self._values if key[0] in {*part.modules()}]
        keys = [key for key in keys if role_of(key[1]) == "state"] or keys
        if len(keys) == 1:
            setattr(*keys[0], state)
        elif _is_blank(state):  # then it does not matter which attribute gets which part
            for key in keys:
                setattr(*key, widened(self._values[key], count, torch.zeros_like))
        else:
            raise ValueError("the first state could belong to several attributes")


def _carried(module: nn.Module) -> list[str]:
    names = {name for read, assigned in attribute_accesses(module) for name in read & assigned}
    return [name for name in sorted(names) if _may_be_state(getattr(module, name, None))]


def _has_setter(module: nn.Module, name: str) -> bool:
    """Whether a method of an unknown name may be what gives the attribute its first value."""
    return any(name in assigned - read for read, assigned in attribute_accesses(module))


def _may_be_state(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return bool(value) and all(map(_may_be_state, value))
    return value is None or (isinstance(value, Tensor) and not isinstance(value, nn.Parameter))


def _is_blank(state: Any) -> bool:
    return not any(tensor.any() for tensor in tensors(state))
