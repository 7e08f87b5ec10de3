"""The arguments of a forward pass: what each is for, judged by its name, and how it is laid out."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from wfa2formal.networks.signature import InputAxes, Signature

Role = Literal["mask", "padding mask", "lengths", "state"]
# How tokens are fed. A column holds ids as floats, with a last axis of 1.
Feeding = Literal["ids", "one-hot", "column", "floats"]

QUANTISED = "it is dynamically quantised, so its scales depend on the whole input"

_ROLES: dict[Role, str] = {
    "padding mask": r"pad.*mask",
    "mask": r"mask",
    "lengths": r"(?<!max)(?<!max_)len(gth)?s?(_|$)|^ls?$|^sizes$",
    "state": r"^(\w+_|prev|init)?(h|c|s|hx|cx|hc|cell)s?(_?(\d|t|n|prev|in|init))?$"
    r"|hid|state|mem|carry",
}
_INVERSE: dict[Role, Role] = {"mask": "padding mask", "padding mask": "mask"}


def role_of(name: str) -> Role | None:
    name = re.sub(r"\.\d+$", "", name.lower())  # ONNX exporters number a name that is taken
    return next((role for role, pattern in _ROLES.items() if re.search(pattern, name)), None)


@dataclass(frozen=True, kw_only=True)
class ForwardPass:
    """One way to run a module or an ONNX graph on the network's own inputs."""

    signature: Signature
    arguments: Mapping[str, Role]  # those beside the input
    axes: InputAxes = "batch,time"
    feeding: Feeding = "ids"
    batch_size: int | None = None  # the only one at which the network runs, or answers rightly
    quantised: bool = False  # whether scales depend on the range of all values in a call
    guessed: bool = False  # whether no name vouches for the lengths or the mask
    padding: int = 0  # how many of the last steps the lengths and masks leave out
    # The results that become the state arguments. A module with only one gets them as a tuple.
    feedback: tuple[str, ...] = ()

    def __call__(self, inputs: np.ndarray) -> dict[str, np.ndarray]:
        """The real-valued results by their `output_key`, for batch-first inputs."""
        raise NotImplementedError

    def likely_outputs(self, widths: Mapping[str, int]) -> list[str]:
        """Of the results whose shapes fit, with that many values, those that may be the output."""
        return list(widths)

    def first_failure(self, error: Exception) -> str:
        """What to say of an error if no call at all has worked."""
        return str(error)

    def generic_weights(self) -> AbstractContextManager[None]:
        """Small arbitrary weights, if they can be set: they show wiring that saturation hides."""
        return nullcontext()

    @property
    def stepwise(self) -> bool:
        return "time" not in self.axes

    @cached_property
    def states(self) -> list[str]:
        return [name for name, role in self.arguments.items() if role == "state"]

    @property
    def settings(self) -> dict[str, Any]:
        """The card keys that ask for this way."""
        masks = [role for role in self.arguments.values() if role in _INVERSE]
        meaning = {"mask": "tokens" if masks[0] == "mask" else "padding"} if masks else {}
        fed_back = {"state_key": list(self.feedback)} if self.feedback else {}
        return {"input_axes": self.axes} | meaning | fed_back

    def variants(self, axes: tuple[InputAxes, ...]) -> Iterator[Self]:
        """With each of these axes and either meaning of a mask, as far as the card allows."""
        inverted = {name: _INVERSE.get(role, role) for name, role in self.arguments.items()}
        for choice in [self.signature.input_axes] if self.signature.input_axes else axes:
            for arguments in [self.arguments] + [inverted] * (inverted != self.arguments):
                variant = replace(self, axes=choice, arguments=arguments)
                if self.signature.mask in (None, variant.settings.get("mask", self.signature.mask)):
                    yield variant

    def main_input(self, inputs: np.ndarray) -> np.ndarray:
        if self.feeding == "one-hot":
            ids = inputs[..., None]
            inputs = np.zeros((*inputs.shape, len(self.signature.vocabulary)), np.float32)
            np.put_along_axis(inputs, ids, 1, axis=-1)
        elif self.feeding != "ids":
            inputs = (inputs[..., None] if self.feeding == "column" else inputs).astype(np.float32)
        return inputs[:, 0] if self.axes == "batch" else self._arranged(inputs)

    def lengths_and_masks(self, inputs: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        count, steps = inputs.shape[:2]
        for name, role in self.arguments.items():
            if role == "lengths":
                yield name, np.full(count, steps - self.padding)
            elif role != "state":
                mask = (np.arange(steps) < steps - self.padding) == (role == "mask")
                yield name, self._arranged(np.tile(mask, (count, 1)))

    def _arranged(self, values: np.ndarray) -> np.ndarray:
        if self.axes == "time":
            return values[0]
        return values.swapaxes(0, 1) if self.axes.endswith(",batch") else values
