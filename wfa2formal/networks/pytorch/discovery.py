"""Experiments that settle what shapes leave open: which result is the output, what a mask means."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from wfa2formal.errors import NetworkError
from wfa2formal.networks.backends.conventions import Convention, Key, find_convention
from wfa2formal.networks.outputs import mismatch
from wfa2formal.networks.pytorch.calling import ForwardCall, callers
from wfa2formal.networks.signature import Signature

# Long, so that little of the padding reaches the tokens through a backward layer. More padding
# than tokens, so that a length counted from the wrong value of a mask ends in the padding.
_TOKENS, _PADDING = 24, 26
_CLEARLY_LESS = 0.3


def module_convention(
    module: nn.Module, signature: Signature, device: torch.device, key: Key | None
) -> Convention:
    """How the author of a module means it to be called and read."""
    runs = callers(module, signature, device)
    layout = find_convention(runs, signature, key)
    if layout.rivals and (key := _final_result(module, layout, signature)) != layout.key:
        layout = find_convention(runs, signature, key)
    assert isinstance(layout.run, ForwardCall)
    if "mask" in layout.run.arguments.values():
        inverted = replace(layout, run=layout.run.with_inverted_masks())
        if _leak(inverted, signature) < min(_CLEARLY_LESS * _leak(layout, signature), 1):
            return inverted
    return layout


def _final_result(module: nn.Module, layout: Convention, signature: Signature) -> Key:
    """The first result that fits the labels and is no mere stage on the way to another.

    A hidden state or attention weights may have the output's shape by chance. The output then
    depends on all the parameters that they do, and on more.
    """
    inputs = signature.framed(signature.probe(1 if layout.batch == "one" else 5, 6))
    usual = {key: values.copy() for key, values in layout.run(inputs, layout.order).items()}
    causes: dict[Key, set[str]] = {key: set() for key in layout.rivals}
    for name, parameter in module.named_parameters():
        parameter.data.neg_()
        for key, values in layout.run(inputs, layout.order).items():
            if key in causes and not np.array_equal(values, usual[key]):
                causes[key].add(name)
        parameter.data.neg_()
    return next(key for key in causes if not any(causes[key] < more for more in causes.values()))


def _leak(layout: Convention, signature: Signature) -> float:
    """How much the steps that are masked as padding move the output, relative to the others."""
    assert isinstance(layout.run, ForwardCall)
    padded = replace(layout, run=replace(layout.run, padding=_PADDING))
    one, other = np.split(signature.probe(32, _TOKENS + _PADDING), 2)

    def output(tokens: np.ndarray, padding: np.ndarray) -> np.ndarray:
        inputs = np.concatenate([tokens[:, :_TOKENS], padding[:, _TOKENS:]], axis=1)
        batches = inputs[:, None] if layout.batch == "one" else [inputs]
        return np.concatenate([padded.steps(batch)[:, 0] for batch in batches])

    try:
        usual = output(one, one)
        by_padding, by_tokens = (
            mismatch(usual, output(*it)) for it in ((one, other), (other, one))
        )
    except NetworkError:
        return np.inf
    return by_padding / by_tokens if by_tokens else np.inf
