"""CSV and TSV files, as programs write them and as spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product

from wfa2formal.alphabet import Text
from wfa2formal.errors import SampleError, suggestion
from wfa2formal.samples import counterexamples
from wfa2formal.samples.columns import Record, data_records, is_numeric
from wfa2formal.samples.lines import MAX_LINE_CHARACTERS, Line, Row, same_name

SEPARATORS = ",;\t|"
HEADER_LINES = 50  # room for the titles and notes above a header
_NO_SEPARATOR = "\x1f"
_TITLE_LINES = 4  # above a table that only its shape gives away
_CONVINCING_ROWS = 8  # so many sentences hardly have the same number of commas
_COLUMN_NAME = re.compile(r"[^\W\d][\w .()%#/:\[\]-]{1,40}|")  # pandas leaves its index nameless


@dataclass(frozen=True)
class _TableHeader:
    line: int
    cells: list[str]
    separator: str
    quoted: bool = True


def recognised(head: list[Line]) -> bool:
    """Whether lines without a telling file name are a table with a `text` column."""
    named = [(number, line) for number, line in head if "text" in line.casefold()]
    return any(len(it.cells) > 1 and _has_rows(it, head) for it in _headers(named, "text"))


def may_begin(head: list[Line]) -> bool:
    """Whether the first lines of a stream, however few, could be those of such a table."""
    return recognised(head) or any(len(it.cells) > 1 for it in _headers(head[:1], "text"))


def _has_rows(header: _TableHeader, head: list[Line]) -> bool:
    """The next lines must look like rows, since "call, text, or write" is a sentence."""
    below = [line for number, line in head if number > header.line][:3]
    if not below:
        return False
    if header.line == head[0][0]:
        return header.separator in below[0] or below[0].startswith('"')
    return all(len(_cells(line, header.separator)) == len(header.cells) for line in below)


def refuse_unnamed(head: list[Line]) -> None:
    """A table without a `text` column must not be read as plain text."""
    for skipped, separator in product(range(_TITLE_LINES + 1), SEPARATORS):
        lines = [line[: csv.field_size_limit()] for _, line in head[skipped:]]
        if len(lines) < 2 or separator not in lines[0]:
            continue
        with suppress(csv.Error):
            first, *below = csv.reader(lines, delimiter=separator)
            if _is_table(first, below, separator):
                raise SampleError(
                    f"line {head[skipped][0]}: this looks like a table with the columns "
                    f"{[cell[:30] for cell in first[:10]]}, and none is called 'text'. Name the "
                    "column with --column, or add a header row. If the lines are plain text, save "
                    "them as JSON Lines."
                )


def _is_table(first: list[str], below: list[list[str]], separator: str) -> bool:
    even = [cells for cells in below if len(cells) == len(first)]
    # The last may be a note, or be cut short inside quotes.
    if len(first) < 2 or len(even) < max(0.9 * len(below) - 1, 1):
        return False
    columns = list(zip(*even, strict=True))
    numeric = [all(is_numeric(cell) or not cell for cell in it) and any(it) for it in columns]
    many, phrases = len(even) >= _CONVINCING_ROWS, any(" " in it.strip() for r in even for it in r)
    in_prose = any(cell.startswith(" ") or cell.endswith(" ") for cell in first)
    tokens = {token for cells in even for cell in cells for token in cell.split()}
    if all(_COLUMN_NAME.fullmatch(cell.strip()) for cell in first) and len({*first}) == len(first):
        fresh = sum(cell.strip() not in tokens for cell in first) >= max(len(first) - 1, 2)
        short = all(len(cell.split()) <= 3 for cell in first)
        if (
            fresh
            and short
            and (
                any(numeric)
                or (many and not in_prose)
                or (phrases and separator == "\t" and len(even) > 1)
            )
        ):
            return True
    # Without a header: a column of ids or labels beside one of phrases.
    brief = [all(len(cell.split()) == 1 for cell in it) for it in columns]
    keys = brief if separator == "\t" else numeric
    return many and phrases and not in_prose and any(keys) and not all(numeric)


def rows(lines: Callable[[], Iterator[Line]], column: str | None) -> Iterator[Row]:
    name = column or "text"
    header = _header(list(islice(lines(), HEADER_LINES)), name)
    if header.separator == "\t" and not _quotes_balance(lines(), header):
        # Many programs write TSV without any quoting, and then a quotation mark is text.
        header = replace(header, quoted=False)
    matches = [index for index, cell in enumerate(header.cells) if same_name(cell, name)]
    exact = [index for index in matches if header.cells[index] == column]
    if len(exact or matches) > 1:
        raise SampleError(f"line {header.line}: two columns are called {name!r}. Rename one.")
    position = (exact or matches)[0]
    ours = header.cells == counterexamples.COLUMNS and header.cells[position] == "text"
    records = _full_records(lines(), header, position)
    for number, cells in records if ours else data_records(records, position):
        yield number, counterexamples.sequence(cells, number) if ours else Text(cells[position])


def _full_records(lines: Iterable[Line], header: _TableHeader, position: int) -> Iterator[Record]:
    width = len(header.cells)
    for number, cells, quoted in _records(lines, header):
        # A blank line or bare separators are a gap, as spreadsheets leave them; `""` is a record.
        is_gap = not "".join(cells).strip() and not (len(cells) == width and (width == 1 or quoted))
        if is_gap or cells == header.cells:
            continue
        # A lone cell may be a footer, or the rest of a text whose line break was not quoted.
        if len(cells) <= position or len(cells) == 1 < width or "".join(cells[width:]).strip():
            raise SampleError(
                f"line {number}: the row has {len(cells)} cells, and the header has {width}. Put "
                f"text that holds {header.separator!r} in double quotes, and remove any notes."
            )
        yield number, cells


def _header(head: list[Line], name: str) -> _TableHeader:
    headers = list(_headers(head, name))
    if not headers:
        cells = max((_cells(line, mark) for _, line in head[:5] for mark in SEPARATORS), key=len)
        raise SampleError(
            f"header: no column is called {name!r}; found {[cell[:30] for cell in cells[:10]]}."
            f"{suggestion(name, cells)} Name the column with --column, or add a header row."
        )
    header = min(headers, key=lambda header: (header.line, -len(header.cells)))
    # With one column, whatever looks like a separator is part of the text.
    return header if len(header.cells) > 1 else replace(header, separator=_NO_SEPARATOR)


def _headers(head: list[Line], name: str) -> Iterator[_TableHeader]:
    for number, line in head:
        for separator in SEPARATORS:
            cells = _cells(line, separator)
            if any(same_name(cell, name) for cell in cells):
                yield _TableHeader(number, cells, separator)


def _cells(line: str, separator: str) -> list[str]:
    text = line[: csv.field_size_limit()]
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])


def _records(lines: Iterable[Line], header: _TableHeader) -> Iterator[tuple[int, list[str], bool]]:
    """The records below the header: the line on which each begins, and whether it has quotes."""
    latest = ""
    reader = csv.reader(
        (latest := line for _, line in islice(lines, header.line, None)),
        delimiter=header.separator,
        quoting=csv.QUOTE_MINIMAL if header.quoted else csv.QUOTE_NONE,
        skipinitialspace=header.separator in ",;|",
        strict=True,
    )
    number = header.line + 1
    try:
        while (cells := _next_record(reader)) is not None:
            yield number, cells, '"' in latest
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise SampleError(
            f"line {number}: the row cannot be read ({error}). Close each quotation mark, and "
            "double those inside a quoted cell."
        ) from error


def _next_record(reader: Iterator[list[str]]) -> list[str] | None:
    """A cell may be as long as a line. The limit is the whole process's, so it is put back."""
    usual = csv.field_size_limit(MAX_LINE_CHARACTERS)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(usual)


def _quotes_balance(lines: Iterable[Line], header: _TableHeader) -> bool:
    try:
        return all(True for _ in _records(lines, header))
    except SampleError:
        return False
