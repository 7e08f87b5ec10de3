"""The rows of a sample, and how a message points at one."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from wfa2formal.errors import LimitError, SampleError
from wfa2formal.sequences import Sequences

Sample = Iterable[Any] | Sequences

MAX_SAMPLE_VALUES = 250_000_000  # tokens, or numbers in vectors: 1 GB


def rows_of(sample: Sample) -> Iterator[Any]:
    if isinstance(sample, str | bytes | os.PathLike):
        raise SampleError(
            f"A sample is a list of sequences, but this is the single value {str(sample)[:80]!r}. "
            "Open a file with `read_sequences(path)`, or put one text in a list."
        )
    if (
        isinstance(sample, Mapping)
        or hasattr(sample, "columns")
        or not isinstance(sample, Iterable)
    ):
        raise SampleError(
            f"A sample is a list of sequences, not a {type(sample).__name__}. "
            "Of a table, pass the column that holds them."
        )
    return iter(sample)


def origin_of(sample: Sample) -> str:
    return getattr(sample, "origin", "the sample")


def place_of(sample: Sample, index: int) -> str:
    """Where a row stands: a sample that comes from a file knows the line."""
    return sample.place(index) if hasattr(sample, "place") else f"Sequence {index + 1}"


def refuse_if_large(values: int) -> None:
    if values > MAX_SAMPLE_VALUES:
        raise LimitError(
            f"The sample holds more than {MAX_SAMPLE_VALUES:,} tokens or numbers. Use a part of it."
        )
