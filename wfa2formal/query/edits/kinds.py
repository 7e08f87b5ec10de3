"""What a kind of edit is, and those that work on whole tokens."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wfa2formal.alphabet import Alphabet
from wfa2formal.query.atoms import TokenSet
from wfa2formal.query.edits.lattice import Arcs, Lattice, layered, replacements
from wfa2formal.query.groups import Groups
from wfa2formal.sequences import Sequences


@dataclass(frozen=True, eq=False)
class Texts:
    """Inputs both as token ids and as they were written, since an unknown word can be edited."""

    alphabet: Alphabet
    sequences: Sequences
    written: Sequence[Any]  # the rows of a sample

    def select(self, rows: np.ndarray) -> Texts:
        written = [self.written[row] for row in rows.tolist()]
        return Texts(self.alphabet, self.sequences.select(rows), written)

    @cached_property
    def words(self) -> tuple[list[str], np.ndarray]:
        """The distinct words, and each token's place among them."""
        alphabet, sequences = self.alphabet, self.sequences
        numbers, strangers = sequences.tokens.astype(np.int64), dict[str, int]()
        # Only for an unknown token does the id not tell the word.
        unknown = np.flatnonzero(numbers == alphabet.ids.get(alphabet.unknown or "", -1))
        rows = np.searchsorted(sequences.offsets, unknown, side="right") - 1
        written = {row: alphabet.words(self.written[row]) for row in set(rows.tolist())}
        words = (
            written[row][at]
            for row, at in zip(rows, unknown - sequences.offsets[rows], strict=True)
        )
        numbers[unknown] = [
            len(alphabet) + strangers.setdefault(it, len(strangers)) for it in words
        ]
        (distinct, places), names = (
            np.unique(numbers, return_inverse=True),
            (*alphabet.tokens, *strangers),
        )
        return [names[number] for number in distinct.tolist()], places


@dataclass(frozen=True, eq=False)
class Edits(ABC):
    most: int

    @abstractmethod
    def lattice(self, texts: Texts) -> Lattice: ...

    def weight(self, lengths: np.ndarray) -> np.ndarray:
        """About the states that texts of these lengths need."""
        return (lengths + 2) * (self.most + 1)

    @property
    def token_sets(self) -> tuple[TokenSet, ...]:
        """Those that the query names for it."""
        return ()


class Verbatim(Edits):
    """The text alone."""

    def lattice(self, texts: Texts) -> Lattice:
        return layered(texts.sequences, 0, Arcs.of([], []), np.zeros(0, np.int32))


@dataclass(frozen=True, eq=False)
class Near(Edits):
    """Insertions, deletions and substitutions of tokens."""

    using: TokenSet

    def lattice(self, texts: Texts) -> Lattice:
        sequences, new = texts.sequences, self.using.array
        steps, places = sequences.steps, np.arange(sequences.prefix_count)
        changes = [Arcs.of(steps - 1, steps, 1)]
        if len(new):
            changes += [
                Arcs.of(steps - 1, steps, 1, 0, len(new)),
                Arcs.of(places, places, 1, 0, len(new)),
            ]
        return layered(sequences, self.most, Arcs.chain(changes), new)

    @property
    def token_sets(self) -> tuple[TokenSet, ...]:
        return (self.using,)


@dataclass(frozen=True, eq=False)
class Swaps(Edits):
    """Substitutions of a word by another of one of its groups."""

    groups: Groups

    def lattice(self, texts: Texts) -> Lattice:
        words, word = texts.words
        mates = Sequences.of(map(self.groups.mates, words))
        changes = replacements(texts.sequences, word, mates, 1)
        return layered(texts.sequences, self.most, changes, mates.tokens)
