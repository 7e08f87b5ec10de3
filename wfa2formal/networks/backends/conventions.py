"""Finding out, by trial, how a network is called and which of its results is the output.

A wrong convention often runs without an error, so running is no evidence. A convention counts only
if every token can reach the output, and it is used only if no other that counts answers otherwise.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal

import numpy as np

from wfa2formal.errors import NetworkError
from wfa2formal.networks.backends.arguments import ForwardPass
from wfa2formal.networks.determinism import ROUNDING, Erratic, require_deterministic
from wfa2formal.networks.outputs import convert, mismatch
from wfa2formal.networks.signature import Signature

OUTPUT_NAMES = ("logits", "log_probs", "probabilities", "probs")
_VAGUE_NAMES = ("scores", "output", "out")
# (batch, steps). No size or product occurs twice, so the labels collide with one pair at most,
# and no fixed size can pass for an axis in two of them.
_SHAPES = ((5, 11), (7, 13), (4, 6))
# A first, a middle and a last token: few enough for a forgetful network to show them all.
_REACH_SHAPE = (32, 3)
# Long, so that little of the padding reaches the tokens through a backward layer. More padding
# than tokens, so that a length counted from the wrong value of a mask ends in the padding.
_TOKENS, _PADDING = 24, 26
_SUMMING_NOISE = 1e-5  # what adding the same numbers in another order may change
_QUANTISING_NOISE = 0.05  # a few steps of a 7-bit scale
_CLEARLY_LESS = 0.3  # a backward layer lets some padding through, so the leak need not be 0


class Ambiguous(NetworkError):
    """The evidence leaves open what a card key must settle."""


class Uncallable(NetworkError):
    """The network failed on the very first input."""


class Misfit(NetworkError):
    """No result has the shape of an output."""


class Unreached(NetworkError):
    """A token has no effect on the output."""


@dataclass(frozen=True)
class Convention:
    run: ForwardPass
    key: str  # of the output among the results
    axes: str  # of the output: b (batch), t (time) and v (values)
    values: int
    batch: Literal["any", "one", "several"]  # the batch sizes that the network accepts

    @property
    def settings(self) -> dict[str, Any]:
        return self.run.settings | {"output_key": self.key}

    def steps(self, inputs: np.ndarray) -> np.ndarray:
        """Raw outputs (batch, steps, values); one step if the network shows only the last."""
        if not (size := self.run.batch_size):
            return self.arranged(self.run(inputs), inputs)
        batches = (filled(inputs[at : at + size], size) for at in range(0, len(inputs), size))
        return np.concatenate([self.arranged(self.run(it), it) for it in batches])[: len(inputs)]

    def arranged(self, results: dict[str, np.ndarray], inputs: np.ndarray) -> np.ndarray:
        """The output among the results of one call, with the axes (batch, steps, values)."""
        count, length = inputs.shape[:2]
        axes = self.axes + "t" * ("t" not in self.axes)
        sizes = {"b": count, "t": length if "t" in self.axes else 1, "v": self.values}
        output = results.get(self.key, np.empty(0))
        if output.size != count * sizes["t"] * self.values:
            raise NetworkError(
                f"The network's output has the unexpected shape {output.shape} for {count} inputs "
                f"of {length} steps. It must accept inputs of any length."
            )
        return output.reshape([sizes[axis] for axis in axes]).transpose([*map(axes.index, "btv")])

    def last(self, inputs: np.ndarray) -> np.ndarray:
        """Raw outputs after whole inputs."""
        if self.batch == "one" and len(inputs) > 1:
            return np.concatenate([self.last(row[None]) for row in inputs])
        if self.batch == "several" and len(inputs) == 1:
            return self.last(inputs.repeat(2, axis=0))[:1]
        return self.steps(inputs)[:, -1]


def filled(rows: np.ndarray, size: int) -> np.ndarray:
    """A batch of at least that size, made up with copies of its last row."""
    return np.concatenate([rows, rows[-1:].repeat(max(size - len(rows), 0), axis=0)])


def find_convention(groups: Iterable[Sequence[ForwardPass]]) -> Convention:
    """The one convention with evidence, from the first group of passes that has any."""
    failures: list[NetworkError] = []
    for runs in groups:
        errors: dict[int, NetworkError] = {}
        batched = {index: run for index, run in enumerate(runs) if run.axes != "time"}
        found = _supported(batched, errors, alone=False)
        failures += errors.values()
        erratic = [index for index, error in errors.items() if isinstance(error, Erratic)]
        # A network that mixes the inputs of a batch is not mended by giving it one at a time.
        if not found and all(runs[index].stepwise for index in erratic):
            rest = {index: run for index, run in enumerate(runs) if index not in erratic}
            found = _supported(rest, errors, alone=True)
            failures += errors.values()
        if found:
            return _only(_least_leaking(found))
    # The trial that came furthest says most; a crash is what any wrong trial may cause.
    kinds = {Erratic: 4, Ambiguous: 3, Unreached: 2, Misfit: 1, Uncallable: -1}
    raise max(failures, key=lambda error: kinds.get(type(error), 0))


def _supported(
    runs: dict[int, ForwardPass], errors: dict[int, NetworkError], *, alone: bool
) -> list[Convention]:
    found: list[Convention] = []
    for index, run in runs.items():
        try:
            outputs = _outputs(run, alone)
        except NetworkError as error:
            errors[index] = error
            continue
        passed = {}
        for convention in outputs:
            try:
                passed[convention.key, convention.axes] = _tested(convention)
            except NetworkError as error:
                if not isinstance(errors.get(index), Erratic):
                    errors[index] = error
        keys = list(dict.fromkeys(convention.key for convention in outputs))
        if passed and len({key for key, _ in passed}) < len(keys):
            # A fault in one head must not make another the output.
            raise _ambiguity([{"output_key": key} for key in keys])
        found += passed.values()
    return found


def _outputs(run: ForwardPass, alone: bool) -> list[Convention]:
    """A convention for each result that may be the output, and each meaning of its axes."""
    signature, labels = run.signature, len(run.signature.labels)
    shapes = [shape for shape in _SHAPES if labels not in (*shape, shape[0] * shape[1])]
    size = run.batch_size or int(alone)
    one, other = (_fits(run, size or count, length) for count, length in shapes[:2])
    fits = [fit for fit in one if fit in other]
    if not fits:
        raise Misfit("The shapes of the network's results do not follow those of its inputs.")
    widths = {key: labels if "v" in axes else 1 for key, axes in fits}
    keys = list(widths)
    if signature.output_key is None:
        keys = _named(keys, OUTPUT_NAMES) or run.likely_outputs(widths)
        keys = _named(keys, _VAGUE_NAMES) or keys
    batch: Literal["one", "any"] = "one" if size == 1 else "any"
    return [
        Convention(run, key, axes + "".join(a for a in "bv" if a not in axes), widths[key], batch)
        for key, axes in fits
        if key in keys
    ]


def _named(keys: list[str], names: tuple[str, ...]) -> list[str]:
    return [key for key in keys if key.rpartition(".")[2] in names]


def _fits(run: ForwardPass, count: int, length: int) -> list[tuple[str, str]]:
    """The results whose shapes fit the labels, each with the meanings that its axes may have."""
    signature, labels = run.signature, len(run.signature.labels)
    try:
        results = run(signature.framed(signature.probe(count, length - signature.frame_length)))
    except NetworkError as error:
        raise Uncallable(run.first_failure(error)) from error
    wanted = "" if signature.output_key is None else f"{signature.output_key}."
    keys = [key for key in results if f"{key}.".startswith(wanted)]
    if wanted and not keys:
        raise Misfit(
            f"`output_key` is {signature.output_key!r}, but the network returns {list(results)}."
        )
    meanings: dict[int, list[str]] = {count * length: ["bt", "tb"]} if count > 1 else {}
    for size, axis in (count, "b"), (length, "t"), (labels, "v"):
        meanings.setdefault(size, []).append(axis)  # a fixed batch size may equal another
    fits = []
    for key in keys:
        for parts in product(*(meanings.get(size, []) for size in results[key].shape if size != 1)):
            axes = "".join(parts)
            complete = ("b" in axes or count == 1) and ("v" in axes or labels == 2)
            if complete and len(set(axes)) == len(axes):
                fits.append((key, axes))
    if not fits:
        shapes = ", ".join(str(output.shape) for output in results.values()) or "no float array"
        raise Misfit(
            f"For {count} inputs of {length} steps the network returns {shapes}, which does not "
            f"fit {labels} labels. Give one label for each output value, or two for a single value."
        )
    return fits


def trial_inputs(signature: Signature) -> np.ndarray:
    """The batch on which a convention must be deterministic."""
    return signature.framed(signature.probe(*_SHAPES[0]))


def _tested(convention: Convention) -> Convention:
    signature = convention.run.signature
    inputs = trial_inputs(signature)
    if convention.batch == "any":
        try:
            convention.last(inputs[:1])
        except NetworkError:
            convention = replace(convention, batch="several")  # `squeeze()` drops a batch of one
    # The card's word excuses forgetting; for one step a call, only if it covers the state too.
    carries = convention.run.stepwise and "state" in convention.run.arguments.values()
    excused = signature.input_axes is not None and not (carries and signature.state_key is None)
    if not excused and (step := _unreached_step(convention)):
        raise Unreached(
            f"No way was found to call the network in which every token reaches the output: with "
            f'the axes "{convention.run.axes}", token {step} of {_REACH_SHAPE[1]} has no effect. '
            "If it takes one step a call, it must take its state as an argument and return the "
            "next one. If it really ignores that token, say how it is called with `input_axes`, "
            'such as "batch,time", "time,batch" or, for one step a call, "batch"; and set '
            "`state_key` to [] if its state argument is idle."
        )
    if convention.run.guessed and not _hides_padding(convention):
        raise Unreached(
            "The network takes a tuple, and an item of it is not shown to be lengths or a mask: "
            "it does not hide padding. Give `forward` separate arguments, such as `lengths` or "
            "`mask`, and a default for any other."
        )
    require_deterministic(convention.last, inputs)
    return convention


def _hides_padding(convention: Convention) -> bool:
    """Whether the steps that lengths or a mask leave out have no effect on any output."""
    run = replace(convention.run, padding=_PADDING)
    one, other = np.split(run.signature.probe(2 * _SHAPES[0][0], _TOKENS + _PADDING), 2)
    other[:, :_TOKENS] = one[:, :_TOKENS]
    rows = slice(1 if convention.batch == "one" else None)
    with run.generic_weights():
        return not mismatch(run(one[rows])[convention.key].copy(), run(other[rows])[convention.key])


def _unreached_step(convention: Convention) -> int | None:
    """The first step, from 1, from which no token can reach the output, whatever the weights."""
    if _idle_step(convention) is None:
        return None
    with convention.run.generic_weights():
        return _idle_step(convention)


def _idle_step(convention: Convention) -> int | None:
    signature = convention.run.signature
    inputs = signature.probe(*_REACH_SHAPE)
    usual = convention.last(signature.framed(inputs)).copy()
    for step in range(inputs.shape[1]):
        changed = np.delete(inputs, step, axis=1)  # all that can be done with a single token
        if len(signature.input_ids) != 1:
            changed = inputs.copy()
            changed[:, step] = np.roll(inputs[:, step], 1, axis=0)
        if not mismatch(usual, convention.last(signature.framed(changed))):
            return step + 1
    # Through the scales, a token reaches even the outputs of other inputs; but its place does not.
    if convention.run.quantised:
        swapped = convention.last(signature.framed(inputs[:, [1, 0, 2]]))
        return None if mismatch(usual, swapped) > _SUMMING_NOISE else 1
    return None


def _least_leaking(found: list[Convention]) -> list[Convention]:
    """Without those whose mask clearly lets more of the padding through than another's."""
    if len({convention.settings.get("mask") for convention in found}) == 1:
        return found
    leaks = [_leak(convention) for convention in found]
    best = found[int(np.argmin(leaks))].settings["mask"]
    others = [leak for leak, it in zip(leaks, found, strict=True) if it.settings["mask"] != best]
    if min(leaks) < min(_CLEARLY_LESS * min(others), 1):
        return [convention for convention in found if convention.settings["mask"] == best]
    return found


