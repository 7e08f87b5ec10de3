"""The invariants of an automaton. Storm checks none of them, so they are checked here."""

from dataclasses import fields
from typing import get_args

import numpy as np

from wfa2formal.alphabet import Task
from wfa2formal.automata.data import KINDS, AutomatonData
from wfa2formal.errors import AutomatonError
from wfa2formal.sequences import Sequences

ROW_TOLERANCE = 1e-9  # far above float64's rounding, and far below float32's


def validate(automaton: AutomatonData) -> None:
    """Raise an `AutomatonError` that names the first flaw."""
    if automaton.kind not in KINDS or automaton.task not in get_args(Task):
        raise AutomatonError(f"Unknown kind {automaton.kind!r} or task {automaton.task!r}.")
    for what, names in ("label", automaton.labels), ("token", automaton.alphabet.tokens):
        if not names or len(set(names)) < len(names) or set(map(type, names)) != {str}:
            raise AutomatonError(f"An automaton needs at least one {what}, all distinct strings.")
    _validate_arrays(automaton)
    _validate_rows(automaton)
    _validate_sample_records(automaton)


def validate_records(automaton: AutomatonData) -> None:
    """Check the parts that only a stranger's file could get wrong."""
    alphabet, record = automaton.alphabet, automaton.provenance
    texts = [
        *(record.method, record.version, record.network_digest, record.sample_digest),
        *(record.stopped, *record.notes, *record.settings.keys(), alphabet.tokenizer.source),
        *(*alphabet.markers, *(automaton.state_names or ())),
    ]
    numbers: list[float] = [record.seed or 0, record.sample_sequences, *(alphabet.marker_ids or ())]
    for fidelity in record.fidelity.values():
        label, confusion = fidelity.constant_label, np.array(fidelity.confusion)
        _indices("confusion", confusion[:, :2], (len(confusion), 2), len(automaton.labels))
        texts.append(label)
        numbers += fidelity.row_shares.values()
        numbers += (
            getattr(fidelity, it.name) for it in fields(fidelity) if it.type in (int, float)
        )
    codebook, scale = alphabet.codebook, alphabet.scale
    if not (
        set(map(type, texts)) == {str}
        and set(map(type, numbers)) <= {int, float}
        and alphabet.unknown in (None, *alphabet.tokens)
        and alphabet.tokenizer.kind in ("words", "characters", "huggingface", "python")
        and (codebook is None or (codebook.ndim == 2 and len(codebook) == len(alphabet)))
        and (scale is None or (codebook is not None and scale.shape == codebook.shape[1:]))
        and isinstance(alphabet.normalise, bool | None)
    ):
        raise AutomatonError("Its description holds a value of the wrong kind.")


def _validate_arrays(automaton: AutomatonData) -> None:
    states, labels, rows = automaton.states, len(automaton.labels), automaton.rows
    if automaton.row_of.ndim != 2 or rows.shape[1] != states:
        raise AutomatonError(f"The transitions do not range over the {states} states.")
    table = (states, automaton.classes)
    _indices("start", np.asarray(automaton.start), (), states)
    _indices("top", automaton.top, (states,), labels)
    _indices("token_class", automaton.token_class, (len(automaton.alphabet),), automaton.classes)
    _indices("row_of", automaton.row_of, table, rows.shape[0])
    _indices("row_source", automaton.row_source, table, 3)
    _indices("row targets", rows.indices, rows.data.shape, states)
    if not np.bincount(automaton.token_class, minlength=automaton.classes).all():
        raise AutomatonError("A token class holds no token.")
    for name, values in ("scores", automaton.scores), ("final", automaton.final):
        if values.shape != (states, labels) or not np.isfinite(values).all():
            raise AutomatonError(f"`{name}` needs {states} x {labels} finite numbers.")
    if automaton.state_names is not None and len(automaton.state_names) != states:
        raise AutomatonError(f"`state_names` needs a name for each of the {states} states.")
    if automaton.stop_label not in (None, *automaton.labels):
        raise AutomatonError(f"The stop label {automaton.stop_label!r} is not a label.")


