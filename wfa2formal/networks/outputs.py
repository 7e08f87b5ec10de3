"""From a network's own output values to probabilities and a top label."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from wfa2formal.errors import NetworkError

OutputKind = Literal["logits", "log-probabilities", "probabilities", "sigmoid"]
Conversion = OutputKind | Literal["sigmoid-logits"]

_SUM_TOLERANCE = 0.01  # wide enough for half precision
_CACHED_VALUES = 1 << 17
_STEP_AT_ONE = 2.0**-24  # between float32 values just below 1


class Outputs(NamedTuple):
    scores: np.ndarray  # (inputs, labels) float32 probabilities
    top: np.ndarray  # (inputs,) the first maximum of the network's own output

    def at(self, rows: np.ndarray) -> "Outputs":
        return Outputs(self.scores[rows], self.top[rows])


def convert(raw: np.ndarray, kind: Conversion, *, spoil: bool = False) -> Outputs:
    """Outputs for raw values (inputs, values). A row that is no `kind` gets NaN scores.

    If it may `spoil` them, the scores can take the raw values' place.
    """
    if raw.shape[1] == 1:
        raw = _both_labels(raw, kind)
    if kind in ("logits", "log-probabilities"):
        return _softmax(raw, raw if spoil else np.empty(raw.shape, raw.dtype))
    with np.errstate(all="ignore"):
        if kind == "sigmoid-logits":
            scores = 1 / (1 + np.exp(-raw))
        elif kind == "sigmoid":
            scores = np.where((raw < 0) | (raw > 1), np.nan, raw)
        else:
            scores = np.where(raw < 0, np.nan, np.minimum(raw, 1))
            scores[np.abs(np.einsum("ij->i", raw) - 1) > _SUM_TOLERANCE] = np.nan
    return Outputs(scores.astype(np.float32, copy=False), raw.argmax(axis=1))


def _softmax(raw: np.ndarray, scores: np.ndarray) -> Outputs:
    top = np.empty(len(raw), np.intp)
    with np.errstate(all="ignore"):
        for rows in cached_rows(*raw.shape):
            logits, block = raw[rows], scores[rows]
            top[rows] = logits.argmax(axis=1)
            np.subtract(logits, logits[np.arange(len(logits)), top[rows], None], out=block)
            np.exp(block, out=block)
            block /= np.einsum("ij->i", block)[:, None]
    return Outputs(scores.astype(np.float32, copy=False), top)


def cached_rows(rows: int, labels: int) -> Iterator[slice]:
    """Blocks of rows that stay in the processor's cache over several passes."""
    size = max(_CACHED_VALUES // labels, 1)
    return (slice(first, first + size) for first in range(0, rows, size))


def blank_output(raw: np.ndarray, kind: Conversion) -> np.ndarray:
    """A row like those of `raw` that favours no label."""
    share = 1 / max(raw.shape[1], 2)
    value = {"logits": 0, "sigmoid-logits": 0, "log-probabilities": np.log(share)}.get(kind, share)
    return np.full_like(raw[0], value)


def _both_labels(second: np.ndarray, kind: Conversion) -> np.ndarray:
    if kind == "logits":
        return np.hstack([np.zeros_like(second), np.clip(second, -1e30, 1e30)])
    if kind == "log-probabilities":
        with np.errstate(all="ignore"):
            return np.hstack([np.log(-np.expm1(second)), second])
    return np.hstack([1 - second, second])


def infer_kind(raw: np.ndarray, declared: OutputKind | None, activation: str | None) -> Conversion:
    """What raw values are, given a spread of them and the operation that made them."""
    raw = raw[~np.isnan(raw).any(axis=1)]
    unbounded = activation == "linear" or not len(raw) or raw.min() < 0 or raw.max() > 1 + 1e-6
    if declared == "sigmoid" and unbounded:  # the sigmoid was left to the loss function
        return "sigmoid-logits" if raw.shape[1] > 1 else "logits"
    if declared is not None:
        return declared
    if unbounded:
        single_log = activation == "log_sigmoid" and raw.shape[1] == 1
        return "log-probabilities" if single_log else "logits"  # softmax suits both otherwise
    if raw.shape[1] > 1 and np.allclose(raw.sum(axis=1), 1, atol=_SUM_TOLERANCE):
        return "probabilities"
    if activation in ("sigmoid", "softmax"):
        return "sigmoid"
    raise NetworkError(
        f"The network's outputs, such as {shown(raw[0])}, lie between 0 and 1, so they could be "
        'logits or probabilities. Set `outputs` to "logits", to "probabilities" for a single '
        'value, or to "sigmoid" for one independent probability per label.'
    )


def shown(values: np.ndarray) -> str:
    return f"[{', '.join(f'{value:.4g}' for value in values[:6])}{', ...' * (len(values) > 6)}]"


def mismatch(left: np.ndarray, right: np.ndarray) -> float:
    """The largest difference between raw outputs, relative to their size."""
    left, right = left.astype(np.float64), right.astype(np.float64)
    same = (left == right) | (np.isnan(left) & np.isnan(right))
    with np.errstate(all="ignore"):
        if min(left.min(), right.min()) >= 0 and max(left.max(), right.max()) <= 1:
            # Saturated probabilities differ only in their tails, so compare logarithms. A tail
            # computed as 1 - p has no digits below float32's step at 1.
            coarse = (left % _STEP_AT_ONE == 0) & (right % _STEP_AT_ONE == 0)
            same |= coarse & (np.abs(left - right) <= 4 * _STEP_AT_ONE)
            left, right = np.log(left + 1e-25), np.log(right + 1e-25)
        gaps = np.abs(left - right) / (1 + np.abs(right))
    return float(np.where(same, 0, np.nan_to_num(gaps, nan=np.inf)).max())
