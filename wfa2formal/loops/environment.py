"""A PRISM environment as checked arrays. Storm itself accepts most of what is refused here."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.errors import ModelError, UsageError
from wfa2formal.files import read_text
from wfa2formal.results import Valuation, spelt
from wfa2formal.storm.state_space import place_of, state_space

MAX_STATES = 2_000_000
ROW_TOLERANCE = 1e-5  # PRISM's own documented allowance for sums such as 3 x 0.333333
UNLABELLED = -1

_VARIABLE = r"(\w+)\s*:\s*(?:\[|bool\b|int\b)"
_BUILT_IN = ("deadlock", "out_of_bounds", "unexplored")


@dataclass(frozen=True, eq=False)
class Environment:
    path: Path
    text: str  # without comments
    constants: Mapping[str, str]
    initial: int
    owner: np.ndarray  # (choices,) the state of each choice
    action: np.ndarray  # (choices,) a place in `actions`, or UNLABELLED
    actions: tuple[str, ...]
    transitions: csr_array  # (choices, states)
    labels: dict[str, np.ndarray]  # each (states,)
    rewards: dict[str, np.ndarray]  # each (choices,), with the reward of the choice's state
    variables: dict[str, np.ndarray]  # each (states,), in the order declared
    observables: dict[str, np.ndarray]

    @property
    def states(self) -> int:
        return self.transitions.shape[1]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.text}{sorted(self.constants.items())}".encode()).hexdigest()

    def valuation(self, state: int) -> Valuation:
        return {name: values[state].item() for name, values in self.variables.items()}

    def error(self, state: int, problem: str) -> ModelError:
        return ModelError(f"{self.path}: In the state {spelt(self.valuation(state))}, {problem}")

    def place_of_action(self, action: str) -> str:
        return place_of(rf"\[\s*{action}\s*\]", self.text, self.path)


def read_environment(path: Path, constants: Mapping[str, object], seconds: float) -> Environment:
    text = re.sub(r'("[^"\n]*")|//.*', r"\1", read_text(path, "environment"))
    written = {name: _constant(name, value) for name, value in constants.items()}
    arrays = state_space(text, path, written, MAX_STATES, seconds)

    def named(kind: str) -> dict[str, np.ndarray]:
        parts = ((key.partition(":"), values) for key, values in sorted(arrays.items()))
        return {name: values for (prefix, _, name), values in parts if prefix == kind}

    offsets, indptr, targets = (
        arrays[it].astype(np.int64) for it in ("offsets", "indptr", "targets")
    )
    states, labels, actions = len(offsets) - 1, named("label"), named("action")
    action = np.full(offsets[-1], UNLABELLED)
    for number, members in enumerate(actions.values()):
        action[members] = number
    variables = _ordered(named("variable"), _declared_variables(text))
    shown, observed = variables | named("observable"), arrays.get("observed", variables)
    for name in observed:
        if shown[name].dtype.kind == "f":
            if (shown[name] % 1).any():
                raise ModelError(f"{path}: The observable {name} must be an int or a bool.")
            shown[name] = shown[name].astype(np.int64)
    environment = Environment(
        path=path,
        text=text,
        constants=written,
        initial=int(labels["init"].argmax()),
        owner=np.repeat(np.arange(states), np.diff(offsets)),
        action=action,
        actions=tuple(actions),
        transitions=csr_array((arrays["chances"], targets, indptr), (offsets[-1], states)),
        labels={name: members for name, members in labels.items() if name not in _BUILT_IN},
        rewards=named("reward"),
        variables=variables,
        observables={str(name): shown[name] for name in observed},
    )
    _validate(environment, labels)
    return environment


def _constant(name: str, value: object) -> str:
    text = str(value).lower().strip()
    if not re.fullmatch(
        r"true|false|[-+]?(\d+/0*[1-9]\d*|(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?)", text
    ):
        raise UsageError(f"The constant {name} must be a number, true or false, not {value!r}.")
    return text


def _validate(environment: Environment, labels: dict[str, np.ndarray]) -> None:
    """Refuse what would give a wrong number, and make each row sum to one."""
    rows, owner = environment.transitions, environment.owner

    def refuse(choices: np.ndarray, problem: str) -> None:
        if choices.any():
            choice = choices.argmax()
            action = (*environment.actions, "")[environment.action[choice]]
            raise environment.error(owner[choice], f"a command [{action}] {problem}")

    if (count := int(labels["init"].sum())) != 1:
        raise ModelError(
            f"{place_of('init[^;]*endinit', environment.text, environment.path)}: There are "
            f"{count:,} initial states. Start in one, and draw the others by an unlabelled command."
        )
    if not environment.observables:
        raise ModelError(f"{environment.path} declares no observable, so a policy reads nothing.")
    if (outside := labels.get("out_of_bounds")) is not None:
        refuse(
            (abs(rows) @ outside > 0) & ~outside[owner],
            "takes a variable out of its range. Widen the range, or tighten the guard.",
        )
    if labels["deadlock"].any():
        raise environment.error(
            int(labels["deadlock"].argmax()),
            "no command is enabled: a deadlock. To end a run there, add `[] GUARD -> true;`.",
        )
    sums = rows.sum(axis=1)
    wrong = ~(np.abs(sums - 1) <= ROW_TOLERANCE) | (abs(rows).sum(axis=1) > sums)
    refuse(
        wrong,
        f"has probabilities that sum to {sums[wrong.argmax()]:.10g}. "
        "They must sum to 1, and none may be negative.",
    )
    rows.data /= np.repeat(sums, np.diff(rows.indptr))
    rows.eliminate_zeros()


def _ordered(columns: dict[str, np.ndarray], order: list[str]) -> dict[str, np.ndarray]:
    """Storm sorts variables by their type, so the order comes from the text."""
    return {name: columns[name] for name in [*order, *columns] if name in columns}


def _declared_variables(text: str) -> list[str]:
    parts = re.findall(r"\bglobal\s+(\w+)|\bmodule\s+(\w+)(.*?)\bendmodule\b", text, re.S)
    own = {module: re.findall(_VARIABLE, body) for _, module, body in parts}
    names = []
    for variable, module, body in parts:
        if copy := re.match(r"\s*=\s*(\w+)\s*\[(.*)\]", body, re.S):
            renamed = dict(re.findall(r"(\w+)\s*=\s*(\w+)", copy[2]))
            names += [renamed.get(name, name) for name in own.get(copy[1], ())]
        else:
            names += [variable] if variable else own[module]
    return names