def _validate_rows(automaton: AutomatonData) -> None:
    rows = automaton.rows
    sizes = np.diff(rows.indptr)
    if rows.dtype != np.float64 or (sizes < 0).any():
        raise AutomatonError("The transition rows must be a well-formed float64 CSR array.")
    sums = rows @ np.ones(automaton.states)
    wrong = ~(np.abs(sums - 1) <= ROW_TOLERANCE)
    wrong[np.searchsorted(rows.indptr, np.flatnonzero(rows.data <= 0), side="right") - 1] = True
    if wrong.any():
        row = int(wrong.argmax())
        weights = rows.data[rows.indptr[row] : rows.indptr[row + 1]]
        least = f", and one is {weights.min():g}" if (weights <= 0).any() else ""
        raise AutomatonError(
            f"The weights {_place(automaton, row)} sum to {sums[row]:.12g}{least}. "
            "Each row needs positive weights that sum to 1."
        )
    if automaton.kind == "moore" and not automaton.deterministic:
        raise AutomatonError(
            f"There are several targets {_place(automaton, int(sizes.argmax()))}. "
            "A Moore machine has one; use the kind 'wfa'."
        )


def _validate_sample_records(automaton: AutomatonData) -> None:
    states, tokens, labels = automaton.states, len(automaton.alphabet), len(automaton.labels)
    if (observed := automaton.observed) is not None:
        nodes, steps = automaton.nodes(observed=True), (observed.count.size,)
        size = nodes.state.size
        _indices("observed states", nodes.state, (size,), states)
        _indices("observed labels", nodes.top, (size,), labels)
        _indices("observed sources", observed.source, steps, size)
        _indices("observed tokens", observed.token, steps, tokens)
        _indices("observed targets", observed.target, steps, size)
        _indices("observed counts", observed.count - 1, steps, 2**53)
        _indices("observed ends", observed.ends, (size,), 2**53)
        if not observed.visits[np.append(observed.target, nodes.start)].all():
            raise AutomatonError("The observed counts enter a state, but neither leave nor end.")
    if automaton.examples is not None:
        _sequences("examples", automaton.examples, states, tokens)
    if automaton.ranges is not None:
        low, high = automaton.ranges
        if not (low.shape == high.shape == (states, labels + 1) and (low <= high).all()):
            raise AutomatonError(f"`ranges` needs {states} x {labels + 1} pairs, each in order.")
    if automaton.fingerprint is not None:
        inputs, scores = automaton.fingerprint
        _sequences("fingerprint", inputs, len(scores), tokens)
        if scores.shape != (len(inputs), labels):
            raise AutomatonError(f"`fingerprint` needs {labels} scores for each input.")


def _sequences(name: str, sequences: Sequences, count: int, tokens: int) -> None:
    size = sequences.tokens.size
    _indices(name, sequences.tokens, (size,), tokens)
    _indices(f"{name} offsets", sequences.offsets, (count + 1,), size + 1)
    _indices(f"{name} lengths", sequences.lengths, (count,), size + 1)


def _indices(name: str, values: np.ndarray, shape: tuple[int, ...], bound: int) -> None:
    if values.shape != shape or values.dtype.kind not in "iu":
        raise AutomatonError(
            f"`{name}` needs integers of shape {shape}, not {values.dtype} of shape {values.shape}."
        )
    if values.size and not (values.min() >= 0 and values.max() < bound):
        raise AutomatonError(f"`{name}` has an entry outside 0 to {bound - 1}.")


def _place(automaton: AutomatonData, row: int) -> str:
    users = np.argwhere(automaton.row_of == row)
    if not len(users):
        return f"in the unused row {row}"
    state, token_class = users[0]
    token = automaton.alphabet.tokens[int((automaton.token_class == token_class).argmax())]
    return f"from state {automaton.state_name(state)} on the token {token!r}"
