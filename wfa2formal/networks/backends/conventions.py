"""Finding out, by trial, how a network arranges its inputs and outputs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np

from wfa2formal.errors import NetworkError
from wfa2formal.networks.determinism import Erratic, batch_effect, refuse_batch_effect
from wfa2formal.networks.outputs import mismatch
from wfa2formal.networks.signature import Signature

# Axes are b (batch), t (time) and v (output values).
Order = Literal["bt", "tb", "t"]
Batch = Literal["any", "one", "several"]
Key = str | int
Results = Mapping[Key, np.ndarray]
Run = Callable[[np.ndarray, Order], Results]  # one way to call a network, given batch-first inputs

_USUAL_KEYS = (0, "logits", "log_probs", "probabilities", "probs", "scores", "output", "out")


@dataclass(frozen=True)
class Convention:
    run: Run
    order: Order  # of the input's axes
    key: Key  # of the output among the results
    axes: str  # of the output
    values: int
    batch: Batch  # the batch sizes that the network accepts
    rivals: tuple[Key, ...]  # all results whose shapes fit, if only its position chose `key`

    def steps(self, inputs: np.ndarray) -> np.ndarray:
        """Raw outputs (batch, steps, values); one step if the network shows only the last."""
        count, length = inputs.shape[:2]
        axes = self.axes + "t" * ("t" not in self.axes)
        sizes = {"b": count, "t": length if "t" in self.axes else 1, "v": self.values}
        output = self.run(inputs, self.order)[self.key]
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


def arranged(inputs: np.ndarray, order: Order) -> np.ndarray:
    return inputs if order == "bt" else inputs.swapaxes(0, 1) if order == "tb" else inputs[0]


def find_convention(runs: Sequence[Run], signature: Signature, key: Key | None) -> Convention:
    """The first way to call the network that reads each input apart from the rest of its batch."""
    # Sizes that cannot be mistaken for each other or for the number of labels.
    count, length = (7, 13) if len(signature.labels) in (5, 11, 55) else (5, 11)
    inputs = signature.framed(signature.probe(count, length - signature.frame_length))
    failures: list[NetworkError] = []
    forgetful: list[Convention] = []
    for run in runs:
        for layout in _working(run, inputs, len(signature.labels), key, failures):
            # Under a wrong reading, time is taken for the batch and only the last token counts.
            if mismatch(layout.last(inputs), layout.last(_other_past(inputs))):
                return layout
            forgetful.append(layout)
    if forgetful:
        return forgetful[0]
    # A complaint about the results says more than a crash, which any wrong trial may cause.
    raise max(failures, key=lambda error: error.__cause__ is None)


def _other_past(inputs: np.ndarray) -> np.ndarray:
    return np.concatenate([np.roll(inputs[:, :-1], 1, axis=0), inputs[:, -1:]], axis=1)


def _working(
    run: Run, inputs: np.ndarray, labels: int, key: Key | None, failures: list[NetworkError]
) -> list[Convention]:
    """Layouts for whole batches, best first; failing those, layouts for one input at a time."""
    plans: list[tuple[np.ndarray, tuple[Order, ...]]]
    plans = [(inputs, ("bt", "tb")), (inputs[:1], ("t", "bt", "tb"))]
    for rows, orders in plans:
        trials = []
        for order in orders:
            try:
                trials += [_tried(found, inputs) for found in _read(run, order, rows, labels, key)]
            except Erratic:
                raise
            except NetworkError as error:
                failures.append(error)
        if trials:
            least = min(effect for effect, _ in trials)
            refuse_batch_effect(least)
            return [layout for effect, layout in trials if effect == least]
    return []


def _tried(layout: Convention, inputs: np.ndarray) -> tuple[float, Convention]:
    if layout.batch == "any":
        try:
            layout.last(inputs[:1])
        except NetworkError:
            layout = replace(layout, batch="several")  # a bare `squeeze()` drops a batch of one
    return batch_effect(layout.last, inputs), layout


def _read(
    run: Run, order: Order, inputs: np.ndarray, labels: int, key: Key | None
) -> Iterator[Convention]:
    """The readings of the results' shapes that fit the labels."""
    results, (count, length) = run(inputs, order), inputs.shape[:2]
    if key is not None and key not in results:
        raise NetworkError(f"`output_key` is {key!r}, but the network returns {list(results)}.")
    meanings = {count * length: ["bt", "tb"], count: ["b"], length: ["t"], labels: ["v"]}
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
    usual = [name for name in _USUAL_KEYS if name in fits]
    if len(fits) > 1 and not usual:
        raise NetworkError(
            f"The network's results {list(fits)} could each be its output. Name one as "
            "`output_key`."
        )
    name = (usual or list(fits))[0]
    rivals = tuple(fits) if name == 0 and len(fits) > 1 else ()
    for axes in fits[name]:
        missing = "".join(axis for axis in "bv" if axis not in axes)
        values = labels if "v" in axes else 1
        batch: Batch = "any" if count > 1 else "one"
        yield Convention(run, order, name, axes + missing, values, batch, rivals)
