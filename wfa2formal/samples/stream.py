"""Standard input in parts, each as soon as its lines have arrived."""

import io
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from wfa2formal.alphabet import Sample
from wfa2formal.errors import FileError, LimitError, SampleError
from wfa2formal.files import as_text, reading
from wfa2formal.samples import arrays, benchmarks, json_rows, tables
from wfa2formal.samples.lines import MAX_LINE_CHARACTERS, Line, Row, plain_rows
from wfa2formal.samples.reader import SampleFile

Answer = TypeVar("Answer")

_ORIGIN = "standard input"
_READ_BYTES = 1 << 20  # at most; a pipe gives what it has
_NOT_LINES = (*arrays.MAGIC, b"\x1f\x8b", b"\xff\xfe", b"\xfe\xff")  # arrays, gzip and UTF-16


class _Part(list[Any]):
    origin = _ORIGIN

    def __init__(self, rows: list[Row]) -> None:
        super().__init__(row for _, row in rows)
        self._lines = [number for number, _ in rows]

    def place(self, index: int) -> str:
        return f"{_ORIGIN}, line {self._lines[index]}"


def answered(
    column: str | None, answer: Callable[[Sample], list[Answer]]
) -> Iterator[list[Answer]]:
    """Plain lines and JSON Lines are answered as they arrive, up to the first bad one.

    Any other format is read to its end first.
    """
    if sys.stdin is None:
        yield answer(SampleFile("-", column))
    blocks = _blocks()
    begun = next(blocks, b"")
    while begun.isspace() and (more := next(blocks, b"")):
        begun += more
    legible = begun.decode(errors="replace").encode()  # a bad byte is reported at its own line
    head = [] if begun.startswith(_NOT_LINES) or b"\0" in begun else _lines(legible, 0)
    head = head[: tables.HEADER_LINES]
    is_json = bool(head) and json_rows.recognised(head)
    if not is_json and (column is not None or not head or _may_have_header(head)):
        yield answer(SampleFile("-", column, begun=b"".join(chain([begun], blocks))))
        return

    def on_block(block: bytes, done: int) -> list[Answer]:
        lines = iter(_lines(block, done))
        try:
            rows = list(json_rows.rows(lines, column, "") if is_json else plain_rows(lines))
        except SampleError as error:
            raise SampleError(f"{_ORIGIN}, {error}") from error
        return answer(_Part(rows)) if rows else []

    done = 0
    for block in chain([begun], blocks):
        try:
            yield on_block(block, done)
        except (SampleError, FileError):
            yield _before_bad_line(block, done, on_block)
            raise
        done += block.count(b"\n")


def _before_bad_line(
    block: bytes, done: int, on_block: Callable[[bytes, int], list[Answer]]
) -> list[Answer]:
    """Nothing, if the fault is not that of one line, as when most tokens are unknown."""
    answers: list[Answer] = []
    for number, line in enumerate(io.BytesIO(block), done):
        try:
            answers += on_block(line, number)
        except (SampleError, FileError):
            return answers
    return []


def _may_have_header(head: list[Line]) -> bool:
    try:
        benchmarks.refuse_headless(head)
        tables.refuse_unnamed(head)
    except SampleError:
        return True
    return tables.may_begin(head) or benchmarks.may_begin(head)


def _blocks() -> Iterator[bytes]:
    """Whole lines, and at the end whatever is left."""
    pending, pipe = b"", sys.stdin.buffer
    assert isinstance(pipe, io.BufferedIOBase)
    with reading(_ORIGIN, "sample"):
        for piece in iter(partial(pipe.read1, _READ_BYTES), b""):
            lines, end, pending = (pending + piece).rpartition(b"\n")
            if len(pending) > MAX_LINE_CHARACTERS:
                raise LimitError(
                    f"{_ORIGIN}: the limit for a line is {MAX_LINE_CHARACTERS:,} characters. "
                    "Put one sequence on each line."
                )
            if end:
                yield lines + end
    if pending:
        yield pending


def _lines(block: bytes, done: int) -> list[Line]:
    with reading(_ORIGIN, "sample"), as_text(io.BufferedReader(io.BytesIO(block))) as text:
        lines = enumerate((line.removeprefix("\ufeff") for line in text), done + 1)
        return [(number, line) for number, line in lines if line.strip()]
