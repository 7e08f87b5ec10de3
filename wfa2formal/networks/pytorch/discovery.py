"""The ways in which authors expect their `forward` to be called, likeliest first."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, permutations, product
from typing import get_args

import torch
from torch import nn

from wfa2formal.errors import NetworkError
from wfa2formal.networks.backends.arguments import Feeding, Role, role_of
from wfa2formal.networks.backends.conventions import (
    Ambiguous,
    Convention,
    Uncallable,
    find_convention,
)
from wfa2formal.networks.determinism import Erratic
from wfa2formal.networks.outputs import mismatch
from wfa2formal.networks.pytorch.attributes import KeptState
from wfa2formal.networks.pytorch.bytecode import unpacked_names
from wfa2formal.networks.pytorch.calling import INPUT, ModulePass, input_widths
from wfa2formal.networks.pytorch.heads import negated
from wfa2formal.networks.pytorch.quantisation import is_dynamically_quantised
from wfa2formal.networks.pytorch.states import (
    first_state,
    guarded_cells,
    with_feedback,
    zero_states,
)
from wfa2formal.networks.signature import InputAxes, Signature

_REQUIRED = inspect.Parameter.empty
_START = re.compile(r"init|start|^(h|c|hx|cx|hidden|state)_?0$", re.IGNORECASE)
_INPUT = re.compile(r"(x|obs|observation|input|token|(input_|token_)?id)s?(_t)?")
_WHOLE_AXES = tuple(axes for axes in get_args(InputAxes) if "time" in axes)
_OBSERVATIONS = ("state", "states", "s")  # as reinforcement learning calls its input


def module_convention(module: nn.Module, signature: Signature, device: torch.device) -> Convention:
    defaults = _parameters(module)
    main = _input_name(defaults)
    roles = {name: role_of(name) for name in defaults if name not in (main, "device")}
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
    quantised, kept = is_dynamically_quantised(module), KeptState(module, device)
    run = ModulePass(
        signature=signature,
        arguments=known,
        module=module,
        device=device,
        dtype=next(floats, torch.float32),
        input_name=None if main == next(iter(defaults), None) else main,
        batch_size=1 if quantised else None,
        quantised=quantised,
        takes_device=defaults.get("device") is _REQUIRED,
    )
    required = {name for name in roles if defaults[name] is _REQUIRED}
    try:
        with guarded_cells(module):
            convention = find_convention(_all_groups(run, kept, required, whole=not strangers))
    except NetworkError as error:
        if kept.unexplained and isinstance(error, Uncallable | Erratic):
            raise NetworkError(
                f"{type(module).__name__}.{kept.unexplained[0]} seems to be a state that is kept "
                "from one call to the next, and nothing shows its first value. Give the module a "
                "method `init_hidden(batch_size)` that returns it, or `reset_state()` that sets it."
            ) from error
        if not strangers or isinstance(error, Ambiguous):
            raise
        raise NetworkError(
            f"{type(module).__name__}.forward needs the argument {strangers[0]!r}, which is not "
            "recognised as lengths, a mask or a state. Give it a default, or rename it to "
            "`lengths`, `mask` or `state`."
        ) from error
    _refuse_unused_start(convention)
    return convention


def _all_groups(
    run: ModulePass, kept: KeptState, required: set[str], *, whole: bool
) -> Iterator[list[ModulePass]]:
    # A kept state comes first: a forgetful module could pass the trials without a fresh start.
    built_for = getattr(run.module, "batch_size", None)
    sizes = [run.batch_size] + [built_for] * (type(built_for) is int and built_for > 1)
    for restart, size in product(
        [kept.fresh] * (kept.restartable and not run.states) + [None], sizes
    ):
        base = replace(run, restart=restart, batch_size=size)
        yield from _groups(base, required, whole=whole)
        if not required and size == run.batch_size:
            yield from _bundles(base)
        if restart:
            kept.restore()


def _feedings(run: ModulePass) -> list[Feeding]:
    if not run.signature.vocabulary:
        return ["ids"]
    # Without a layer that reads one value, a column could only run by broadcasting.
    narrow = 1 in input_widths(run.module) or any(
        it.dim() == 2 and it.shape[1] == 1 for it in run.module.parameters()
    )
    return ["ids", "one-hot", "column", "floats"] if narrow else ["ids", "one-hot"]


def _bundles(run: ModulePass) -> Iterator[list[ModulePass]]:
    """The input in a tuple, as a data loader gives it: with lengths or a mask, and idle labels."""
    names = unpacked_names(run.module, next(iter(_parameters(run.module)), None))
    named = [role_of(str(name)) for name in names]
    roles: tuple[Role | None, ...] = "lengths", "mask", None
    for feeding, role in product(_feedings(run), roles):
        base = replace(run, feeding=feeding, arguments={role: role} if role else {})
        group = []
        for bundle in dict.fromkeys(
            [*permutations([INPUT, role]), *permutations([INPUT, role, None])]
        ):
            guessed = role is not None and (role, role) not in zip(bundle, named, strict=False)
            variants = replace(base, bundle=bundle, guessed=guessed).variants(_WHOLE_AXES)
            group += [it for it in variants if not it.stepwise]
        yield group


def _groups(run: ModulePass, required: set[str], *, whole: bool) -> Iterator[list[ModulePass]]:
    """The passes of a group are rivals. A later group counts only if all before it fail."""
    maker = first_state(run.module, run.device) if run.states else None
    guessed = bool(required & {*run.states}) and not maker
    initials = [maker, *(zero_states(run) if guessed else ())]
    optional = {name for name in run.arguments if name not in run.states} - required
    two_way = any(getattr(part, "bidirectional", False) for part in run.module.modules())
    steps = bool(run.states or run.restart) and not two_way
    axes = tuple(
        it for it in get_args(InputAxes) if (whole if "time" in it else steps or not whole)
    )
    for feeding, given, initial in product(
        _feedings(run),
        (required, required | optional) if optional else (required,),
        initials,
    ):
        base = replace(run, arguments=_among(run, given | {*run.states}), feeding=feeding)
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
    takes_state = run.states or run.restart or None in run.bundle
    if not takes_state or (first_state(run.module, run.device) and not run.bundle):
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
