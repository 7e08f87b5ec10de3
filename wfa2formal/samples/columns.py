"""What the columns of a table usually hold, which shows the rows that are no records."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from wfa2formal.errors import SampleError

Record = tuple[int, list[str]]  # the line on which it begins, and its cells

_HEAD_RECORDS = 50  # from which the columns are judged
_FEW_RECORDS = 3  # so few sequences may be numerals by chance
# Numbers, lists of them, dates and times.
_NUMERIC = re.compile(r"[-+\u2212$€£]?[.,]?\d[-+\d\s.,:/'%eETZ$€£]*")
_MISSING = re.compile(r"|-+|\?|#?n/?a|nan|null|none|[-+]?inf", re.IGNORECASE)
_BRACKETED = re.compile(r"\[[^][]{1,12}\]|\([^()]{1,12}\)")
_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totale?|totaal|sum|summe|gesamt(summe|ergebnis)?)\b.{0,20}", re.I
)


def is_numeric(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell.strip()))


def _is_word(cell: str) -> bool:
    return not (is_numeric(cell) or _MISSING.fullmatch(cell.strip()))


def data_records(records: Iterator[Record], position: int) -> Iterator[Record]:
    """Without units and totals; a row in doubt is refused. The sequences are at `position`."""
    head = list(islice(records, _HEAD_RECORDS))
    if not head:
        return
    columns = _Columns([cells for _, cells in head], position)
    if columns.holds_only_units(head[0][1]):
        del head[0]
    else:
        columns.refuse_units(*head[0])
    last = None
    for record in chain(head, records):
        if record[1][position].strip() or not columns.names_total(record[1]):
            last = record
            yield record
    if last is not None and len(head) > 1:
        columns.refuse_summary(*last)


class _Columns:
    def __init__(self, rows: list[list[str]], position: int) -> None:
        self._position, self._rows = position, rows
        self._filled = [cells for cells in rows if cells[position].strip()]

    def _others(self, cells: list[str], column: int) -> list[str]:
        """A column's cells in the other rows that have a sequence."""
        return [row[column] for row in self._filled if row is not cells and column < len(row)]

    def _holds_numbers(self, cells: list[str], column: int) -> bool:
        others = self._others(cells, column)
        # The last may be a total.
        return any(map(is_numeric, others)) and not any(map(_is_word, others[:-1] or others))

    def names_total(self, cells: list[str]) -> bool:
        """Whether a cell says so, with a word that is not one of its column's values."""
        return any(
            _TOTAL.fullmatch(cell.strip())
            and not any(map(_TOTAL.match, self._others(cells, column)))
            for column, cell in enumerate(cells)
            if column != self._position
        )

    def holds_only_units(self, cells: list[str]) -> bool:
        """Whether a row has no sequence, no number, and nothing in a column of words."""
        filled = [column for column, cell in enumerate(cells) if cell.strip()]
        return (
            not cells[self._position].strip()
            and any(_is_word(cells[column]) or cells[column] == "-" for column in filled)
            and all(self._holds_numbers(cells, n) and not is_numeric(cells[n]) for n in filled)
        )

    def refuse_units(self, line: int, cells: list[str]) -> None:
        numeric = [n for n in range(len(cells)) if self._holds_numbers(cells, n)]
        words = [n for n in numeric if _is_word(cells[n]) and len(cells[n].split()) <= 2]
        numbers = [n for n in numeric if is_numeric(cells[n]) and n != self._position]
        bracketed = [n for n, cell in enumerate(cells) if self._is_bracketed(cells, n)]
        only_sequence = words == [self._position] and len(self._rows) <= _FEW_RECORDS
        outweighed = len(numbers) if cells[self._position].strip() else 0
        if (len(words) > outweighed and not only_sequence) or (
            len(bracketed) > 1 and len(bracketed) == sum(map(bool, cells))
        ):
            raise SampleError(
                f"line {line}: the row {_shown(cells)} looks like units or a second header, as the "
                "rows below it hold other kinds of value. Remove it; if it is data, move it down."
            )

    def _is_bracketed(self, cells: list[str], column: int) -> bool:
        others = self._others(cells, column)
        return bool(_BRACKETED.fullmatch(cells[column])) and not any(map(_BRACKETED.match, others))

    def refuse_summary(self, line: int, cells: list[str]) -> None:
        """The last row, if it may be a total though it has a sequence or lacks the word."""
        sequence = cells[self._position].strip()
        rest = [cell for column, cell in enumerate(cells) if column != self._position]
        if _TOTAL.fullmatch(sequence) and self._position == 0:
            odd = bool(rest) and not any(map(_is_word, rest)) and len(sequence.split()) <= 2
        elif sequence:
            odd = (is_numeric(sequence) or not _is_word(sequence)) and self.names_total(cells)
        elif cells[0].strip():
            odd = _is_word(cells[0]) and self._holds_numbers(cells, 0)
        else:
            odd = self._position > 0 and any(rest) and all(self._others(cells, 0))
        if odd:
            raise SampleError(
                f"line {line}: the last row {_shown(cells)} looks like a total or a note. Remove "
                "it; if it is data, move it up."
            )


def _shown(cells: list[str]) -> list[str]:
    return [cell[:20] for cell in cells[:6]]
