"""A state that a graph takes as inputs: which outputs are the next one, and resuming from it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from wfa2formal.errors import NetworkError
from wfa2formal.networks.backend import States
from wfa2formal.networks.backends.conventions import Ambiguous, Convention, filled
from wfa2formal.networks.determinism import ROUNDING
from wfa2formal.networks.onnx.calling import Arrays, GraphPass
from wfa2formal.networks.outputs import mismatch

_MOST_FEEDBACKS = 720  # every order of h and c for three layers
_MOST_RIVALS = 6  # each goes through all trials, and a message lists no more
_PROBE_BATCH = 5  # unlikely to be the number of layers or directions
# What sets the name of a state's input apart from that of its output: first words, then numbers.
_AFFIXES = (
    r"(?<![a-z])(in(put)?|out(put)?|init(ial)?|final|prev|past|next|new|present|orig)(?![a-z])"
    r"|\.\d+$|[\W_]",
    r"(?<=.)[01nt]$",
)


def with_feedback(run: GraphPass) -> list[GraphPass]:
    """The pass with each choice of outputs for its state that the evidence leaves open."""
    if not run.states:
        return [run]
    if (paths := run.signature.state_paths) is not None:
        return [replace(run, feedback=_declared(run, paths))]
    inputs = run.signature.probe(run.batch_size or _PROBE_BATCH, 1)
    zeros = run.zeros(len(inputs))
    try:
        outputs = run.outputs(inputs, zeros)
    except NetworkError:
        return with_feedback(replace(run, batch_size=1)) if run.batch_size is None else [run]
    fitting = [
        [key for key, it in outputs.items() if np.shape(it) == state.shape]
        for state in zeros.values()
    ]
    named = _by_name(run.states, fitting)
    choices = named or list(islice(_distinct(fitting), _MOST_FEEDBACKS))
    runs = [replace(run, feedback=choice) for choice in choices]
    if not run.stepwise:
        return list(islice(filter(_resumes, runs), 1)) or [run]
    if len(runs) > _MOST_RIVALS:
        raise Ambiguous(
            f"The names do not show which outputs continue the inputs {run.states}. Set "
            f"`state_key` to a list of them in that order, from {run.output_names}."
        )
    return runs or [run]


def _declared(run: GraphPass, paths: tuple[str, ...]) -> tuple[str, ...]:
    names = {str(position): name for position, name in enumerate(run.output_names)}
    names |= {name: name for name in run.output_names}
    if len(paths) not in (0, len(run.states)) or not {*paths} <= names.keys():
        raise NetworkError(
            f"`state_key` is {list(paths)}; it must name one of the outputs {run.output_names} for "
            f"each of the inputs {run.states}."
        )
    return tuple(names[path] for path in paths)


def _by_name(states: list[str], fitting: list[list[str]]) -> list[tuple[str, ...]]:
    """The one pairing that names such as h_in and h_out, or h0 and hn, show; or none."""
    stems = {name: name.lower() for names in (states, *fitting) for name in names}
    for affix in _AFFIXES:
        stems = {name: re.sub(affix, "", stem) for name, stem in stems.items()}
        alike = [
            [key for key in keys if stems[key] == stems[name] != ""]
            for name, keys in zip(states, fitting, strict=True)
        ]
        if len(choices := list(islice(_distinct(alike), 2))) == 1:
            return choices
    return []


def _distinct(options: list[list[str]], taken: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The ways to take another item from each list."""
    if len(taken) == len(options):
        yield taken
        return
    for key in options[len(taken)]:
        if key not in taken:
            yield from _distinct(options, (*taken, key))


def _resumes(run: GraphPass) -> bool:
    """Whether reading an input in two parts leads to the state that reading it whole does."""
    inputs = run.signature.probe(run.batch_size or _PROBE_BATCH, 3)
    zeros = run.zeros(len(inputs))
    with suppress(NetworkError):
        middle = run.next_state(run.outputs(inputs[:, :2], zeros))
        whole, resumed, restarted = (
            np.concatenate([it.ravel() for it in run.next_state(run.outputs(*call)).values()])
            for call in ((inputs, zeros), (inputs[:, 2:], middle), (inputs[:, 2:], zeros))
        )
        return mismatch(resumed, whole) < min(ROUNDING, mismatch(restarted, whole))
    return False


def batch_axes(run: GraphPass) -> dict[str, int] | None:
    """Where each state input has its batch, unless a fixed size leaves that open."""
    axes = {}
    for name in run.states:
        shape = run.ports[name].shape
        found = [axis for axis, size in enumerate(shape) if not isinstance(size, int)]
        found = found or [axis for axis, size in enumerate(shape) if size == run.batch_size]
        if len(found) != 1 and run.batch_size != 1:
            return None
        axes[name] = found[0] if found else 0
    return axes


class GraphRecurrence:
    """A state is the state inputs, flattened, and then the raw output that came with them."""

    def __init__(self, run: GraphPass, convention: Convention, axes: dict[str, int]) -> None:
        self._run, self._convention, self._axes = run, convention, axes
        self.shows_steps = "t" in convention.axes
        count = run.batch_size or 1
        self._shapes = {
            name: it.swapaxes(0, axes[name]).shape for name, it in run.zeros(count).items()
        }
        self._ends = np.cumsum([np.prod(shape) // count for shape in self._shapes.values()])
        self.size = int(self._ends[-1]) + convention.values

    def initial(self, blank: np.ndarray) -> States:
        return np.concatenate([np.zeros(self._ends[-1], blank.dtype), blank])[None]

    def feed(self, states: States, inputs: np.ndarray, steps: np.ndarray | None = None) -> States:
        count = len(states)
        least = self._run.batch_size or 1 + (self._convention.batch == "several")
        states, inputs = filled(states, least), filled(inputs, least)
        outputs = self._run.outputs(inputs, self._unpacked(states))
        raw = self._convention.arranged(self._run.results(outputs), inputs)
        if steps is not None:
            steps[:] = raw[:count]
        rows = [
            values.swapaxes(0, self._axes[name]).reshape(len(inputs), -1)
            for name, values in self._run.next_state(outputs).items()
        ]
        return np.concatenate([*rows, raw[:, -1]], axis=1, dtype=raw.dtype)[:count]

    def output(self, states: States) -> np.ndarray:
        return states[:, self._ends[-1] :]

    def hidden(self, states: States) -> np.ndarray:
        return states[:, : self._ends[-1]]

    def _unpacked(self, states: States) -> Arrays:
        columns = np.split(states, self._ends, axis=1)
        return {
            name: values.reshape(-1, *shape[1:]).swapaxes(0, self._axes[name])
            for (name, shape), values in zip(self._shapes.items(), columns, strict=False)
        }
