"""Numbered lines and rows, and the plainest format: a sequence on each line."""

from collections.abc import Iterable, Iterator
from typing import Any
from unicodedata import normalize

from wfa2formal.alphabet import Text

MAX_LINE_CHARACTERS = 1 << 26  # a file without line ends must not fill the memory

Line = tuple[int, str]  # its number, from 1, and its text with the line end
Row = tuple[int, Any]  # the line where a sequence stands, or 0, and the sequence


def plain_rows(lines: Iterable[Line]) -> Iterator[Row]:
    return ((number, Text(line.removesuffix("\n"))) for number, line in lines)


def same_name(left: str, right: str) -> bool:
    """Whether two column or field names differ only as people type them."""
    return _plain(left) == _plain(right)


def _plain(name: str) -> str:
    return normalize("NFKC", name).strip().casefold()
