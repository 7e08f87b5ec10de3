"""Samples of real-valued vectors."""

from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np

from wfa2formal.alphabet.rows import Sample, place_of, refuse_if_large, rows_of
from wfa2formal.errors import SampleError
from wfa2formal.sequences import Sequences


def read_vectors(sample: Sample, width: int) -> Sequences:
    """The vectors of a sample, with token ids yet to be assigned."""
    if isinstance(sample, Sequences) and sample.vectors is not None:
        return sample
    return gather(sample, rows_of(sample), width)


def gather(sample: Sample, rows: Iterator[Any], width: int) -> Sequences:
    values, lengths = array("f"), array("q")
    for index, row in enumerate(rows):
        try:
            vectors = np.asarray(row, np.float32)
        except (TypeError, ValueError):
            vectors = np.empty((), np.float32)
        if vectors.ndim == 1 and (width == 1 or not len(vectors)):
            vectors = vectors.reshape(-1, width)
        if vectors.shape[1:] != (width,):
            found = f"an array of shape {vectors.shape}" if vectors.ndim else repr(row)[:80]
            raise SampleError(
                f"{place_of(sample, index)}: the network reads vectors, so a sequence is an array "
                f"of shape (steps, {width}), but this is {found}."
            )
        if not np.isfinite(vectors).all():
            raise SampleError(f"{place_of(sample, index)}: a value is NaN or infinite.")
        values.frombytes(vectors.tobytes())
        lengths.append(len(vectors))
        refuse_if_large(len(values))
    vectors = np.asarray(values, np.float32).reshape(-1, width)
    return Sequences.from_lengths(np.zeros(len(vectors)), lengths, vectors)


def holds_names(row: Any) -> bool:
    if isinstance(row, list | tuple) and row:
        row = row[0]
    return isinstance(row, str) and row[:1].isalpha()
