"""What `forward` returns, as parts with paths such as "0", "logits" or "2.1"."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributions
from torch.nn.functional import logsigmoid
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence


def parts(result: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """All that a result holds, at any depth. A result that is no container is part "0"."""
    entries: Any
    if isinstance(result, Mapping):
        entries = result.items()
    elif is_dataclass(result):
        entries = ((field.name, getattr(result, field.name)) for field in fields(result))
    elif isinstance(result, tuple | list) and not isinstance(result, PackedSequence):
        entries = zip(getattr(result, "_fields", range(len(result))), result, strict=True)
    else:
        entries = [] if path else [(0, result)]
    for key, value in entries:
        yield f"{path}{key}", value
        yield from parts(value, f"{path}{key}.")


def arrays(result: Any) -> Iterator[tuple[str, np.ndarray]]:
    return ((path, as_array(tensor)) for path, tensor in real_parts(result))


def real_parts(result: Any) -> Iterator[tuple[str, Tensor]]:
    """The real-valued parts. A distribution over labels gives its log-probabilities."""
    for path, value in parts(result):
        if isinstance(value, PackedSequence):
            value, _ = pad_packed_sequence(value)
        elif isinstance(value, distributions.Categorical | distributions.OneHotCategorical):
            path, value = f"{path}.logits", value.logits
        elif isinstance(value, distributions.Bernoulli):
            both = torch.stack([-value.logits, value.logits], -1)
            path, value = f"{path}.logits", logsigmoid(both)
        if isinstance(value, Tensor) and value.is_floating_point():
            yield path, value


def tensors(value: Any) -> list[Tensor]:
    return [part for _, part in parts(value) if isinstance(part, Tensor)]


def as_array(tensor: Tensor) -> np.ndarray:
    return (tensor if tensor.dtype == torch.float64 else tensor.float()).numpy(force=True)
