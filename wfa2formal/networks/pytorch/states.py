"""A state that `forward` takes as an argument: its first value, and which results are the next."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice, pairwise, permutations
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wfa2formal.errors import NetworkError
from wfa2formal.networks.backends.arguments import role_of
from wfa2formal.networks.pytorch.calling import ModulePass
from wfa2formal.networks.pytorch.heads import Heads
from wfa2formal.networks.pytorch.results import parts, tensors

_MAKER = re.compile(
    r"(get_?|make_?|create_?)?(init|initial|begin|zero|default|start|first|new|fresh|blank|empty)"
    r"_?(rnn_|lstm_|gru_|recurrent_)?(hidden|(hidden_?)?states?|hx?|carry|memory)"
    r"|(make|create)_?(hidden|state)",
    re.I,
)
RESET = re.compile(r"(reset|clear)(_?(rnn_|lstm_)?(hidden|(hidden_?)?states?|hx?|memory))?", re.I)
_MOST_FEEDBACKS = 2000  # enough for four state arguments among eight results

Initial = Callable[[int], Any]


def state_maker(
    module: nn.Module, device: torch.device, names: re.Pattern[str] = _MAKER
) -> Initial | None:
    """The module's own way to the first state of a batch of some size."""
    methods = (getattr(module, name, None) for name in dir(module) if names.fullmatch(name))
    method = next(filter(inspect.ismethod, methods), None)
    if method is None:
        return None
    parameters = inspect.signature(method).parameters.keys()
    make = partial(method, device=device) if "device" in parameters else method
    return make if parameters - {"device"} else lambda count: widened(make(), count)


def first_state(module: nn.Module, device: torch.device) -> Initial | None:
    """The same for a state that is an argument, where a `reset` counts only if it returns one."""
    maker, reset = state_maker(module, device), state_maker(module, device, RESET)
    with suppress(Exception):  # it may be meant for something else
        return maker or (reset if reset and tensors(reset(1)) else None)
    return None


def zero_states(run: ModulePass) -> Iterator[Initial]:
    """States of zeros in the shapes that the module's layers suggest, for where None fails."""
    zeros = partial(torch.zeros, dtype=run.dtype, device=run.device)
    layers, forms = _recurrent(run.module), list[Any]()
    for stacked in (True, False) if layers else ():
        each: list[Any] = []
        for layer in layers:
            depth = getattr(layer, "num_layers", 1) * (1 + getattr(layer, "bidirectional", False))
            lead = (depth, 1) if stacked == isinstance(layer, nn.RNNBase) else (1,)
            h = zeros(*lead, getattr(layer, "proj_size", 0) or layer.hidden_size)
            paired = isinstance(layer, nn.LSTM | nn.LSTMCell)
            each.append((h, zeros(*lead, layer.hidden_size)) if paired else h)
        forms += [each[0]] if len(each) == 1 else [each, tensors(each)]
    if not layers:
        linear = (part for part in run.module.modules() if isinstance(part, nn.Linear))
        for size in sorted({size for it in linear for size in (it.in_features, it.out_features)}):
            forms += [zeros(1, size), (zeros(1, size),) * max(len(run.states), 2)]
    return (partial(widened, form) for form in forms)


@contextmanager
def guarded_cells(module: nn.Module) -> Iterator[None]:
    """Make a wrong trial an error, where PyTorch's LSTM cell would crash the interpreter."""

    def check(cell: nn.Module, args: Any, kwargs: dict[str, Any]) -> None:
        if len({tensor.dim() for tensor in tensors((args, kwargs))}) > 1:
            raise ValueError("a cell's input and state differ in their number of axes")

    with ExitStack() as hooks:
        for cell in _recurrent(module):
            if type(cell).forward is nn.LSTMCell.forward:
                hooks.enter_context(cell.register_forward_pre_hook(check, with_kwargs=True))
        yield


def with_feedback(run: ModulePass) -> list[ModulePass]:
    """The pass with each choice of results for its state that the evidence leaves open."""
    if not (run.stepwise and run.states):
        return [run]
    if (paths := run.signature.state_paths) is not None:
        return [replace(run, feedback=paths)]
    for count in (5, 1):  # some modules take only one input at a time
        with suppress(NetworkError):
            if found := _feedbacks(run, run.signature.probe(count, 2)):
                return found
    return [run]  # which fails, or shows that its state carries nothing


def _feedbacks(run: ModulePass, inputs: np.ndarray) -> list[ModulePass]:
    found = dict(parts(run.result(inputs[:, :1])))
    holders = [key for key, it in found.items() if any(map(torch.is_floating_point, tensors(it)))]
    choices: Iterator[tuple[str, ...]] = permutations(holders, len(run.states))
    if len(run.states) == 1:  # h and c may come back apart
        choices = chain(choices, permutations(holders, 2))
    scored = []
    for paths in islice(choices, _MOST_FEEDBACKS):
        candidate = replace(run, feedback=paths)
        names = [path.rpartition(".")[2] for path in paths]
        with suppress(NetworkError):
            score = (  # the strongest evidence first
                _continued(candidate, inputs),
                sum(map(str.__eq__, names, run.states)),
                len(paths) == len(run.states),
                sum(role_of(name) == "state" for name in names),
            )
            scored.append((score, candidate))
    if len(scored) < 2:
        return [candidate for _, candidate in scored]
    heads, top = Heads(run, run.module), max(score for score, _ in scored)
    best = [candidate for score, candidate in scored if score == top]
    best = [it for it in best if not any(_is_read_out(path, heads) for path in it.feedback)] or best
    # A cell's result may be processed further, and then be either features or the state.
    return best + [
        candidate
        for score, candidate in scored
        if score < top and score[1:] >= top[1:]
        if len(candidate.feedback) == 1 and _is_inner(candidate.feedback[0], heads)
    ]


def _continued(run: ModulePass, inputs: np.ndarray) -> int:
    """How many state tensors the recurrent layers get back just as they gave them."""
    calls: dict[nn.Module, list[tuple[list[Tensor], list[Tensor]]]] = {}

    def record(layer: nn.Module, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        state = result[1] if isinstance(layer, nn.RNNBase) else result
        calls.setdefault(layer, []).append((tensors((args[1:], kwargs.get("hx"))), tensors(state)))

    with ExitStack() as hooks:
        for layer in _recurrent(run.module):
            hooks.enter_context(layer.register_forward_hook(record, with_kwargs=True))
        run.result(inputs)
    return sum(
        sum(map(torch.equal, gave, got))
        for history in calls.values()
        for (_, gave), (got, _) in pairwise(history)
    )


def _is_read_out(path: str, heads: Heads) -> bool:
    """Whether a result is a head on top of another, which is then the likelier state."""
    is_head = path in heads.results and heads.is_head(path)
    return is_head and any(
        _is_inner(it, heads) and heads.precedes(it, path) for it in heads.results
    )


def _is_inner(path: str, heads: Heads) -> bool:
    return path in heads.results and not heads.is_head(path)


def _recurrent(module: nn.Module) -> list[Any]:
    return [part for part in module.modules() if isinstance(part, nn.RNNBase | nn.RNNCellBase)]


def widened(state: Any, count: int, change: Callable[[Tensor], Tensor] = torch.clone) -> Any:
    """The state of a batch, from (..., batch, size) tensors for a batch of a fixed size."""
    if isinstance(state, Tensor):
        has_batch = state.dim() > 1
        return change(state[..., :1, :].repeat_interleave(count, dim=-2) if has_batch else state)
    return state and type(state)(widened(part, count, change) for part in state)
