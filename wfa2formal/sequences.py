"""Many token sequences in two flat arrays."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each pair, end to end."""
    ends = np.cumsum(lengths)
    return np.repeat(starts - ends + lengths, lengths) + np.arange(ends[-1] if len(ends) else 0)


def row_keys(rows: np.ndarray) -> np.ndarray:
    """Each row's bytes as one value, which sorts many times faster than `unique(axis=0)` does."""
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequences of token ids; the i-th is `tokens[offsets[i]:offsets[i + 1]]`.

    Arrays *per prefix* have n + 1 entries for a sequence of n tokens, the empty prefix first, and
    list the sequences in order.
    """

    tokens: np.ndarray  # (tokens,) int32
    offsets: np.ndarray  # (sequences + 1,) int64
    vectors: np.ndarray | None = None  # (tokens, width): the raw inputs behind codebook tokens

    @classmethod
    def from_lengths(
        cls, tokens: ArrayLike, lengths: ArrayLike, vectors: np.ndarray | None = None
    ) -> Sequences:
        offsets = np.concatenate([[0], np.cumsum(np.asarray(lengths, np.int64))])
        return cls(np.asarray(tokens, np.int32), offsets, vectors)

    @classmethod
    def of(cls, rows: Iterable[Sequence[int] | np.ndarray]) -> Sequences:
        arrays = [np.asarray(row, np.int32) for row in rows]
        return cls.from_lengths(np.concatenate(arrays) if arrays else [], list(map(len, arrays)))

    @classmethod
    def single(cls, steps: np.ndarray) -> Sequences:
        """One sequence of ids or, with two axes, of vectors whose ids are yet to be assigned."""
        if steps.ndim == 1:
            return cls.of([steps])
        return cls.from_lengths(np.zeros(len(steps)), [len(steps)], steps)

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> Sequences:
        """A sequence for each row."""
        return cls.from_lengths(matrix.ravel(), np.full(len(matrix), matrix.shape[1]))

    @classmethod
    def chain(cls, *parts: Sequences) -> Sequences:
        """All sequences of the parts, in order, as tokens alone."""
        return cls.from_lengths(
            np.concatenate([part.tokens for part in parts]),
            np.concatenate([part.lengths for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        index = range(len(self))[index]
        return self.tokens[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def prefix_count(self) -> int:
        return len(self.tokens) + len(self)

    @property
    def empty_prefixes(self) -> np.ndarray:
        """Where each sequence starts in an array per prefix."""
        return self.offsets[:-1] + np.arange(len(self))

    @property
    def whole_prefixes(self) -> np.ndarray:
        """Where each sequence ends in an array per prefix."""
        return self.offsets[1:] + np.arange(len(self))

    @property
    def steps(self) -> np.ndarray:
        """For each token, the prefix that ends with it. The prefix before that is one less."""
        return ranges(self.empty_prefixes + 1, self.lengths)

    @property
    def depths(self) -> np.ndarray:
        """The length of each prefix."""
        return ranges(np.zeros(len(self), np.int64), self.lengths + 1)

    def select(self, indices: np.ndarray, lengths: np.ndarray | None = None) -> Sequences:
        """The sequences at `indices`, cut to `lengths` if those are given."""
        lengths = self.lengths[indices] if lengths is None else lengths
        positions = ranges(self.offsets[indices], lengths)
        vectors = None if self.vectors is None else self.vectors[positions]
        return Sequences.from_lengths(self.tokens[positions], lengths, vectors)

    def prefixes(self, indices: np.ndarray) -> Sequences:
        """The prefixes at `indices` of an array per prefix."""
        starts = self.empty_prefixes
        owners = np.searchsorted(starts, indices, side="right") - 1
        return self.select(owners, indices - starts[owners])

    def followed_by(self, suffixes: Sequences) -> Sequences:
        """Each sequence with the suffix of the same index after it."""
        halves = Sequences.chain(self, suffixes)
        tokens = halves.select(np.arange(len(halves)).reshape(2, -1).T.ravel()).tokens
        return Sequences.from_lengths(tokens, self.lengths + suffixes.lengths)

    def chunks(self, prefixes: int) -> Iterator[Sequences]:
        """Consecutive runs of sequences with about that many prefixes each."""
        return map(self.select, self.parts(prefixes, np.arange(len(self))))

    def parts(self, prefixes: int, indices: np.ndarray) -> list[np.ndarray]:
        """The indices in runs, whose sequences have about that many prefixes."""
        sizes = self.lengths[indices] + 1
        cuts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // prefixes)) + 1
        return np.split(indices, cuts) if len(indices) else []

    def columns(self) -> tuple[np.ndarray, Iterator[np.ndarray]]:
        """The sequences, longest first, and per step the tokens of those that reach that step."""
        order = np.argsort(-self.lengths, kind="stable")
        starts = self.offsets[order]
        alive = len(self) - np.cumsum(np.bincount(self.lengths))[:-1]
        return order, (self.tokens[starts[:count] + step] for step, count in enumerate(alive))

    def digest(self) -> str:
        """The SHA-256 of the token ids and their division into sequences."""
        content = hashlib.sha256(self.offsets.astype("<i8").tobytes())
        content.update(np.ascontiguousarray(self.tokens, "<i4").data)
        return content.hexdigest()
