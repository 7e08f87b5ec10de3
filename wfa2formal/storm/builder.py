"""The process that has Storm build a PRISM file's state space, and leaves it in a folder.

It reads `request.json` there, and writes `reply.json` and `arrays.npz`.
"""

import json
import os
import re
import sys
import tarfile
from pathlib import Path
from typing import Any

import numpy as np
import stormpy

_BOUNDS_BIT = "_OutOfBoundsBit"
_PREFIX = "wfa2formal_observable_"
_OBSERVABLES = r'\bobservables\b(.*?)\bendobservables\b|\bobservable\s*"(\w+)"\s*=(.*?);'
_FROM_UMB = {  # iterating over a matrix in Python is far slower than reading its export
    "offsets": ("state-to-choices.bin", "<u8"),
    "indptr": ("choice-to-branches.bin", "<u8"),
    "targets": ("branch-to-target.bin", "<u8"),
    "chances": ("branch-to-probability.bin", "<f8"),
}


def _members(bits: Any, size: int) -> np.ndarray:
    found = np.zeros(size, bool)
    found[list(bits)] = True
    return found


def _columns(valuations: Any) -> dict[str, np.ndarray]:
    variables = (one for one in valuations.get_all_variables() if one.name != _BOUNDS_BIT)
    return {one.name: np.array(valuations.get_values_states(one)) for one in variables}


def _parsed(text: str) -> Any:
    Path("model.prism").write_text(text, encoding="utf-8")
    return stormpy.parse_prism_program("model.prism", simplify=False)


def _as_mdp(text: str) -> tuple[Any, list[str]]:
    """A POMDP with a label or a reward for each named observable, and all observables in order.

    Storm's own observation valuations give named observables wrong values.
    """
    found = re.findall(_OBSERVABLES, text, re.DOTALL)
    named = {_PREFIX + name: f"({formula})" for _, name, formula in found if name}
    text = re.sub(_OBSERVABLES, lambda it: "\n" * it[0].count("\n"), text, flags=re.DOTALL)
    text = re.sub(r"\bpomdp\b", "mdp", text, count=1) + "\n"
    typed = _parsed(text + "".join(f'label "{k}" = {v}={v};\n' for k, v in named.items()))
    for name, formula in named.items():
        if typed.get_label_expression(name).get_operand(0).has_boolean_type():
            text += f'label "{name}" = {formula};\n'
        else:
            text += f'rewards "{name}" true : {formula}; endrewards\n'
    return _parsed(text), re.findall(r"\w+", " ".join(f"{it[0]} {it[1]}" for it in found))


def _built(program: Any, most_states: int) -> Any:
    options = stormpy.BuilderOptions(build_full=True)
    options.set_build_choice_labels()
    options.set_build_state_valuations()
    options.set_add_out_of_bounds_state()  # or an update out of range silently wraps round
    exploration = stormpy.developer.ExplicitModelBuilderOptions[float]()
    exploration.exploration_state_limit, exploration.fix_deadlocks = most_states + 1, True
    description = stormpy.developer.SymbolicModelDescription(program)
    make = stormpy.developer.make_explicit_model_builder[float]
    return make(description, options, exploration_options=exploration).build()


def _arrays(model: Any, folder: Path) -> dict[str, Any]:
    states, choices = model.nr_states, model.nr_choices
    options = stormpy.io.UmbExportOptions()
    options.compression = stormpy.io.CompressionMode.NO_COMPRESSION
    stormpy.io.export_to_umb(model, str(folder / "model.umb"), options=options)
    arrays: dict[str, Any] = {}
    with tarfile.open(folder / "model.umb") as archive:
        for key, (name, kind) in _FROM_UMB.items():
            stream = archive.extractfile(name) if name in archive.getnames() else None
            arrays[key] = np.frombuffer(stream.read(), kind) if stream else np.arange(states + 1)
    for name in model.labeling.get_labels():
        arrays[_key("label", name)] = _members(model.labeling.get_states(name), states)
    for name in model.choice_labeling.get_labels():
        arrays[f"action:{name}"] = _members(model.choice_labeling.get_choices(name), choices)
    for name, values in _columns(model.state_valuations).items():
        arrays[f"variable:{name}"] = values
    sizes = np.diff(arrays["offsets"]).astype(np.int64)
    for name, rewards in model.reward_models.items():
        if name.startswith(_PREFIX):
            arrays[_key("reward", name)] = np.array(rewards.state_rewards)
            continue
        arrays[f"reward:{name}"] = total = np.zeros(choices)
        if rewards.has_state_rewards:
            total += np.repeat(rewards.state_rewards, sizes)
        if rewards.has_state_action_rewards:
            total += rewards.state_action_rewards
    return arrays


def _key(kind: str, name: str) -> str:
    return (
        f"observable:{name.removeprefix(_PREFIX)}" if name.startswith(_PREFIX) else f"{kind}:{name}"
    )


def _reply(folder: Path) -> dict[str, Any]:
    request = json.loads((folder / "request.json").read_text())
    program, observed = _parsed(request["text"]), None
    if (kind := program.model_type.name.lower()) not in ("mdp", "pomdp"):
        return {"kind": kind}
    undefined = [constant.name for constant in program.get_undefined_constants()]
    if {*undefined} != {*request["constants"]}:
        return {"undefined": undefined}
    if kind == "pomdp":
        program, observed = _as_mdp(request["text"])
    if undefined:
        definitions = ",".join(map("=".join, request["constants"].items()))
        try:
            program, _ = stormpy.instantiate_constants(program, definitions)
        except Exception as error:
            return {"misfit": str(error)}
    model = _built(program, request["most_states"])
    if model.nr_states > request["most_states"]:
        return {"too_many": True}
    order: Any = {} if observed is None else {"observed": np.array(observed, str)}
    np.savez(folder / "arrays.npz", **_arrays(model, folder) | order)
    return {}


def main() -> None:
    stormpy.developer.set_log_level(stormpy.developer.LogLevel.OFF)
    os.chdir(folder := Path(sys.argv[1]))
    try:
        reply = _reply(folder)
    except Exception as error:
        reply = {"error": str(error) or type(error).__name__}
    (folder / "reply.json").write_text(json.dumps(reply))


if __name__ == "__main__":
    main()
