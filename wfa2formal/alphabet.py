"""The tokens that a network reads, and the way from a sample's rows to their ids."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from wfa2formal.errors import SampleError, suggestion
from wfa2formal.sequences import Sequences

Task = Literal["classifier", "tagger", "language-model"]
Sample = Iterable[Any] | Sequences


@dataclass(frozen=True)
class Tokenizer:
    """How raw text becomes tokens. `kind` and `source` are saved with an automaton."""

    kind: Literal["words", "characters", "huggingface", "python"] = "words"
    source: str = ""  # a tokenizer.json's text, or a Python function's name
    function: Callable[[str], Sequence[str]] | None = field(default=None, compare=False)


@dataclass(frozen=True, eq=False)
class Alphabet:
    """The input tokens, numbered from 0. Start, end and padding markers are not among them."""

    tokens: tuple[str, ...]
    unknown: str | None = None
    markers: tuple[str, ...] = ()  # the network's start, end and padding tokens
    tokenizer: Tokenizer = Tokenizer()
    codebook: np.ndarray | None = None  # (tokens, width), where the network reads vectors

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def ids(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self.tokens)}

    def find(self, token: str) -> int | None:
        """The id of a token as a user typed it, or None. Never falls back on `unknown`."""
        return self.ids.get(token)

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self.tokens[number] for number in ids]

    def encode(self, sample: Sample) -> Sequences:
        """Token ids for the rows of a sample: token lists, or raw text."""
        if isinstance(sample, Sequences):
            return sample
        ids, lengths = array("i"), array("q")
        fallback = None if self.unknown is None else self.ids[self.unknown]
        for number, row in enumerate(sample, 1):
            tokens = row.split() if isinstance(row, str) else row
            for token in tokens:
                found = self.ids.get(token, fallback)
                if found is None:
                    raise SampleError(
                        f"Sequence {number} has the token {token!r}, which is not in the "
                        f"vocabulary.{suggestion(token, self.tokens)}"
                    )
                ids.append(found)
            lengths.append(len(tokens))
        return Sequences.from_lengths(ids, lengths)
