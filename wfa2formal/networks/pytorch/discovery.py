"""The ways in which authors expect their `forward` to be called, likeliest first."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product
from typing import get_args

import torch
from torch import nn

from wfa2formal.errors import NetworkError
from wfa2formal.networks.backends.arguments import Role, role_of
from wfa2formal.networks.backends.conventions import Ambiguous, Convention, find_convention
from wfa2formal.networks.outputs import mismatch
from wfa2formal.networks.pytorch.calling import ModulePass
from wfa2formal.networks.pytorch.heads import negated
from wfa2formal.networks.pytorch.states import (
    guarded_cells,
    state_maker,
    with_feedback,
    zero_states,
)
from wfa2formal.networks.signature import InputAxes, Signature

_REQUIRED = inspect.Parameter.empty
_START = re.compile(r"init|start|^(h|c|hx|cx|hidden|state)_?0$", re.IGNORECASE)
_INPUT = re.compile(r"(x|obs|observation|input|token|(input_|token_)?id)s?(_t)?")
_OBSERVATIONS = ("state", "states", "s")  # as reinforcement learning calls its input


def module_convention(module: nn.Module, signature: Signature, device: torch.device) -> Convention:
    defaults = _parameters(module)
    main = _input_name(defaults)
    roles = {name: role_of(name) for name in defaults if name != main}
    # `return_hidden=False` is no state.
    known = {
        name: role
        for name, role in roles.items()
        if role and (role != "state" or defaults[name] in (None, _REQUIRED))
    }
    strangers = [name for name in roles if name not in known and defaults[name] is _REQUIRED]
    if "state" not in known.values():  # a state of any name proves itself by carrying something
        guesses = strangers or [n for n in roles if n not in known and defaults[n] is None][:1]
        known |= dict.fromkeys(guesses, "state")
    floats = (tensor.dtype for tensor in module.parameters() if tensor.is_floating_point())
    run = ModulePass(
        signature=signature,
        arguments=known,
        module=module,
        device=device,
        dtype=next(floats, torch.float32),
        input_name=None if main == next(iter(defaults), None) else main,
    )
    required = {name for name in roles if defaults[name] is _REQUIRED}
    try:
        with guarded_cells(module):
            convention = find_convention(_groups(run, required, whole=not strangers))
    except NetworkError as error:
        if not strangers or isinstance(error, Ambiguous):
            raise
        raise NetworkError(
            f"{type(module).__name__}.forward needs the argument {strangers[0]!r}, which is not "
            "recognised as lengths, a mask or a state. Give it a default, or rename it to "
            "`lengths`, `mask` or `state`."
        ) from error
    _refuse_unused_start(convention)
    return convention


def _groups(run: ModulePass, required: set[str], *, whole: bool) -> Iterator[list[ModulePass]]:
    """The passes of a group are rivals. A later group counts only if all before it fail."""
    maker = state_maker(run.module, run.device) if run.states else None
    guessed = bool(required & {*run.states}) and not maker
    initials = [maker, *(zero_states(run) if guessed else ())]
    optional = {name for name in run.arguments if name not in run.states} - required
    two_way = any(getattr(part, "bidirectional", False) for part in run.module.modules())
    steps = bool(run.states) and not two_way
    axes = tuple(
        it for it in get_args(InputAxes) if (whole if "time" in it else steps or not whole)
    )
    for one_hot, given, initial in product(
        (False, True) if run.signature.vocabulary else (False,),
        (required, required | optional) if optional else (required,),
        initials,
    ):
        base = replace(run, arguments=_among(run, given | {*run.states}), one_hot=one_hot)
        variants = list(replace(base, initial=initial).variants(axes))
        stepwise = [fed for it in variants if it.stepwise for fed in with_feedback(it)]
        group = [it for it in variants if not it.stepwise]
        if not required & {*run.states}:
            group = [replace(it, arguments=_among(it, given), initial=None) for it in group]
        elif initial is not maker and not any(map(_gets_state_back, group)):
            group = []  # zeros may stand for a state, but not for some other input
        yield group + stepwise


def _gets_state_back(run: ModulePass) -> bool:
    step: InputAxes = "1,batch" if run.axes == "time,batch" else "batch,1"
    return any(it.feedback for it in with_feedback(replace(run, axes=step)))


def _among(run: ModulePass, names: set[str]) -> dict[str, Role]:
    return {name: role for name, role in run.arguments.items() if name in names}


def _parameters(module: nn.Module) -> dict[str, object]:
    """The named arguments of `forward`, with their defaults."""
    if isinstance(module.forward, torch.ScriptMethod):
        arguments = module.forward.schema.arguments[1:]
        return {
            it.name: it.default_value if it.has_default_value() else _REQUIRED for it in arguments
        }
    return {
        name: False if it.kind in (it.VAR_POSITIONAL, it.VAR_KEYWORD) else it.default
        for name, it in inspect.signature(module.forward).parameters.items()
    }


def _input_name(defaults: dict[str, object]) -> str | None:
    """The first argument, unless names say that a state comes before the input."""
    first = next(iter(defaults), None)
    required = [name for name, default in defaults.items() if default is _REQUIRED]
    names = [name for name in required if _INPUT.fullmatch(name)]
    if first is not None and role_of(first) == "state":
        names += [name for name in required if role_of(name) is None]
        names += [name for name in required if name in _OBSERVATIONS]
    return names[0] if names else first


def _refuse_unused_start(convention: Convention) -> None:
    """A learned first state that the caller must pass would be replaced by zeros unnoticed."""
    run = convention.run
    assert isinstance(run, ModulePass)
    if not run.states or state_maker(run.module, run.device):
        return
    inputs = run.signature.framed(run.signature.probe(2, 2))
    own = chain(run.module.named_parameters(recurse=False), run.module.named_buffers(recurse=False))
    for name, tensor in own:
        if _START.search(name) and tensor.is_floating_point() and tensor.any():
            usual = convention.last(inputs).copy()
            with negated(tensor):
                if not mismatch(usual, convention.last(inputs)):
                    raise NetworkError(
                        f"{type(run.module).__name__}.{name} looks like a learned first state, but "
                        "`forward` does not use it. Give the module a method "
                        "`init_hidden(batch_size)` that returns the first state."
                    )
