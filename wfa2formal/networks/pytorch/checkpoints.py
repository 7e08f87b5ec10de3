"""The state dict in a weights file, read without ever running code from the file."""

import pickle
import warnings
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.torch_version import TorchVersion

from wfa2formal.errors import NetworkError
from wfa2formal.files import reading
from wfa2formal.networks.pytorch.pickles import in_protocol_2
from wfa2formal.networks.pytorch.results import parts

Weights = dict[str, Any]  # tensors, and what `get_extra_state` and quantised layers add

_USUAL_ENTRIES = ("state_dict", "model_state_dict", "model")
_DEEPEST = 4  # checkpoints nest less, and a dict may hold itself
_SAVE = "torch.save(model.state_dict(), 'weights.pt')"


class _Unread:
    """Takes the place of data that no module needs, and whose real class is not safe to call."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


_NUMPY = ("numpy.core", "numpy._core")  # before version 2, and since
_UNREAD_NAMES = (
    "numpy.ndarray",
    *(
        f"{home}.{it}"
        for home in _NUMPY
        for it in ("multiarray._reconstruct", "numeric._frombuffer")
    ),
    *(f"{home}.{it}Path" for home in ("pathlib", "pathlib._local") for it in ("Posix", "Windows")),
    *(f"datetime.{name}" for name in ("date", "datetime", "timedelta", "timezone")),
)
# Plain data that training scripts put in checkpoints beside the weights.
_HARMLESS: list[Any] = [
    Namespace,
    TorchVersion,
    np.dtype,
    *{type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"},
    *((np.float64(0).__reduce__()[0], f"{home}.multiarray.scalar") for home in _NUMPY),
    *((_Unread, name) for name in _UNREAD_NAMES),
]


def read_weights(path: Path) -> Weights:
    """The state dict in a safetensors file, a PyTorch file or a checkpoint."""
    found = dict(_state_dicts(_content(path), ()))
    # Statistics of the data may be kept in dicts too, but they hold no matrix.
    names = [name for name in found if any(map(_is_matrix, found[name].values()))] or list(found)
    if len(names) != 1:
        raise NetworkError(
            f"{path} holds {f'the state dicts {names}' if names else 'no state dict'}. Save the "
            f"one you mean with {_SAVE}."
        )
    weights = dict(found[names[0]])
    for key, value in parts({key: it for key, it in weights.items() if "_extra_state" in key}):
        if isinstance(value, _Unread):
            raise NetworkError(
                f"In {path}, {key} is a NumPy array, a path or a date, and those are not loaded. "
                "Let `get_extra_state` return tensors, numbers and text."
            )
    return weights


def _state_dicts(content: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if not isinstance(content, Mapping) or len(keys) > _DEEPEST:
        return
    if not all(isinstance(key, str) for key in content):  # as in an optimiser's state
        return
    inner = {
        key: found
        for key, value in content.items()
        if not key.endswith("_extra_state") and (found := list(_state_dicts(value, (*keys, key))))
    }
    usual = [key for key in _USUAL_ENTRIES if key in inner]
    for key in usual or inner:
        yield from inner[key]
    if not usual and any(isinstance(value, Tensor) for value in content.values()):
        yield "/".join(keys), content


def _is_matrix(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dim() > 1


def _content(path: Path) -> Any:
    with reading(path, "weights file"), path.open("rb") as stream:
        start = stream.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise NetworkError(f"{path} is a Git LFS pointer. Fetch the weights with `git lfs pull`.")
    try:
        if start[8:9] == b"{":
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals(_HARMLESS), warnings.catch_warnings(action="ignore"):
            return torch.load(in_protocol_2(path), map_location="cpu", weights_only=True)
    except NetworkError:
        raise
    except Exception as error:  # a damaged file fails in many ways
        objects = ("GLOBAL", "Can only")  # how the restricted loader words its refusals
        pickled = isinstance(error, pickle.UnpicklingError) and any(
            it in str(error) for it in objects
        )
        if pickled or "TorchScript" in str(error):
            raise NetworkError(
                f"{path} holds a whole pickled module or other objects, and loading those could "
                "run any code. Where you trust the file, convert it: model = torch.load(path, "
                f"weights_only=False); {_SAVE}. Of a checkpoint dict, save the entry that holds "
                "the weights."
            ) from error
        raise NetworkError(
            f"{path} is damaged, or is neither a safetensors file nor a PyTorch state dict. "
            f"Copy it again, or save it with {_SAVE}."
        ) from error
