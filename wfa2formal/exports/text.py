"""A model's numbers as text, a piece at a time. Each float reads back as the same float."""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import BinaryIO

import numpy as np
from scipy.sparse import csr_array

_BRANCHES, _PIECES = 1 << 16, 256  # at a time, so that a model's text is never whole in memory


def numerals(values: np.ndarray) -> np.ndarray:
    """The shortest exact text for each number."""
    distinct, place = np.unique(values, return_inverse=True)
    return np.array([repr(one).removesuffix(".0") for one in distinct.tolist()], object)[place]


def row_texts(rows: csr_array, branch: str, joint: str) -> Iterator[str]:
    """Each row's branches, joined. In `branch`, {0} is the probability and {1} the target."""
    cuts = np.flatnonzero(np.diff(rows.indptr[:-1] // _BRANCHES)) + 1
    for first, last in pairwise([0, *cuts.tolist(), rows.shape[0]]):
        span = slice(rows.indptr[first], rows.indptr[last])
        parts = list(map(branch.format, numerals(rows.data[span]), rows.indices[span].tolist()))
        for start, stop in pairwise((rows.indptr[first : last + 1] - span.start).tolist()):
            yield joint.join(parts[start:stop])


def write_text(pieces: Iterable[str], stream: BinaryIO) -> None:
    pieces = iter(pieces)
    while batch := list(islice(pieces, _PIECES)):
        stream.write("".join(batch).encode())
