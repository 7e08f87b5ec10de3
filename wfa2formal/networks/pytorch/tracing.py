"""Recording all that a `forward` does with its input, as a graph.

Beside the memory of each tensor that depends on the input lie the ids of its numbers, so views and
writes in place need no rules. An operation that could steer the control flow ends the attempt.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Sequence
from functools import partial
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from wfa2formal.deadline import Deadline
from wfa2formal.networks.backends.conventions import Convention
from wfa2formal.networks.bounds.graph import Graph, Unbounded
from wfa2formal.networks.pytorch.gradients import last_outputs
from wfa2formal.networks.pytorch.operations import leaves, rebuilt
from wfa2formal.networks.pytorch.translation import Translator, Unsupported, by_rows

# These never look at the numbers of their first argument.
_BLIND = """shape size dim ndim ndimension numel len device dtype is_cuda is_nested layout stride
    requires_grad is_floating_point is_contiguous new_zeros new_ones new_full new_empty zeros_like
    ones_like full_like empty_like"""
# These only move the numbers of their first argument about, or give a view of them.
_MOVES = """getitem view view_as reshape reshape_as transpose swapaxes permute movedim t T mT
    squeeze unsqueeze flatten unflatten contiguous clone expand expand_as repeat chunk split unbind
    iter narrow select index_select gather flip cat concat concatenate stack hstack
    pack_padded_sequence pad_packed_sequence"""
# These give their argument itself, or else a copy in another type.
_CASTS = "to float double type type_as cpu detach data"
_LIKE_ANOTHER = ("to", "type_as", "expand_as", "view_as", "reshape_as")  # in type or shape alone
_DROPOUTS = "dropout dropout1d dropout2d alpha_dropout"
_LINKS = ("softmax", "log_softmax", "log_sigmoid")
_AUGMENTED = ("iadd", "isub", "imul", "itruediv")
_RANDOM = ("rand", "normal", "bernoulli", "uniform", "multinomial")
_CONCURRENCY = {"threading", "queue", "concurrent", "multiprocessing", "asyncio"}
_EXACT_ENOUGH = (torch.float32, torch.float64)


def trace(
    module: nn.Module, convention: Convention, lengths: Sequence[int], deadline: Deadline
) -> tuple[Graph, list[np.ndarray]]:
    """One graph for inputs of these lengths, and the ids of the raw output for each."""
    if torch.get_float32_matmul_precision() != "highest":
        raise Unbounded("`torch.set_float32_matmul_precision` allows coarser rounding")
    for name, part in module.named_modules():
        if isinstance(part, torch.jit.ScriptModule):
            raise Unbounded(f"{_named(name, part)} is TorchScript, whose operations are hidden")
    tracer, outputs = _Tracer(module), []
    for length in lengths:
        deadline.check()
        try:
            _require_one_thread(convention, length)
            outputs.append(tracer.outputs(convention, length))
        except Unbounded:
            raise
        except Exception as error:  # any module may defeat the tracer, and attacks still work
            raise Unbounded(f"its operations could not be followed ({error})") from error
    if tracer.failure:  # `forward` may have caught it
        raise Unbounded(tracer.failure)
    return tracer.graph, outputs


def _require_one_thread(convention: Convention, length: int) -> None:
    """A mode sees only its own thread, and what others return would be taken for a constant."""
    values, packages = torch.from_numpy(convention.run.signature.probe(1, length)), set()

    def note(frame: FrameType, event: str, argument: Any) -> None:
        packages.add(frame.f_globals.get("__name__", "").partition(".")[0])

    earlier = sys.gettrace()
    sys.settrace(note)
    try:
        with torch.inference_mode():
            last_outputs(convention, values)
    finally:
        sys.settrace(earlier)
    if packages & _CONCURRENCY:
        raise Unbounded("its `forward` uses other threads, whose operations are hidden")


class _Tracer(TorchFunctionMode):
    def __init__(self, module: nn.Module) -> None:
        self.graph, self.failure = Graph(), ""
        self._names = {id(part): _named(name, part) for name, part in module.named_modules()}
        self._rules = Translator(self.graph, self).rules
        self._shadows: dict[int, tuple[Tensor, Tensor]] = {}  # a tensor keeps its address taken
        self._parameters: dict[Tensor, np.ndarray] = {}

    def outputs(self, convention: Convention, length: int) -> np.ndarray:
        self._shadows.clear()
        values = torch.from_numpy(convention.run.signature.probe(1, length))
        with torch.inference_mode():
            frames = [self.graph.frame(step, values.shape[2]) for step in range(length)]
            self._assign(values, np.stack(frames))
            with self, _HiddenOperations(self):
                raw = last_outputs(convention, values)
            if not self.varies(raw):
                raise Unbounded("its output is not computed from its input by tensor operations")
            return self.ids(raw)[0]

    def varies(self, value: Any) -> bool:
        return isinstance(value, Tensor) and _address(value) in self._shadows

    def ids(self, value: Any) -> np.ndarray:
        if self.varies(value):
            if (ids := self._shadow(value).numpy().copy()).min(initial=0) < 0:
                raise Unbounded("it shares memory between tensors in a way that cannot be followed")
            return ids
        return by_rows(partial(self.graph.affine, []), self.fixed(value)).reshape(value.shape)

    def fixed(self, value: Any) -> np.ndarray:
        if self.varies(value):
            raise Unsupported
        if not isinstance(value, Tensor):
            return np.asarray(value, float)
        if value not in self._parameters:
            values = self.graph.matrix(value.detach().double().numpy().copy())
            if not isinstance(value, nn.Parameter):
                return values
            self._parameters[value] = values
        return self._parameters[value]

    def _shadow(self, tensor: Tensor) -> Tensor:
        if _address(tensor) not in self._shadows:
            count = tensor.untyped_storage().nbytes() // tensor.element_size()
            self._shadows[_address(tensor)] = tensor, torch.full((count,), -1)
        shadow = self._shadows[_address(tensor)][1]
        return shadow.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    def _assign(self, tensor: Tensor, ids: np.ndarray) -> None:
        if tensor.dtype not in _EXACT_ENOUGH or not tensor.is_cpu:
            raise Unbounded(
                f"it computes in {tensor.dtype} on {tensor.device}, and the rounding is known only "
                "for float32 and float64 on the CPU"
            )
        if tensor.numel():
            self._shadow(tensor).copy_(torch.from_numpy(np.array(ids)).reshape(tensor.shape))

    def _begin_writing(self, target: Tensor) -> None:
        """All the memory of a constant tensor gets ids, before a part of it comes to vary."""
        if not self.varies(target):
            if not (memory := target.untyped_storage()).resizable():  # as numpy's is not
                raise Unbounded(f"{self.layer()} writes to a tensor that a numpy array shares")
            whole = target.as_strided((memory.nbytes() // target.element_size(),), (1,), 0)
            ids = self.ids(whole.nan_to_num(0, 0, 0))
            if not (finite := whole.isfinite().numpy()).all():
                reason = f"{self.layer()} computes with a constant that is not finite"
                ids = np.where(finite, ids, self.graph.opaque(reason, np.empty(1)))
            self._assign(whole, ids)

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        try:
            with torch._C._DisableTorchDispatch():
                return self._follow(func, args, kwargs or {})
        except Exception as error:
            self.failure = str(error)
            raise

    def _follow(self, func: Any, args: Sequence[Any], kwargs: Any) -> Any:
        written = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        name = written.strip("_")
        if name.startswith(_RANDOM):
            raise Unbounded(self._reason(name))
        read = args[1:] if name in _BLIND.split() else args
        if not any(map(self.varies, leaves([read, [*kwargs.values()]]))):
            return func(*args, **kwargs)
        if "out" in kwargs or not args:
            raise Unbounded(self._reason(name))
        if name in _LIKE_ANOTHER and not self.varies(args[0]):
            return func(*args, **kwargs)
        if name in ("setitem", "copy"):
            return self._write(func, args, kwargs)
        in_place = name in _AUGMENTED or (written.endswith("_") and not written.endswith("__"))
        if name in (*_AUGMENTED, "radd", "rmul"):
            name = name[1:]
        if in_place:
            self._begin_writing(args[0])
        result = func(*args, **kwargs)
        results = list(leaves(result))
        idle = name in _DROPOUTS.split() and not kwargs.get("training", True)
        if (idle or name in _MOVES.split() or name in _CASTS.split()) and all(
            self.varies(it) and it.dtype == next(leaves(args)).dtype for it in results
        ):
            return result  # views
        if name in _MOVES.split():
            self._move(func, args, kwargs, results)
            return result
        if not all(isinstance(it, Tensor) and it.is_floating_point() for it in results):
            raise Unbounded(self._reason(name))
        for tensor, ids in zip(results, self._computed(name, args, kwargs, results), strict=True):
            self._assign(tensor, ids)
        return result

    def _write(self, func: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Any:
        target, *place, source = args
        if not isinstance(source, Tensor):
            source = torch.tensor(source, dtype=target.dtype)
        if source.dtype != target.dtype or kwargs:
            raise Unbounded(self._reason(func.__name__.strip("_")))
        self._begin_writing(target)
        func(self._shadow(target), *place, torch.from_numpy(self.ids(source)))
        return func(*args)

    def _move(self, func: Any, args: Sequence[Any], kwargs: Any, results: list[Any]) -> None:
        """The same operation on the ids, as float64, which holds them exactly."""
        pads = func.__name__ == "_pad_packed_sequence" and results[0].numel() > args[0].numel()
        if pads or len({it.dtype for it in leaves([args[0], results[0]])}) > 1:
            raise Unbounded(self._reason(func.__name__))
        moved = (torch.from_numpy(self.ids(it)).double() for it in leaves(args[0]))
        shadows = leaves(func(rebuilt(args[0], moved), *args[1:], **kwargs))
        for tensor, ids in zip(results, shadows, strict=True):
            if tensor.is_floating_point() and tensor.shape == ids.shape:
                self._assign(tensor, ids.long().numpy())
            elif not func.__name__.startswith("_pa"):  # packing also gives the lengths
                raise Unbounded(self._reason(func.__name__))

    def _computed(
        self, name: str, args: Sequence[Any], kwargs: Any, results: list[Tensor]
    ) -> Sequence[np.ndarray]:
        try:
            if name in _CASTS.split() and self.varies(args[0]):
                return [self._rules["mul"](args[0], 1)]  # which allows for a rounding
            if name in _LINKS:
                return [self._link(name, args[0], kwargs.get("dim", [*args[1:], -1][0]))]
            if name in self._rules:
                ids = self._rules[name](*args, **kwargs)
                return ids if isinstance(ids, tuple) else [ids]
        except (Unsupported, TypeError):  # the latter for an argument that its rule does not take
            pass
        return [self.graph.opaque(self._reason(name), np.empty(it.numel())) for it in results]

    def _link(self, name: str, logits: Tensor, axis: int | None) -> np.ndarray:
        if axis is None:
            axis = 0 if logits.dim() in (0, 1, 3) else 1  # as PyTorch chooses
        link = partial(self.graph.opaque, self._reason(name), link=name)
        return np.moveaxis(by_rows(link, np.moveaxis(self.ids(logits), axis, -1)), -1, axis)

    def _reason(self, operation: str) -> str:
        return f"{self.layer()} uses `{operation}` in a way that the bounds do not cover"

    def layer(self) -> str:
        """The innermost one that is running."""
        frame = inspect.currentframe()
        while frame is not None and id(frame.f_locals.get("self")) not in self._names:
            frame = frame.f_back
        return "it" if frame is None else self._names[id(frame.f_locals["self"])]


class _HiddenOperations(TorchDispatchMode):
    """Compiled code passes the tracer by, and what it returns would be taken for a constant."""

    def __init__(self, tracer: _Tracer) -> None:
        super().__init__()
        self._tracer = tracer

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would take seconds to import

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        tracer, kwargs = self._tracer, kwargs or {}
        with torch._C.DisableTorchFunction():
            reads = any(map(tracer.varies, leaves([args, [*kwargs.values()]])))
            if reads and func.overloadpacket.__name__ not in ("detach", "alias"):
                tracer.failure = (
                    f"{tracer.layer()} calls TorchScript or other compiled code, whose operations "
                    "are hidden"
                )
            return func(*args, **kwargs)


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr() if tensor.layout == torch.strided else 0


def _named(name: str, part: nn.Module) -> str:
    return (
        f"the layer `{name}` ({type(part).__name__})" if name else f"{type(part).__name__}.forward"
    )
