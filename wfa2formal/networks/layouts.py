"""Finding out, by trial, how a network arranges its inputs and outputs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from wfa2formal.errors import NetworkError
from wfa2formal.networks.outputs import mismatch, shown
from wfa2formal.networks.signature import Signature

# Axes are b (batch), t (time) and v (output values).
Order = Literal["bt", "tb", "t"]
Key = str | int
Results = Mapping[Key, np.ndarray]
Run = Callable[[np.ndarray, Order], Results]  # takes batch-first inputs

TOLERANCE = 1e-3
_USUAL_KEYS = ("logits", "log_probs", "probabilities", "probs", "scores", "output", "out")


@dataclass(frozen=True)
class Layout:
    order: Order  # of the input's axes
    key: Key  # of the output among the results
    axes: str  # of the output
    values: int
    batched: bool

    def steps(self, results: Results, count: int, length: int) -> np.ndarray:
        """Raw outputs (batch, steps, values); one step if the network shows only the last."""
        axes = self.axes + "t" * ("t" not in self.axes)
        sizes = {"b": count, "t": length if "t" in self.axes else 1, "v": self.values}
        output = results[self.key]
        if output.size != count * sizes["t"] * self.values:
            raise NetworkError(
                f"The network's output has the unexpected shape {output.shape} for {count} inputs "
                f"of {length} steps. It must accept inputs of any length."
            )
        return output.reshape([sizes[axis] for axis in axes]).transpose([*map(axes.index, "btv")])

    def last(self, run: Run, inputs: np.ndarray) -> np.ndarray:
        """Raw outputs after whole inputs."""
        if not self.batched and len(inputs) > 1:
            return np.concatenate([self.last(run, row[None]) for row in inputs])
        return self.steps(run(inputs, self.order), *inputs.shape[:2])[:, -1]


def arranged(inputs: np.ndarray, order: Order) -> np.ndarray:
    return inputs if order == "bt" else inputs.swapaxes(0, 1) if order == "tb" else inputs[0]


def find_layout(run: Run, signature: Signature, key: Key | None) -> Layout:
    """The layout under which each input gets the same answer in a batch as alone."""
    labels = len(signature.labels)
    # Sizes that cannot be mistaken for each other or for the number of labels.
    count, length = (7, 13) if labels in (5, 11, 55) else (5, 11)
    inputs = signature.probe(count, length)
    failures: list[NetworkError] = []
    trials: list[tuple[float, Layout]] = []
    orders: tuple[Order, ...] = ("bt", "tb")
    for order in orders:
        try:
            for layout in _layouts(run(inputs, order), order, count, length, labels, key):
                together = repeatable(lambda rows, at=layout: at.last(run, rows), inputs)
                alone = np.concatenate([layout.last(run, row[None]) for row in inputs])
                trials.append((mismatch(together, alone), layout))
        except NotRepeatable:
            raise
        except NetworkError as error:
            failures.append(error)
    if trials:
        gap, layout = min(trials, key=lambda trial: trial[0])
        if gap <= TOLERANCE:
            return layout
        failures.append(
            NetworkError(
                "The network's output for an input depends on the other inputs in its batch. Look "
                "for a softmax, mean or `view` along the wrong axis, or a wrong `batch_first`."
            )
        )
    else:
        try:
            layout = next(_layouts(run(inputs[:1], "t"), "t", 1, length, labels, key))
            repeatable(lambda rows: layout.last(run, rows), inputs)
            return layout
        except NetworkError as error:
            failures.append(error)
    raise max(failures, key=lambda error: error.__cause__ is None)


class NotRepeatable(NetworkError):
    """Two calls on the same input differ."""


def repeatable(call: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray) -> np.ndarray:
    """The raw outputs for `inputs`, provided that a second call gives them again."""
    first, second = call(inputs).copy(), call(inputs)
    if mismatch(first, second) > 1e-6:
        row = np.abs(first - second).sum(axis=1).argmax()
        raise NotRepeatable(
            f"The network gives different outputs for the same input: {shown(first[row])}, then "
            f"{shown(second[row])}. Likely causes are dropout that stays on in eval mode "
            "(`F.dropout` without `training=self.training`), a random initial state, or a state "
            "kept from one call to the next."
        )
    return first


def _layouts(
    results: Results, order: Order, count: int, length: int, labels: int, key: Key | None
) -> Iterator[Layout]:
    """The readings of the results' shapes that fit the labels."""
    if key is not None and key not in results:
        raise NetworkError(f"`output_key` is {key!r}, but the network returns {list(results)}.")
    meanings = {count: ["b"], length: ["t"], count * length: ["bt", "tb"], labels: ["v"]}
    fits: dict[Key, list[str]] = {}
    for name in results if key is None else [key]:
        sizes = [size for size in results[name].shape if size != 1]
        for parts in product(*(meanings.get(size, []) for size in sizes)):
            axes = "".join(parts)
            complete = ("b" in axes or count == 1) and ("v" in axes or labels == 2)
            if complete and len(set(axes)) == len(axes):
                fits.setdefault(name, []).append(axes)
    if not fits:
        shapes = ", ".join(str(output.shape) for output in results.values()) or "no float array"
        raise NetworkError(
            f"For {count} inputs of {length} steps the network returns {shapes}, which does not "
            f"fit {labels} labels. Give one label for each output value, or two for a single value."
        )
    usual = [name for name in (0, *_USUAL_KEYS) if name in fits]
    if len(fits) > 1 and not usual:
        raise NetworkError(
            f"The network's results {list(fits)} could each be its output. Name one as "
            "`output_key`."
        )
    name = (usual or list(fits))[0]
    for axes in fits[name]:
        missing = "".join(axis for axis in "bv" if axis not in axes)
        yield Layout(order, name, axes + missing, labels if "v" in axes else 1, count > 1)
