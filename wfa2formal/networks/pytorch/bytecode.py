"""What the author's methods do with names, which no call shows. Source may not be at hand."""

import dis
import inspect
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

from torch import nn


def attribute_accesses(module: nn.Module) -> Iterator[tuple[set[str], set[str]]]:
    """For each method but the constructor, the attributes of `self` that it reads and assigns."""
    own = (kind for kind in type(module).__mro__ if not kind.__module__.startswith("torch."))
    for name, method in (item for kind in own for item in vars(kind).items()):
        if inspect.isfunction(method) and name != "__init__":
            this = next(iter(inspect.signature(method).parameters), None)
            steps = list(_steps(method))
            uses = [step for before, step in pairwise(steps) if before[1] == this]
            read, assigned = (
                {value for kind, value in uses if kind == it} for it in ("LOAD_ATTR", "STORE_ATTR")
            )
            yield read, assigned


def unpacked_names(module: nn.Module, argument: str | None) -> list[Any]:
    """The variables in a line of `forward` such as `ids, lengths = batch`."""
    steps = list(_steps(module.forward)) if inspect.ismethod(module.forward) else []
    for place, (kind, count) in enumerate(steps):
        if kind == "UNPACK_SEQUENCE" and steps[place - 1][1] == argument:
            return [name for _, name in islice(steps, place + 1, place + 1 + count)]
    return []


def _steps(method: Any) -> Iterator[tuple[str, Any]]:
    for step in dis.get_instructions(inspect.unwrap(method)):
        # From Python 3.13, one instruction may load or store two variables.
        several = "FAST" in step.opname and isinstance(step.argval, tuple)
        yield from ((step.opname, it) for it in (step.argval if several else [step.argval]))
