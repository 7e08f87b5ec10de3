"""An alphabet, and the encoding of token lists and text as its ids."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, repeat
from typing import Any, Literal
from unicodedata import normalize

import numpy as np

from wfa2formal.alphabet.rows import Sample, origin_of, place_of, refuse_if_large, rows_of
from wfa2formal.alphabet.spelling import Misspellings, Speller
from wfa2formal.alphabet.tokenizer import Text, Tokenizer
from wfa2formal.alphabet.vectors import gather, holds_names
from wfa2formal.errors import SampleError, suggestion
from wfa2formal.nearest import nearest
from wfa2formal.sequences import Sequences

Task = Literal["classifier", "tagger", "language-model"]

FEW_TOKENS = 50  # so few may well be mostly unknown, as in one sentence of rare words

_BATCH_ROWS = 256  # enough to hide the cost of numpy's calls
_EXAMPLES = 10_000  # kinds of unknown token that are counted, to name the commonest
_MISSING, _MARKER = -1, -2


def of_other(label: str) -> str:
    """The name of the second network's label, where two networks act as one."""
    return f"other({label})"


@dataclass(frozen=True, eq=False)
class Alphabet:
    """The input tokens, numbered from 0. Start, end and padding markers are not among them."""

    tokens: tuple[str, ...]
    unknown: str | None = None
    markers: tuple[str, ...] = ()  # the network's start, end and padding tokens
    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    codebook: np.ndarray | None = None  # (tokens, width), where the network reads vectors
    marker_ids: tuple[int, ...] | None = None  # where the network's vocabulary holds markers
    scale: np.ndarray | None = None  # (width,) each feature's unit, for distances to the codebook
    normalise: bool | None = None  # the card's key of that name
    numbered_by: Alphabet | None = None  # whose vocabulary ids a sample holds, if not this one's
    feature_names: tuple[str, ...] = ()  # of the vectors' numbers, if the card gives any

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def ids(self) -> dict[str, int]:
        return dict(zip(self.tokens, range(len(self)), strict=True))

    @cached_property
    def _composed_ids(self) -> dict[str, int]:
        return {normalize("NFC", token): n for token, n in self.ids.items() if not token.isascii()}

    def find(self, token: str) -> int | None:
        """The id of a token in any Unicode normal form, or None. Never falls back on `unknown`."""
        if token in self.ids or token.isascii():
            return self.ids.get(token)
        token = normalize("NFC", token)
        return self.ids.get(token, self._composed_ids.get(token))

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self.tokens[number] for number in ids]

    def split(self, text: str) -> list[str]:
        """The tokens of raw text, by the network's tokenizer."""
        tokens = self.tokenizer.split(text)
        if self.tokenizer.kind == "characters" and not text.isascii():
            return [part for token in tokens for part in self._spelled(token)]
        return tokens

    def _spelled(self, character: str) -> str:
        """A letter, or its base and accents if only those are tokens."""
        parts = normalize("NFD", character)
        return parts if self.find(character) is None and {*parts} <= self.ids.keys() else character

    def words(self, row: Any) -> list[str]:
        """A row's words, one for each token that `encode` gives, before any becomes `unknown`."""
        words = self._tokens(row)
        if self.normalise:
            words = [part for word in words for part in self._normalised(word)]
        return [word for word in words if word in self.ids or word not in self.markers]

    def read(self, text: str) -> tuple[int, ...] | None:
        """The ids of a text, or None if it has a word that cannot be read even as `unknown`."""
        unknown = -1 if self.unknown is None else self.ids[self.unknown]
        ids = tuple(unknown if it is None else it for it in map(self.find, self.words(text)))
        return None if -1 in ids else ids

    def encode(self, sample: Sample, *, few: int = FEW_TOKENS) -> Sequences:
        """Token ids for the rows of a sample: token lists, raw text, vocabulary ids or vectors.

        Markers are left out. A sample of more than `few` tokens, most of them unknown, is refused.
        So is one of any size that `normalise` would read otherwise, unless that is set.

        >>> Alphabet(("a", "b")).encode(["b a", ["b"]]).tokens.tolist()
        [1, 0, 1]
        """
        if isinstance(sample, Sequences):
            return self._checked(sample)
        rows = rows_of(sample)
        first = list(islice(rows, 1))
        rows = chain(first, rows)
        if self.codebook is not None and not (first and holds_names(first[0])):
            return self._checked(gather(sample, rows, self.codebook.shape[1]))
        ids, lengths, strangers = array("i"), array("q"), Counter[str]()
        unknown, misspelt = 0, Misspellings()
        while batch := list(islice(rows, _BATCH_ROWS)):
            found, counts, missing = self._look_up(sample, batch, len(lengths))
            ids.frombytes(found.tobytes())
            lengths.frombytes(counts.tobytes())
            refuse_if_large(len(ids))
            unknown += missing.total()
            for token, count in missing.items():
                if self.normalise is None and self._speller.mends(token):
                    misspelt.add(token, self._speller.respelled(token), count)
                elif len(strangers) < _EXAMPLES:
                    strangers[token] += count
        if len(ids) > few and 2 * (unknown - misspelt.count) > len(ids):
            examples = [token for token, _ in strangers.most_common(5)]
            raise SampleError(
                f"{unknown / len(ids):.0%} of the tokens in {origin_of(sample)} are not "
                f"in the vocabulary, such as {', '.join(repr(token[:40]) for token in examples)}. "
                + self._likely_cause(examples)
            )
        if misspelt.matter(len(ids)):
            raise SampleError(
                f"{misspelt.count / len(ids):.1%} of the tokens in {origin_of(sample)} are unknown "
                + misspelt.remedy
            )
        return Sequences.from_lengths(ids, lengths)

    def _checked(self, sequences: Sequences) -> Sequences:
        if self.codebook is not None and sequences.vectors is not None:
            unit = 1 if self.scale is None else self.scale
            tokens = nearest(sequences.vectors / unit, self.codebook / unit)
            return Sequences(tokens, sequences.offsets, sequences.vectors)
        if sequences.tokens.min(initial=0) < 0 or sequences.tokens.max(initial=-1) >= len(self):
            raise SampleError(f"The sequences hold token ids outside 0 to {len(self) - 1}.")
        return sequences

    def _look_up(
        self, sample: Sample, rows: list[Any], done: int
    ) -> tuple[np.ndarray, np.ndarray, Counter[str]]:
        """Ids, lengths and unknown tokens for a batch of rows, after `done` others."""
        for index, row in enumerate(rows):
            try:
                rows[index] = self._tokens(row)
            except SampleError as error:
                raise SampleError(f"{place_of(sample, done + index)}: {error}") from error
        if self.normalise:
            rows = [[part for token in row for part in self._normalised(token)] for row in rows]
        tokens, strangers = list(chain.from_iterable(rows)), Counter[str]()
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        ids = np.fromiter(map(self.ids.get, tokens, repeat(_MISSING)), np.int32, len(tokens))
        ends = np.cumsum(lengths)
        for position in np.flatnonzero(ids == _MISSING).tolist():
            token = tokens[position]
            found = _MARKER if token in self.markers else self.find(token)
            if found is None and self.unknown is None:
                place = place_of(sample, done + int(np.searchsorted(ends, position, side="right")))
                raise SampleError(
                    f"{place}: the token {token[:80]!r} is not in the vocabulary."
                    f"{suggestion(token[:80], self.tokens)} {self._likely_cause([token])} "
                    "A card's `unknown` key names a token to stand for all others."
                )
            if found is None:
                found = self.ids[str(self.unknown)]
                strangers[token] += 1
            ids[position] = found
        markers = np.flatnonzero(ids == _MARKER)
        lengths -= np.bincount(np.searchsorted(ends, markers, side="right"), minlength=len(rows))
        return np.delete(ids, markers), lengths, strangers

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self.tokens, self.find)

    def _normalised(self, token: str) -> tuple[str, ...]:
        known = token in self.ids or token in self.markers
        return (token,) if known else self._speller.respelled(token)

    def _tokens(self, row: Any) -> Sequence[str]:
        if isinstance(row, Text):
            return row if self.tokenizer.kind == "words" else self.split(row.text)
        if isinstance(row, str):
            return self.split(row)
        items = row.tolist() if hasattr(row, "tolist") else row
        kinds = set(map(type, items)) if isinstance(items, list | tuple) else {object}
        if all(issubclass(kind, str) for kind in kinds):
            return items
        if all(issubclass(kind, int | float | np.number) and kind is not bool for kind in kinds):
            return self._numbered(items, is_array=items is not row)
        raise SampleError(
            f"expected text or a list of tokens, but got {repr(row)[:80]}. A network that reads "
            "vectors needs `features` in place of `vocabulary`."
        )

    def _numbered(self, numbers: Sequence[float], *, is_array: bool) -> list[str]:
        """Numbers name tokens where the tokens are numerals, and are vocabulary ids otherwise."""
        by_name, by_id = self._numerals, self._vocabulary
        if by_id is None and not by_name:
            raise SampleError(
                "this automaton does not record vocabulary ids. Give tokens as strings."
            )
        names = by_name or by_id or {}
        if is_array and by_name and by_id is not None:
            if any(by_name.get(n, by_id.get(n)) != by_id.get(n) for n in set(numbers)):
                raise SampleError(
                    "the array's numbers could be tokens or ids, as the vocabulary holds numerals "
                    "at other positions. Give the tokens as strings."
                )
            names = by_id
        try:
            return [names[number] for number in numbers]
        except KeyError as error:
            raise SampleError(
                f"{error.args[0]} is not {'a token' if by_name else 'an id'} of the vocabulary."
            ) from None

    @cached_property
    def _numerals(self) -> dict[float, str]:
        plain = [token for token in self.tokens if token != self.unknown]
        if not all(token.removeprefix("-").isdecimal() for token in plain):
            return {}
        markers = [marker for marker in self.markers if marker.removeprefix("-").isdecimal()]
        return {int(token): token for token in plain + markers}

    @cached_property
    def _vocabulary(self) -> dict[float, str] | None:
        if self.numbered_by is not None:
            return self.numbered_by._vocabulary
        if self.markers and self.marker_ids is None:
            return None
        names = list(self.tokens)
        for number in sorted(self.marker_ids or ()):
            names.insert(number, self.markers[0])
        return dict(enumerate(names))

    def _likely_cause(self, strangers: list[str]) -> str:
        def mostly(test: Callable[[str], bool]) -> bool:
            return 2 * sum(map(test, strangers)) > len(strangers)

        if mostly(self._speller.mends):
            return "Letter case, punctuation or quotes differ: set `normalise = true` in the card."
        if mostly(lambda token: len(token) > 1 and {*token} <= self.ids.keys()) and all(
            len(token) == 1 for token in self.tokens if token != self.unknown
        ):
            return 'The tokens are single characters: set tokenizer = "characters" in the card.'
        if all(len(token.split()) > 1 for token in self.tokens[-5:]):
            return f"The vocabulary's lines, such as {self.tokens[-1]!r}, must hold a token alone."
        if mostly(str.isdecimal) and not self._numerals:
            return "If these are ids, save them as JSON Lines or .npy, or write the tokens."
        if mostly(lambda token: any(mark in token for mark in ",;\"'[{")):
            return "A table must be named .csv or .tsv, and raw text needs the card's `tokenizer`."
        return "Check that the sample belongs to this network and is split as in training."
