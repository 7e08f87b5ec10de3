"""Finding the tokens or vectors that a mask may single out, which arbitrary inputs would miss."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wfa2formal.networks.pytorch.operations import Operation
from wfa2formal.networks.pytorch.results import as_array
from wfa2formal.networks.signature import Signature

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge", "isin")
_LOOKUPS = ("embedding", "embedding_bag", "getitem", "index_select", "gather", "take")
_MOST_COMPARED = 4  # of the values in one tensor


def masked_probes(
    operations: list[Operation], signature: Signature, inputs: np.ndarray
) -> Iterator[np.ndarray]:
    """Copies of the inputs, each with one such token or vector: once early, or up to the end."""
    compared = np.array([*_compared(operations)])
    compared = compared[np.isfinite(compared)]
    # Of three neighbours, at least one lies on each side of an inequality.
    values = np.unique([0, *compared - 1, *compared, *compared + 1])
    if signature.vocabulary:
        ids = signature.input_ids
        values = np.intersect1d([*values, *_extreme_rows(operations, ids)], ids)
    # A mask may be on whole vectors, or on single features.
    parts: tuple[Any, ...] = (...,) if signature.vocabulary else np.s_[:, ::2]
    for value, steps, features in product(values, np.s_[1:2, ::-3], parts):
        probe = inputs.copy()
        probe[:, steps, features] = value
        yield probe


def _compared(operations: list[Operation]) -> Iterator[float]:
    """The numbers with which tensors are compared, also as in `(ids - padding).bool()`."""
    for operation in operations:
        name = operation.name.strip("_")
        for value in operation.inputs[1:]:
            if isinstance(value, int | float) and name in (*COMPARISONS, "sub"):
                yield value
            elif isinstance(value, Tensor) and name in COMPARISONS:
                yield from np.unique(as_array(value))[-_MOST_COMPARED:]


def _extreme_rows(operations: list[Operation], ids: np.ndarray) -> Iterator[int]:
    """The tokens with the smallest and largest row in each table, such as an embedding of zeros."""
    lookups = (it for it in operations if it.name.strip("_") in _LOOKUPS)
    tables = {id(it): it for lookup in lookups for it in lookup.inputs if _has_rows(it, ids)}
    for table in tables.values():
        sizes = as_array(torch.linalg.vector_norm(table.reshape(len(table), -1).float(), dim=1))
        yield from ids[[sizes[ids].argmin(), sizes[ids].argmax()]]


def _has_rows(value: Any, ids: np.ndarray) -> bool:
    return isinstance(value, Tensor) and value.dim() in (1, 2) and len(value) > ids.max()
