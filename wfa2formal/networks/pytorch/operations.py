"""Watching the tensor operations of a `forward`, to find and steer the state of its loops.

A loop over time may use built-in cells, custom cells or bare arithmetic. In each case its state is
whatever an operation produces in one step and another consumes in the next.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

# An operation, the module whose `forward` runs it, and the line there.
Site = tuple[Callable[..., Any], int, int]


class Operation(NamedTuple):
    site: Site
    arguments: list[Any]
    results: list[Any]
    keywords: list[Any]  # the values of the arguments that were given by name

    @property
    def inputs(self) -> list[Any]:
        return self.arguments + self.keywords

    @property
    def name(self) -> str:
        return self.site[0].__name__


class Port(NamedTuple):
    """An argument or a result of an operation in a loop."""

    site: Site
    turn: int  # a site may run several times in each step
    position: int


@dataclass(frozen=True)
class Carried:
    """A tensor that one step hands to the next."""

    producer: Port
    consumers: list[Port]
    initial: Tensor


class Recorder(TorchFunctionMode):
    def __init__(self) -> None:
        self.operations: list[Operation] = []

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        values = args, result, [*(kwargs or {}).values()]
        self.operations.append(Operation(site_of(func), *(list(leaves(it)) for it in values)))
        return result


class Loops:
    """The state that a recorded call of `steps` steps carried through its loops."""

    def __init__(self, operations: list[Operation], steps: int) -> None:
        totals = Counter(operation.site for operation in operations)
        self.turns = {site: total // steps for site, total in totals.items() if not total % steps}
        counts: Counter[Site] = Counter()
        made: dict[int, tuple[Port, int]] = {}  # by tensor: its producer, and in which step
        first: dict[Port, Any] = {}
        links: dict[Port, list[Port]] = {}
        shapes: dict[Port, list[torch.Size]] = {}
        for operation in operations:
            if operation.site not in self.turns:
                continue
            step, turn = divmod(counts[operation.site], self.turns[operation.site])
            counts[operation.site] += 1
            if not _computes(operation):
                continue
            for position, value in enumerate(operation.arguments):
                port = Port(operation.site, turn, position)
                if step == 0:
                    first[port] = value
                elif step == steps - 1 and id(value) in made and made[id(value)][1] == step - 1:
                    links.setdefault(made[id(value)][0], []).append(port)
            for position, value in enumerate(operation.results):
                if isinstance(value, Tensor):
                    made[id(value)] = Port(operation.site, turn, position), step
                    shapes.setdefault(made[id(value)][0], []).append(value.shape)
        self.carried = [
            Carried(port, ports, torch.as_tensor(first[ports[0]]).expand(shapes[port][0]))
            for port, ports in links.items()
            if len(set(shapes[port])) == 1  # what grows is a collection of outputs
        ]


class CarriedValues(TorchFunctionMode):
    """Gives the loops' first step its state, and leaves the last step's in `values`."""

    def __init__(self, loops: Loops) -> None:
        self.values: list[Tensor] = []
        self._turns, self._counts = loops.turns, Counter[Site]()
        self._reads: dict[tuple[Site, int], dict[int, int]] = {}
        self._writes: dict[tuple[Site, int], dict[int, int]] = {}
        for slot, carried in enumerate(loops.carried):
            self._writes.setdefault(carried.producer[:2], {})[carried.producer.position] = slot
            for port in carried.consumers:
                self._reads.setdefault(port[:2], {})[port.position] = slot
        self._functions = {site[0] for site, _ in (*self._reads, *self._writes)}

    def starting_from(self, values: list[Tensor]) -> "CarriedValues":
        self._given, self.values = values, list(values)
        self._counts.clear()
        return self

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func not in self._functions or (site := site_of(func)) not in self._turns:
            return func(*args, **kwargs or {})
        step, turn = divmod(self._counts[site], self._turns[site])
        self._counts[site] += 1
        if step == 0 and (reads := self._reads.get((site, turn))):
            values = list(leaves(args))
            for position, slot in reads.items():
                values[position] = self._given[slot]
            args = rebuilt(args, iter(values))
        result = func(*args, **kwargs or {})
        for position, slot in self._writes.get((site, turn), {}).items():
            self.values[slot] = list(leaves(result))[position]
        return result


class StableSorting(TorchFunctionMode):
    """Keeps the order of a batch that `forward` sorts by length, since all lengths are equal."""

    NAMES = ("sort", "argsort")

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func.__name__ in self.NAMES:
            named = dict(zip(("dim", "descending"), args[1:], strict=False))
            args, kwargs = args[:1], named | kwargs | {"stable": True}
        return func(*args, **kwargs)


def _computes(operation: Operation) -> bool:
    """False for a question such as `size`, and for idle dropout, which returns its input."""
    fresh = {id(value) for value in operation.results if isinstance(value, Tensor)}
    return (operation.name.endswith("_") and bool(fresh)) or bool(
        fresh - {*map(id, operation.arguments)}
    )


def site_of(func: Any) -> Site:
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and frame.f_code.co_name != "forward":
        frame = frame.f_back
    return (func, 0, 0) if frame is None else (func, id(frame.f_locals.get("self")), frame.f_lineno)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list):
        for part in value:
            yield from leaves(part)
    else:
        yield value


def rebuilt(value: Any, parts: Iterator[Any]) -> Any:
    if isinstance(value, tuple | list):
        return type(value)([rebuilt(part, parts) for part in value])
    return next(parts)
