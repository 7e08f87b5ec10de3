"""An automaton from plain arrays, for those who made it with another tool."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, eye_array

from wfa2formal import __version__
from wfa2formal.alphabet import Alphabet, Task
from wfa2formal.automata.automaton import Automaton
from wfa2formal.automata.data import RowSource
from wfa2formal.automata.provenance import Provenance
from wfa2formal.errors import AutomatonError, suggestion

ROUNDING = 1e-5  # a row this close to summing to 1, as a float32 softmax is, is rescaled


def from_arrays(
    transitions: ArrayLike,
    outputs: ArrayLike,
    *,
    tokens: Iterable[Any],
    labels: Iterable[Any],
    start: int = 0,
    task: Task = "classifier",
    state_names: Iterable[Any] | None = None,
    stop_label: str | None = None,
) -> Automaton:
    """An automaton that can be checked and exported with no network.

    `transitions` is (states, tokens) next states, for a Moore machine, or (states, tokens, states)
    probabilities, for a weighted automaton. `outputs` is each state's label, by name or number,
    or (states, labels) probabilities. `stop_label` is a language model's label for the end.

    >>> parity = from_arrays([[0, 1], [1, 0]], [0, 1], tokens="ab", labels=["even", "odd"])
    >>> parity.predict(["a b", "b a b"])
    ['odd', 'even']
    """
    tokens, labels = _names(tokens, "token"), _names(labels, "label")
    table = _array(transitions, "transitions")
    states = len(table) if table.ndim else 0
    shapes = (states, len(tokens)), (states, len(tokens), states)
    if not table.size or table.shape not in shapes or table.dtype.kind not in "biuf":
        raise AutomatonError(
            f"`transitions` has shape {table.shape} and type {table.dtype}. With {len(tokens)} "
            f"tokens it needs next states of shape (states, {len(tokens)}), or probabilities of "
            f"shape (states, {len(tokens)}, states)."
        )
    rows, row_of = _next_states(table, tokens) if table.ndim == 2 else _distributions(table)
    first, token_class = _distinct(row_of.T)
    scores = _scores(_array(outputs, "outputs"), states, labels)
    return Automaton(
        kind="moore" if table.ndim == 2 else "wfa",
        task=task,
        alphabet=Alphabet(tokens),
        labels=labels,
        start=start,
        token_class=token_class,
        row_of=row_of[:, first],
        rows=rows,
        row_source=np.full((states, len(first)), RowSource.GUESSED),
        top=scores.argmax(axis=1),
        scores=scores,
        final=scores,
        provenance=Provenance("arrays", __version__),
        state_names=None if state_names is None else _names(state_names, "state"),
        stop_label=stop_label,
    )


def _names(values: Iterable[Any], what: str) -> tuple[str, ...]:
    if isinstance(values, set | frozenset) or not isinstance(values, Iterable):
        raise AutomatonError(f"Give the {what}s in order, as a list.")
    names: dict[str, None] = {}
    for name in map(str, values):
        if name in names:
            raise AutomatonError(f"Two {what}s are called {name!r}. Give each its own name.")
        names[name] = None
    return tuple(names)


def _array(values: ArrayLike, name: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise AutomatonError(f"`{name}` is no rectangular array: {error}") from error
    return np.asarray(values, object) if array.dtype.kind == "U" else array  # names stay exact


def _next_states(table: np.ndarray, tokens: tuple[str, ...]) -> tuple[csr_array, np.ndarray]:
    wrong = ~np.isin(table, np.arange(len(table)))
    if wrong.any():
        state, token = np.argwhere(wrong)[0]
        raise AutomatonError(
            f"From state {state} the token {tokens[token]!r} leads to {table[state, token]}. "
            f"Each token needs a next state from 0 to {len(table) - 1}."
        )
    return eye_array(len(table), format="csr"), table.astype(np.int64)


def _distributions(table: np.ndarray) -> tuple[csr_array, np.ndarray]:
    """The distinct rows. One that is no distribution is left for `Automaton` to name."""
    flat = table.reshape(-1, len(table))
    first, row_of = _distinct(flat)
    weights = flat[first].astype(np.float64)
    sums = weights.sum(axis=1, keepdims=True)
    np.divide(weights, sums, out=weights, where=np.abs(sums - 1) <= ROUNDING)
    return csr_array(weights), row_of.reshape(table.shape[:2])


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first occurs, and each row's number among those, in that order."""
    numbers: dict[bytes, int] = {}
    inverse = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])
    return np.unique(inverse, return_index=True)[1], inverse


def _scores(outputs: np.ndarray, states: int, labels: tuple[str, ...]) -> np.ndarray:
    if outputs.shape == (states,):
        return (_tops(outputs.tolist(), labels)[:, None] == np.arange(len(labels))).astype(float)
    if not labels or outputs.shape != (states, len(labels)) or outputs.dtype.kind not in "biuf":
        raise AutomatonError(
            f"`outputs` has shape {outputs.shape}. It needs a label for each of the {states} "
            f"states, or probabilities of shape ({states}, {len(labels)})."
        )
    wrong = ~((outputs >= 0) & (outputs <= 1))
    if wrong.any():
        state, label = np.argwhere(wrong)[0]
        raise AutomatonError(
            f"State {state} gives the label {labels[label]!r} the score {outputs[state, label]:g}. "
            "Scores are probabilities from 0 to 1; apply a softmax to logits first."
        )
    # Thresholds are compared at the scores' own precision, so float32 stays as it is.
    return outputs.astype(np.float32 if outputs.dtype == np.float32 else np.float64)


def _tops(outputs: list[Any], labels: tuple[str, ...]) -> np.ndarray:
    named = {label: number for number, label in enumerate(labels)}
    tops = []
    for state, output in enumerate(outputs):
        readings = {named[str(output)]} if str(output) in named else set()
        if isinstance(output, int | float) and output in range(len(labels)):
            readings.add(int(output))
        if len(readings) > 1:
            raise AutomatonError(
                f"The output {output!r} of state {state} is one label's name and another's "
                "number. Give the outputs as strings."
            )
        if not readings:
            raise AutomatonError(
                f"The output {output!r} of state {state} is neither a label nor a number from 0 "
                f"to {len(labels) - 1}.{suggestion(str(output), labels)}"
            )
        tops.append(readings.pop())
    return np.array(tops)
