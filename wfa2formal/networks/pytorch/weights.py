"""Loading weights into a module, without ever running code from the file."""

import pickle
import warnings
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from wfa2formal.errors import NetworkError
from wfa2formal.files import reading

Weights = dict[str, Tensor]

_WRAPPERS = ("module.", "_orig_mod.", "model.")
_USUAL_ENTRIES = ("state_dict", "model_state_dict", "model")
# Plain data that training scripts put in checkpoints beside the weights.
_HARMLESS: list[Any] = [
    Namespace,
    np.dtype,
    np.float64(0).__reduce__()[0],
    *(type(np.dtype(name)) for name in ("float32", "float64", "int64")),
]


def read_weights(path: Path) -> Weights:
    """The state dict in a safetensors file, a PyTorch file or a checkpoint."""
    content = _content(path)
    if _is_weights(content):
        return dict(content)
    entries = content.items() if isinstance(content, Mapping) else ()
    found = {name: value for name, value in entries if _is_weights(value)}
    names = [name for name in _USUAL_ENTRIES if name in found] or list(found)
    if len(names) != 1:
        raise NetworkError(
            f"{path} holds {f'the state dicts {names}' if names else 'no state dict'}. Save the "
            "one you mean with torch.save(model.state_dict(), 'weights.pt')."
        )
    return dict(found[names[0]])


def load_weights(module: nn.Module, path: Path) -> None:
    wanted = module.state_dict()
    weights = unwrapped(read_weights(path), wanted)
    # Safetensors keeps only one name for tied weights.
    stored = {wanted[name].data_ptr(): tensor for name, tensor in weights.items() if name in wanted}
    for name in wanted.keys() - weights.keys():
        if wanted[name].data_ptr() in stored:
            weights[name] = stored[wanted[name].data_ptr()]
    if {tensor.dtype for tensor in weights.values() if tensor.is_floating_point()} == {
        torch.float64
    }:
        module.double()
    try:
        module.load_state_dict(weights)
    except RuntimeError as error:
        faults = [line.strip()[:300] for line in str(error).splitlines()[1:4]]
        raise NetworkError(
            f"The weights in {path} do not fit {type(module).__name__}. {' '.join(faults)} "
            "Set [arguments] to the values used in training."
        ) from error


def _content(path: Path) -> Any:
    with reading(path, "weights file"), path.open("rb") as stream:
        is_safetensors = stream.read(9)[8:] == b"{"
    try:
        if is_safetensors:
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals(_HARMLESS), warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged file fails in many ways
        pickled = isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error)
        if pickled or "TorchScript" in str(error):
            raise NetworkError(
                f"{path} holds a whole pickled module or other objects, and loading those could "
                "run any code. Where you trust the file, convert it: model = torch.load(path, "
                "weights_only=False); torch.save(model.state_dict(), 'weights.pt'). Of a "
                "checkpoint dict, save the entry that holds the weights."
            ) from error
        raise NetworkError(
            f"{path} is damaged, or is neither a safetensors file nor a PyTorch state dict. "
            "Copy it again, or save it with torch.save(model.state_dict(), 'weights.pt')."
        ) from error


def _is_weights(value: Any) -> bool:
    return (
        isinstance(value, Mapping)
        and bool(value)
        and all(isinstance(name, str) and isinstance(item, Tensor) for name, item in value.items())
    )


def unwrapped(weights: Weights, wanted: Mapping[str, Any]) -> Weights:
    """Without the prefixes that DataParallel, `torch.compile` and training frameworks add."""
    for prefix in _WRAPPERS:
        if not weights.keys() & wanted.keys() and all(name.startswith(prefix) for name in weights):
            return unwrapped({name[len(prefix) :]: weights[name] for name in weights}, wanted)
    return weights