def _leak(convention: Convention) -> float:
    """How much the steps that are masked as padding move the output, relative to the others."""
    if convention.run.stepwise:
        return np.inf
    padded = replace(convention, run=replace(convention.run, padding=_PADDING))
    one, other = np.split(convention.run.signature.probe(32, _TOKENS + _PADDING), 2)

    def output(tokens: np.ndarray, padding: np.ndarray) -> np.ndarray:
        inputs = np.concatenate([tokens[:, :_TOKENS], padding[:, _TOKENS:]], axis=1)
        batches = inputs[:, None] if convention.batch == "one" else [inputs]
        return np.concatenate([padded.steps(batch)[:, 0] for batch in batches])

    try:
        usual = output(one, one)
        by_padding, by_tokens = (
            mismatch(usual, output(*it)) for it in ((one, other), (other, one))
        )
    except NetworkError:
        return np.inf
    return by_padding / by_tokens if by_tokens else np.inf


def _only(found: list[Convention]) -> Convention:
    """The first convention, provided that all others give its answers."""
    signature = found[0].run.signature
    # Forgetting is no longer excused where another convention remembers.
    if len(found) > 1 and signature.input_axes is not None:
        found = [it for it in found if not _unreached_step(it)] or found
    first, *rest = found
    probes = [signature.framed(signature.probe(*shape)) for shape in (_REACH_SHAPE, _SHAPES[1])]
    for weights in (nullcontext(), first.run.generic_weights()) if rest else ():
        with weights:
            rivals = [other for other in rest if not all(_agree(first, other, it) for it in probes)]
        if rivals:
            raise _ambiguity([convention.settings for convention in (first, *rivals)])
    return first


