"""A PyTorch module as a source of outputs and, where possible, of states."""

import copy
import hashlib
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.utils.hooks import RemovableHandle

from wfa2formal.errors import NetworkError, UsageError
from wfa2formal.networks.backend import Backend, Capability
from wfa2formal.networks.backends.arguments import QUANTISED
from wfa2formal.networks.backends.conventions import Convention, trial_inputs
from wfa2formal.networks.determinism import require_deterministic
from wfa2formal.networks.pytorch.deferring import with_deferred_head
from wfa2formal.networks.pytorch.discovery import module_convention
from wfa2formal.networks.pytorch.gradients import differentiate
from wfa2formal.networks.pytorch.heads import activation
from wfa2formal.networks.pytorch.operations import Recorder
from wfa2formal.networks.pytorch.quantisation import packed_weights
from wfa2formal.networks.pytorch.results import as_array
from wfa2formal.networks.pytorch.resuming import Resumable, Unsteppable
from wfa2formal.networks.pytorch.summaries import head_input
from wfa2formal.networks.pytorch.tracing import trace
from wfa2formal.networks.signature import Signature

# A lazy layer removes its hooks through handles, which must lead to the copy's.
_COPIED = (Tensor, dict, list, tuple, set, RemovableHandle)


def module_backend(module: nn.Module, signature: Signature, device: str | None) -> Backend:
    if not isinstance(module, nn.Module):
        raise NetworkError(
            f"Expected a torch.nn.Module, not a {type(module).__name__}. For other networks see "
            "`Network.from_function`, `from_stepper` and `from_onnx`."
        )
    if lazy := [name for name, tensor in module.named_parameters() if is_lazy(tensor)]:
        raise NetworkError(
            f"{type(module).__name__}.{lazy[0]} belongs to a lazy layer and has no values yet, so "
            "a call would make random ones. Load the trained weights first."
        )
    module, place = _placed(_snapshot(module), device)
    convention = module_convention(module, signature, place)
    _refuse_unnamed_rows(convention, signature)
    with Recorder() as recorder:
        raw = convention.last(signature.framed(signature.probe(2, 3)))
    embeddings = _embeddings(module, len(signature.vocabulary))
    backend = Backend(
        call=convention.last,
        fingerprint=_fingerprint(module, convention),
        every_step="t" in convention.axes,
        activation=activation(recorder.operations, raw[-1]),
        embeddings=embeddings,
        input_width=len(signature.vocabulary) if embeddings is None else embeddings.shape[1],
        max_batch=1 if convention.batch == "one" else None,
    )
    if summary := head_input(module, convention):
        backend = backend.offering(Capability.SUMMARY, summary)
    if convention.run.quantised:
        return backend.without(Capability.RESUME, QUANTISED).without(Capability.BOUNDS, QUANTISED)
    if not signature.vocabulary:
        backend = backend.offering(Capability.GRADIENTS, partial(differentiate, convention))
        backend = backend.offering(Capability.BOUNDS, partial(trace, module, convention))
    if size := convention.run.batch_size:
        return backend.without(Capability.RESUME, f"it takes only batches of {size}")
    try:
        recurrence = with_deferred_head(Resumable(module, convention), len(signature.vocabulary))
        return backend.offering(Capability.RESUME, recurrence)
    except Unsteppable as error:
        obstacle = str(error)
    except Exception as error:  # any module may defeat the hooks, and plain calls still work
        obstacle = f"its state could not be followed ({error.__cause__ or error})"
    return backend.without(Capability.RESUME, obstacle)


def _snapshot(module: nn.Module) -> nn.Module:
    """A private copy in eval mode, so that hooks, mode and device never touch the caller's."""
    while isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    module = getattr(module, "_orig_mod", module)  # inside `torch.compile`
    copies: dict[int, Any] = {}
    for part in () if isinstance(module, torch.jit.ScriptModule) else module.modules():
        for value in vars(part).values():
            # Neither tensors left over from training nor things like open files can be copied.
            for item in value if isinstance(value, tuple | list) else [value]:
                if isinstance(item, Tensor) and not item.is_leaf:
                    copies[id(item)] = item.detach().clone()
            if not (callable(value) or isinstance(value, _COPIED)):
                copies[id(value)] = value
    try:
        module = copy.deepcopy(module, copies)
    except Exception as error:
        raise NetworkError(
            f"The module cannot be copied ({error}). Remove the attribute that prevents it."
        ) from error
    module.eval()
    return module


def _placed(module: nn.Module, device: str | None) -> tuple[nn.Module, torch.device]:
    if device is None:
        return module, next(module.parameters(), torch.empty(0)).device
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(
            f"The device {device!r} cannot be used: {str(error).splitlines()[0][:200]}. "
            "Try cpu, or cuda with a PyTorch build for it."
        ) from error
    return module.to(device), torch.device(device)


def _fingerprint(module: nn.Module, convention: Convention) -> bytes:
    content = hashlib.sha256()
    weights = [value for _, value in sorted(module.state_dict().items())]
    # Saved automata hold a digest without the packed weights of a module that passes in batches.
    if (packed := packed_weights(module)) and not _passes_in_batches(convention):
        weights += packed
    for tensor in weights:
        if isinstance(tensor, Tensor):
            values = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
            content.update(
                values.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data
            )
    return content.digest()


def _passes_in_batches(convention: Convention) -> bool:
    batched = replace(convention, run=replace(convention.run, batch_size=None), batch="any")
    try:
        require_deterministic(batched.last, trial_inputs(convention.run.signature))
    except NetworkError:
        return False
    return True


def _embeddings(module: nn.Module, tokens: int) -> np.ndarray | None:
    tables = [part.weight for part in module.modules() if isinstance(part, nn.Embedding)]
    large = [table for table in tables if 0 < tokens <= len(table)]
    return as_array(min(large, key=len)).astype(np.float32) if large else None


def _refuse_unnamed_rows(convention: Convention, signature: Signature) -> None:
    """A vocabulary that lacks its first tokens shifts every id, and nothing else would show it."""
    if not (tokens := len(signature.vocabulary)):
        return
    last = int(signature.input_ids[-1])
    with Recorder() as recorder:
        convention.last(signature.framed(np.full((2, 3), last)))
    ids = {last, *signature.opening.tolist(), *signature.closing.tolist()}
    sizes = [
        len(it.arguments[1])
        for it in recorder.operations
        if it.name == "embedding"
        and last in it.arguments[0]
        and ids >= {*it.arguments[0].unique().tolist()}
    ]
    if sizes and (spare := min(sizes) - tokens) != signature.unused_rows and spare >= 0:
        raise NetworkError(
            f"The vocabulary has {tokens} tokens, but the embedding {min(sizes)} rows. If tokens "
            "such as padding are missing from its top, every id is shifted: add them. If the "
            f"spare rows are the last ones, set `unused_rows` to {spare}."
        )
