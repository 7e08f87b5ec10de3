"""Groups of words that may stand for each other, such as the lines of a synonym list."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from unicodedata import normalize

from wfa2formal.alphabet import Alphabet

_SEPARATOR = r"[,;|]|=>|->|:(?=\s|$)"
_CELL = re.compile(rf'\s*"((?:[^"]|"")*)"\s*(?:{_SEPARATOR}|$)|(.*?)(?:{_SEPARATOR}|$)')
_ENDS_A_CELL = re.compile(rf"\w(?:{_SEPARATOR})(?:\s|$)|\w\s+(?:{_SEPARATOR})\s+\w")
_COMMENT = re.compile(r"(?:^|\s)#+(?:\s|$)")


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

    @property
    def phrases(self) -> list[str]:
        """The strangers that are split into several tokens, and so cannot replace one."""
        return [word for word in self.strangers if len(self._alphabet.words(word)) > 1]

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
        if self._alphabet.find(word) is None:
            words = self._alphabet.words(word)
            word = words[0] if len(words) == 1 and words[0] != self._alphabet.unknown else word
        return normalize("NFC", word)


def split_group(line: str, alphabet: Alphabet) -> list[str]:
    """The entries of a line, parted by tabs, commas, arrows or the like, or else by white space."""

    def known(word: str) -> bool:
        return alphabet.find(word) is not None

    line = _COMMENT.split(line, maxsplit=1)[0].strip()
    words = line.split()
    if not words or (line[0] == "#" and not known(_cells(words[0])[0])):
        return []
    if "\t" in line:
        parts = map(str.strip, line.split("\t"))
        return [cell for part in parts for cell in ([part] if known(part) else _cells(part))]
    # The marks may be tokens themselves, or parts of one, as in "1,000 thousand".
    literal = len(words) > 1 and all(map(known, words)) and not _ENDS_A_CELL.search(line)
    return words if literal or not re.search(_SEPARATOR, line) else _cells(line)


def _cells(text: str) -> list[str]:
    cells = (quoted.replace('""', '"') or plain for quoted, plain in _CELL.findall(text))
    return [cell.strip() for cell in cells if cell.strip()]