def _agree(one: Convention, other: Convention, inputs: np.ndarray) -> bool:
    def forms(convention: Convention) -> Iterator[np.ndarray]:
        raw = convention.last(inputs).copy()
        if one.key == other.key:
            yield raw
            return
        # Logits and their probabilities are the same output.
        for scores in convert(raw, "logits").scores, convert(raw, "probabilities").scores:
            if not np.isnan(scores).any():
                yield scores

    # Whole inputs are quantised with other scales than single steps.
    rescaled = one.run.quantised and one.key == other.key and one.run.stepwise < other.run.stepwise
    tolerance = _QUANTISING_NOISE if rescaled else ROUNDING
    return any(mismatch(*pair) <= tolerance for pair in product(forms(one), forms(other)))


def _ambiguity(settings: list[dict[str, Any]]) -> Ambiguous:
    choices = []
    for key in dict.fromkeys(key for one in settings for key in one):
        values = dict.fromkeys(json.dumps(one[key]) for one in settings if key in one)
        if len(values) > 1:
            choices.append(f"`{key}` to {' or '.join(list(values)[:6])}")
    return Ambiguous(
        "The network can be read in several ways that give different answers. "
        + (
            f"Set {', and '.join(choices)}, as it was trained."
            if choices
            else "Return its output with separate axes for the batch, the steps and the labels."
        )
    )
