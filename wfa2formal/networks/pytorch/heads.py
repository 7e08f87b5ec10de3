"""Telling a module's output from its other results, by how each is computed."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property

import numpy as np
from torch import Tensor, nn

from wfa2formal.errors import NetworkError
from wfa2formal.networks.backends.arguments import ForwardPass
from wfa2formal.networks.backends.conventions import OUTPUT_NAMES, Ambiguous
from wfa2formal.networks.pytorch.operations import Operation, Recorder
from wfa2formal.networks.pytorch.results import as_array

_ACTIVATIONS = ("sigmoid", "log_sigmoid", "softmax", "log_softmax", "linear")
_CRITIC = re.compile(r"critic|value|baseline|(\b|_)vf?(\b|_)", re.IGNORECASE)


def activation(operations: list[Operation], values: np.ndarray) -> str | None:
    """The operation that computed these values, if it is one with which a head ends."""
    for operation in reversed(operations):
        if operation.name in _ACTIVATIONS and np.isin(values, as_array(operation.results[0])).all():
            return operation.name
    return None


@contextmanager
def negated(weights: Tensor) -> Iterator[None]:
    """A change that shows what depends on some weights, and that is undone exactly."""
    weights.data.neg_()
    try:
        yield
    finally:
        weights.data.neg_()


class Heads:
    """The results of a pass. A head ends in a linear layer or its activation; a state does not."""

    def __init__(self, run: ForwardPass, module: nn.Module) -> None:
        self._run, self._module = run, module
        # After several steps of feedback, every result would depend on every weight.
        probe = run.signature.probe(1, 1 if run.stepwise else 6)
        self._inputs = probe if run.stepwise else run.signature.framed(probe)
        with suppress(NetworkError):  # some modules need a batch of several, and some of one
            run(several := self._inputs.repeat(run.batch_size or 5, axis=0))
            self._inputs = several
        with Recorder() as self._recorder:
            self.results = {key: values.copy() for key, values in run(self._inputs).items()}

    def is_head(self, key: str) -> bool:
        named = key.rpartition(".")[2] in OUTPUT_NAMES
        return named or activation(self._recorder.operations, self.results[key]) is not None

    def precedes(self, key: str, other: str) -> bool:
        """Whether `other` depends on all the weights that `key` does, and on more."""
        return self._weights[key] < self._weights[other]

    def outputs(
        self, widths: Mapping[str, int], fed: tuple[str, ...], *, has_state: bool
    ) -> list[str]:
        """Those of the fitting results that are no stage on the way to another, and no critic."""
        widths = {key: width for key, width in widths.items() if key in self.results}
        keys = [key for key in widths if not self._is_stage(key, widths)]
        wide = [key for key in keys if widths[key] > 1]
        keys = [key for key in keys if key in wide or not self._is_critic(key, wide, has_state)]
        others = [key for key in self.results if not f"{key}.".startswith(fed)]
        if len(keys) == 1 and (doubt := self._doubt(keys[0], others, bool(wide), has_state)):
            raise Ambiguous(
                f"Only the result {keys[0]!r} fits the labels, but {doubt}. Give the labels of the "
                "network's output, and return its scores; or name the result as `output_key`."
            )
        return keys

    def _doubt(self, key: str, others: list[str], wide: bool, has_state: bool) -> str:
        """Why a result may fit by chance: a state may, and one value fits any two labels."""
        if wide and self.is_head(key):
            return ""
        for other in filter(self.is_head, (other for other in others if other != key)):
            beside = not wide and not self._weights[other] <= self._weights[key]
            if beside or self.precedes(key, other):
                return f"there is another head, {other!r}, of shape {self.results[other].shape}"
        rest = [other for other in self.results if other != key]
        if not wide and has_state and self._is_named_critic(key, rest):
            return "it seems to be a critic's value"
        return ""

    def _is_stage(self, key: str, widths: Mapping[str, int]) -> bool:
        """A state, features or attention weights, which have the output's shape by chance."""
        if not any(self.precedes(key, other) for other in widths if other != key):
            return False
        over_time = widths[key] == 1 and self.results[key].size > len(self._inputs)
        return over_time or not self.is_head(key)

    def _is_critic(self, key: str, wide: list[str], has_state: bool) -> bool:
        """A single value beside the head of a policy that has two actions."""
        if not wide or any(self.precedes(other, key) for other in wide):
            return False
        return has_state or self._is_named_critic(key, wide)

    def _is_named_critic(self, key: str, others: list[str]) -> bool:
        own = self._weights[key].difference(*(self._weights[other] for other in others))
        return any(map(_CRITIC.search, [key, *own]))

    @cached_property
    def _weights(self) -> dict[str, set[str]]:
        """For each result, the parameters on which it depends."""
        found: dict[str, set[str]] = {key: set() for key in self.results}
        for name, parameter in self._module.named_parameters():
            with negated(parameter), suppress(NetworkError):  # a scale may have to be positive
                for key, values in self._run(self._inputs).items():
                    if not np.array_equal(values, self.results[key]):
                        found[key].add(name)
        return found
