"""Running a module's `forward`, on whole inputs or one step a call."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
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

INPUT = ""  # no argument has this name
_WORTH_THREADS = 10_000_000  # multiplications; below that, waiting for threads costs more


@dataclass(frozen=True, kw_only=True)
class ModulePass(ForwardPass):
    module: nn.Module
    device: torch.device
    dtype: torch.dtype
    input_name: str | None = None  # where the input is not the first argument
    takes_device: bool = False  # as an argument of that name
    initial: Callable[[int], Any] | None = None  # the first state of a batch of some size
    # Where the argument is a tuple, its items: INPUT, one of `arguments`, or None for an idle one.
    bundle: tuple[str | None, ...] = ()
    # Gives a context in which a state that the module keeps is fresh, for a batch of some size.
    restart: Callable[[int], AbstractContextManager[None]] | None = None

    def __call__(self, inputs: np.ndarray) -> dict[str, np.ndarray]:
        with self._running(inputs):
            return dict(arrays(self._forward(inputs)))

    def result(self, inputs: np.ndarray) -> Any:
        """What the last call of `forward` returns, as it is."""
        with self._running(inputs):
            return self._forward(inputs)

    def result_on(self, vectors: Tensor) -> Any:
        """The same for a tensor, whose way through the module the caller can follow."""
        places = np.arange(vectors.numel()).reshape(vectors.shape)
        with self._threads(len(places)), self._fresh(len(places)):
            return self._forward(places, vectors.to(self.device, self.dtype).reshape(-1))

    def likely_outputs(self, widths: Mapping[str, int]) -> list[str]:
        fed = tuple(f"{path}." for path in self.feedback)
        rest = {key: width for key, width in widths.items() if not f"{key}.".startswith(fed)}
        return Heads(self, self.module).outputs(rest or widths, fed, has_state=bool(self.states))

    def first_failure(self, error: Exception) -> str:
        forms = "ids, one-hot vectors or ids as floats" if self.signature.vocabulary else "vectors"
        advice = self._misfit() or (
            f"It must take {forms}, of any length, as a tensor or in a tuple with lengths or a "
            "mask. Wrap it in a module that does."
        )
        if self.states:
            advice += " If it needs a first state, give it a method `init_hidden(batch_size)`."
        return (
            f"No way was found to call {type(self.module).__name__}.forward. The likeliest failed "
            f"with {_summary(error.__cause__ or error)}. {advice}"
        )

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

    def _forward(self, inputs: np.ndarray, source: Tensor | None = None) -> Any:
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
            main: Any = self._tensor(self.main_input(span))
            main = main if source is None else source[main]
            if self.bundle:
                items = {INPUT: main, **extras}
                main, extras = tuple(None if it is None else items[it] for it in self.bundle), {}
            if self.takes_device:
                extras["device"] = self.device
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
    def _threads(self, rows: int) -> Iterator[None]:
        threads = torch.get_num_threads()
        if narrow := threads > 1 and rows * self._weights < _WORTH_THREADS:
            torch.set_num_threads(1)
        try:
            yield
        finally:
            if narrow:
                torch.set_num_threads(threads)

    def _fresh(self, rows: int) -> AbstractContextManager[None]:
        return self.restart(rows) if self.restart else nullcontext()

    @contextmanager
    def _running(self, inputs: np.ndarray) -> Iterator[None]:
        try:
            with self._threads(len(inputs)), torch.inference_mode(), self._fresh(len(inputs)):
                yield
        except Exception as error:
            advice = self._misfit() or (
                "It must accept a batch of any length from 1 up; if it treats an id as padding, "
                "name that token as `padding`."
            )
            raise NetworkError(
                f"{type(self.module).__name__}.forward failed on a batch of {len(inputs)} like "
                f"{self.signature.shown(inputs[0])}, with {_summary(error)}. {advice}"
            ) from error

    def _misfit(self) -> str:
        """How the size of the module's first layer differs from the card's, if it does."""
        tokens, parts = len(self.signature.vocabulary), list(self.module.modules())
        if sizes := [part.num_embeddings for part in parts if isinstance(part, nn.Embedding)]:
            return (
                f"The vocabulary has {tokens} tokens, but the embedding only {max(sizes)} rows: "
                "use the vocabulary of these weights."
            ) * (max(sizes) < tokens)
        widths = input_widths(self.module)
        if not widths or {*widths} & ({tokens, 1} if tokens else {self.signature.features}):
            return ""
        given = f"the vocabulary has {tokens} tokens" if tokens else "`features` differs"
        return (
            f"Its first layer reads {widths[0]} values a step, but {given}. Give the vocabulary of "
            "these weights or, for real vectors, their width as `features`."
        )


def input_widths(module: nn.Module) -> list[int]:
    """How many values each layer reads at a step."""
    names = "input_size", "in_features", "in_channels"
    layers = (part for part in module.modules() if part is not module)
    widths = (getattr(part, name, None) for part in layers for name in names)
    return [width for width in widths if isinstance(width, int)]


def _summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip()[:300]}"
