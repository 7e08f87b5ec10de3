"""Groups of words that may stand for each other, such as the lines of a synonym list."""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Iterable
from unicodedata import normalize

from wfa2formal.alphabet import Alphabet

_SEPARATORS = "\t,;|"


class Groups:
    """A word outside the vocabulary is read as `unknown`, or is left out if there is none."""

    def __init__(self, groups: Iterable[Iterable[str]], alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        self._groups_of: dict[str, list[set[int]]] = defaultdict(list)
        for group in groups:
            words = dict.fromkeys(map(self._spelling, group))
            tokens = {token for token in map(self._token, words) if token is not None}
            for word in words:
                self._groups_of[word].append(tokens)

    @property
    def words(self) -> list[str]:
        return list(self._groups_of)

    @property
    def strangers(self) -> list[str]:
        """The words that are no token."""
        return [word for word in self._groups_of if self._alphabet.find(word) is None]

    def mates(self, word: str) -> list[int]:
        """The other tokens that a word may become."""
        groups = self._groups_of.get(normalize("NFC", word), ())
        return sorted(set().union(*groups) - {self._token(word)}) if groups else []

    def _token(self, word: str) -> int | None:
        if (token := self._alphabet.find(word)) is not None:
            return token
        tokens = self._alphabet.read(word)
        return tokens[0] if tokens and len(tokens) == 1 else None

    def _spelling(self, word: str) -> str:
        """As in a row that holds the word."""
        words = self._alphabet.words([word])
        return normalize("NFC", words[0] if len(words) == 1 else word)


def split_group(line: str, alphabet: Alphabet) -> list[str]:
    """The words of a line, parted by white space or, as in a table, by tabs, commas or the like."""
    words = line.split()
    separator = next((mark for mark in _SEPARATORS if mark in line), None)
    if separator is None or all(alphabet.find(word) is not None for word in words):
        return words
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells if cell.strip()]
