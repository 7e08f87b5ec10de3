"""Running a module's `forward`, on whole inputs or one step a call."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wfa2formal.errors import NetworkError
from wfa2formal.networks.backends.arguments import ForwardPass
from wfa2formal.networks.pytorch.heads import Heads
from wfa2formal.networks.pytorch.results import arrays, parts

_WORTH_THREADS = 10_000_000  # multiplications; below that, waiting for threads costs more


@dataclass(frozen=True, kw_only=True)
class ModulePass(ForwardPass):
    module: nn.Module
    device: torch.device
    dtype: torch.dtype
    input_name: str | None = None  # where the input is not the first argument
    initial: Callable[[int], Any] | None = None  # the first state of a batch of some size
    # The results that become the state arguments; all of them as a tuple, if there is only one.
    feedback: tuple[str, ...] = ()

    @cached_property
    def states(self) -> list[str]:
        return [name for name, role in self.arguments.items() if role == "state"]

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | ({"state_key": list(self.feedback)} if self.feedback else {})

    def __call__(self, inputs: np.ndarray) -> dict[str, np.ndarray]:
        with self._running(inputs):
            return dict(arrays(self._forward(inputs)))

    def result(self, inputs: np.ndarray) -> Any:
        """What the last call of `forward` returns, as it is."""
        with self._running(inputs):
            return self._forward(inputs)

    def likely_outputs(self, widths: Mapping[str, int]) -> list[str]:
        fed = tuple(f"{path}." for path in self.feedback)
        rest = {key: width for key, width in widths.items() if not f"{key}.".startswith(fed)}
        return Heads(self, self.module).outputs(rest or widths, fed, has_state=bool(self.states))

    @contextmanager
    def generic_weights(self) -> Iterator[None]:
        weights = [it.data for it in self.module.parameters() if it.is_floating_point()]
        trained, generator = [it.clone() for it in weights], torch.Generator().manual_seed(0)
        try:
            for tensor in weights:
                # Vectors stay positive, as they may be scales.
                values = torch.rand(tensor.shape, generator=generator) - (tensor.dim() > 1) / 2
                tensor.copy_(2 * values / max(tensor.shape[-1:], default=1) ** 0.5)
            yield
        finally:
            for tensor, values in zip(weights, trained, strict=True):
                tensor.copy_(values)

    def _forward(self, inputs: np.ndarray) -> Any:
        state = self._named(self.initial(len(inputs))) if self.initial else {}
        result = None
        for span in np.split(inputs, inputs.shape[1], axis=1) if self.stepwise else [inputs]:
            if result is not None and self.feedback:
                found = dict(parts(result))
                values = tuple(found[path] for path in self.feedback)
                state = self._named(values if len(values) > 1 else values[0])
            extras = dict.fromkeys(self.states) | state
            for name, array in self.lengths_and_masks(span):
                on_cpu = self.arguments[name] == "lengths"  # as packing wants them
                extras[name] = torch.from_numpy(array) if on_cpu else self._tensor(array)
            main = self._tensor(self.main_input(span))
            if self.input_name is None:
                result = self.module(main, **extras)
            else:
                result = self.module(**{self.input_name: main}, **extras)
        return result

    def _named(self, state: Any) -> dict[str, Any]:
        return dict(zip(self.states, state if len(self.states) > 1 else [state], strict=True))

    def _tensor(self, values: np.ndarray) -> Tensor:
        dtype = self.dtype if values.dtype.kind == "f" else None
        return torch.from_numpy(values.copy()).to(self.device, dtype)

    @cached_property
    def _weights(self) -> int:
        """About the multiplications that one step of one input takes."""
        layers = (part for part in self.module.modules() if not isinstance(part, nn.Embedding))
        return sum(tensor.numel() for it in layers for tensor in it.parameters(recurse=False))

    @contextmanager
    def _running(self, inputs: np.ndarray) -> Iterator[None]:
        threads = torch.get_num_threads()
        if narrow := threads > 1 and len(inputs) * self._weights < _WORTH_THREADS:
            torch.set_num_threads(1)
        try:
            with torch.inference_mode():
                yield
        except Exception as error:
            raise NetworkError(
                f"{type(self.module).__name__}.forward failed on a batch of {len(inputs)} like "
                f"{self.signature.shown(inputs[0])}, with {type(error).__name__}: "
                f"{str(error).strip()[:300]}.{self._advice()}"
            ) from error
        finally:
            if narrow:
                torch.set_num_threads(threads)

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
        ) + " If it needs a first state, give it a method `init_hidden(batch_size)`." * (
            bool(self.states)
        )
