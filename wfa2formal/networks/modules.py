"""A PyTorch module, called as its author wrote it."""

import copy
import hashlib
import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wfa2formal.errors import NetworkError
from wfa2formal.networks.hooks import Hooked, Unsteppable
from wfa2formal.networks.layouts import Key, Order, Results, arranged, find_layout
from wfa2formal.networks.signature import Signature
from wfa2formal.networks.source import Source


def module_source(
    module: nn.Module, signature: Signature, *, device: str | None, output_key: Key | None
) -> Source:
    module = copy.deepcopy(module).eval()
    caller = Caller(module)
    layout = find_layout(caller, signature, output_key)
    recurrence, obstacle = None, ""
    try:
        recurrence = Hooked(module, caller, layout, signature)
    except Unsteppable as error:
        obstacle = str(error)
    tables = [part for part in module.modules() if isinstance(part, nn.Embedding)]
    content = hashlib.sha256()
    for tensor in module.state_dict().values():
        content.update(tensor.numpy().tobytes())
    return Source(
        call=lambda inputs: layout.last(caller, inputs),
        fingerprint=content.digest(),
        recurrence=recurrence,
        obstacle=obstacle,
        every_step="t" in layout.axes,
        embeddings=tables[0].weight.detach().numpy() if tables else None,
        max_batch=None if layout.batched else 1,
    )


class Caller:
    def __init__(self, module: nn.Module) -> None:
        self._module = module
        names = list(inspect.signature(module.forward).parameters)[1:]
        self._lengths = [name for name in names if re.search("len", name)]

    def __call__(self, inputs: np.ndarray, order: Order) -> Results:
        extras = {name: torch.full((len(inputs),), inputs.shape[1]) for name in self._lengths}
        try:
            with torch.inference_mode():
                result = self._module(torch.from_numpy(arranged(inputs, order).copy()), **extras)
        except Exception as error:
            raise NetworkError(f"The module failed: {error}") from error
        return {key: value.numpy() for key, value in _entries(result) if isinstance(value, Tensor)}


def _entries(result: Any) -> Iterator[tuple[Key, Any]]:
    if isinstance(result, Mapping):
        return iter(result.items())
    return enumerate(result if isinstance(result, tuple | list) else [result])
