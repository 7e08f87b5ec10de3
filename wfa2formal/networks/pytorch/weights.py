"""Matching the keys of a state dict with those of a module, and loading it."""

import re
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from wfa2formal.errors import NetworkError
from wfa2formal.networks.pytorch.checkpoints import Weights, read_weights

# Keys as a tree: each step of a path leads to a subtree, and None to the whole key.
Tree = dict[Any, Any]

_FOR_TRAINING = re.compile(
    r"(\b|_)(loss|criteri|metric|(pos|class)_weight|(b?ce|nll|acc|accuracy|f1|auroc)(\b|_))", re.I
)


def load_weights(module: nn.Module, path: Path) -> None:
    own = module.state_dict(keep_vars=True)
    weights = matched(read_weights(path), own)
    # Safetensors keeps only one name for tied weights.
    places = {key: it.data_ptr() for key, it in own.items() if _has_values(it)}
    stored = {places[key]: it for key, it in weights.items() if key in places}
    losses = tuple(f"{name}." for name, part in module.named_modules() if _is_loss(part))
    for key in own.keys() - weights.keys():
        if places.get(key) in stored:
            weights[key] = stored[places[key]]
        elif key.startswith(losses):
            weights[key] = own[key]
    floats = {it.dtype for it in weights.values() if _has_values(it) and it.is_floating_point()}
    if floats == {torch.float64}:
        module.double()
    content: Any = OrderedDict(weights)
    if any("_packed_params" in key for key in own):  # quantised layers go by their version
        content._metadata = getattr(own, "_metadata", None)
    try:
        module.load_state_dict(content)
    except Exception as error:  # `set_extra_state` is the author's
        faults = [line.strip()[:300] for line in str(error).splitlines()[1:4]] or [repr(error)]
        sizes = "size mismatch" in str(error)
        raise NetworkError(
            f"The weights in {path} do not fit {type(module).__name__}. {' '.join(faults)} "
            + ("Set" if sizes else "Name the class whose weights these are, and set")
            + " [arguments] to the values used in training."
        ) from error


def matched(weights: Weights, wanted: Collection[str]) -> Weights:
    """The weights under a module's keys, without what only training needs.

    An entry that has no place in the module keeps a key of its own, so that loading fails.
    """
    weights = {
        key: value
        for key, value in weights.items()
        if isinstance(value, Tensor)
        or re.search("_extra_state|_packed_params", key)
        or key in wanted
    }
    ours = _tree(wanted)
    fits = [(path, dict(_pairs(tree, ours))) for path, tree in _subtrees(_tree(weights), "")]
    most = max(len(names) for _, names in fits)
    best = [(path, names) for path, names in fits if len(names) == most]
    if any(names != best[0][1] for _, names in best) and most == len(wanted) > 0:
        paths = list(dict.fromkeys(path or "no prefix" for path, _ in best))
        raise NetworkError(
            f"The weights file holds several sets that fit the module, under {paths}. Save the "
            "state dict of the one you mean."
        )
    prefix, names = best[0]
    return {
        names.get(key, key): value
        for key, value in weights.items()
        if key in names or not _is_for_training(key, value, prefix)
    }


def _tree(keys: Iterable[str]) -> Tree:
    root: Tree = {}
    for key in keys:
        node = root
        for step in key.split("."):
            node = node.setdefault(step, {})
        node[None] = key
    return root


def _subtrees(tree: Tree, path: str) -> Iterator[tuple[str, Tree]]:
    yield path, tree
    for step, subtree in tree.items():
        if step is not None:
            yield from _subtrees(subtree, f"{path}{step}.")


def _pairs(stored: Tree, ours: Tree) -> Iterator[tuple[str, str]]:
    """Stored keys and the module's. A wrapper is an only child that the other side lacks."""
    if shared := stored.keys() & ours.keys():
        for step in shared:
            yield from (
                [(stored[None], ours[None])] if step is None else _pairs(stored[step], ours[step])
            )
        return
    # Only one side is unwrapped, or any two layers of different names would match.
    for inner in _unwrapped(stored):
        if inner.keys() & ours.keys():
            yield from _pairs(inner, ours)
            return
    for inner in _unwrapped(ours):
        if inner.keys() & stored.keys():
            yield from _pairs(stored, inner)
            return


def _unwrapped(tree: Tree) -> Iterator[Tree]:
    while len(tree) == 1 and None not in tree:
        (tree,) = tree.values()
        if None not in tree:  # a tensor's own name is no wrapper
            yield tree


def _is_for_training(key: str, value: Any, prefix: str) -> bool:
    """Whether an entry belongs to a loss, a metric or a counter, and so changes no output."""
    if _FOR_TRAINING.search(key.removeprefix(prefix)):
        return True
    if key.startswith(prefix) or not isinstance(value, Tensor):
        return False
    is_class_weight = value.dim() == 1 and key.endswith(".weight") and "norm" not in key
    return is_class_weight or (value.dim() == 0 and not value.is_floating_point())


def _is_loss(module: nn.Module) -> bool:
    return isinstance(module, nn.modules.loss._Loss)


def _has_values(value: Any) -> bool:
    return isinstance(value, Tensor) and not is_lazy(value) and value.numel() > 0
