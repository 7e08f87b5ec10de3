"""A sample that is read from its file each time it is iterated."""

import gzip
import io
import shutil
import sys
import weakref
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from wfa2formal.errors import FileError, LimitError, SampleError
from wfa2formal.files import FilePath, as_text, not_text, reading
from wfa2formal.samples import arrays, benchmarks, json_rows, tables
from wfa2formal.samples.lines import MAX_LINE_CHARACTERS, Line, Row, plain_rows

_HEAD_LINES = tables.HEADER_LINES  # from which the format is recognised


def read_sequences(path: FilePath, *, column: str | None = None) -> "SampleFile":
    """The sequences in a file, or on standard input for "-". See docs/samples.md for the formats.

    `column` names the table column, JSON field or .npz array that holds them.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "train.txt").write_text("rangers win again")
    ...     list(read_sequences(Path(folder, "train.txt")))
    [['rangers', 'win', 'again']]
    """
    return SampleFile(path, column)


class SampleFile:
    """Yields token lists, or arrays from .npy and .npz files, as often as it is iterated."""

    def __init__(self, path: FilePath, column: str | None, *, begun: bytes = b"") -> None:
        """`begun` is what has been read of standard input already."""
        self.origin = "standard input" if str(path) == "-" else str(path)
        self._path, self._column = Path(path), column
        self._copy: IO[bytes] | None = None
        self._ending = Path(self._path.name.lower().removesuffix(".gz")).suffix
        with reading(self.origin, "sample"):
            if str(path) == "-":
                if sys.stdin is None:
                    raise OSError("it is closed")
                self._keep(sys.stdin.buffer, begun)
            else:
                with self._path.open("rb") as stream:
                    if not stream.seekable():
                        self._keep(stream)

    @classmethod
    def like(cls, sample: object, path: Path) -> "SampleFile":
        """Another file, which takes a sample's column if it has the same format."""
        file = cls(path, None)
        if isinstance(sample, cls) and sample._ending == file._ending:
            file._column = sample._column
        return file

    def __iter__(self) -> Iterator[Any]:
        rows = map(itemgetter(1), self._rows())
        first = list(islice(rows, 1))
        if not first:
            raise SampleError(f"The sample {self.origin} is empty. It needs at least one sequence.")
        return chain(first, rows)

    def place(self, index: int) -> str:
        """Where the sequence with that index stands, for a message."""
        number, _ = next(islice(self._rows(), index, None), (0, None))
        return f"{self.origin}, " + (f"line {number}" if number else f"sequence {index + 1}")

    def _keep(self, pipe: Any, begun: bytes = b"") -> None:
        """Copy what can be read only once. The file has no name, so it dies with the process."""
        self._copy = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._copy.close)
        self._copy.write(begun)
        shutil.copyfileobj(pipe, self._copy)

    def _rows(self) -> Iterator[Row]:
        try:
            with self._open() as stream:
                if stream.peek(6).startswith(arrays.MAGIC):
                    yield from arrays.rows(stream, self._column)
                    return
            yield from self._text_rows()
        except SampleError as error:
            raise SampleError(f"{self.origin}, {error}") from error

    def _text_rows(self) -> Iterator[Row]:
        lines = self._lines()
        filled = (line for line in lines if not line[1].isspace())
        head = list(islice(filled, _HEAD_LINES))
        if not head:
            return iter(())
        if number := next((number for number, text in head if "\0" in text), None):
            raise not_text(self.origin, "sample", f"line {number} holds a NUL byte")
        if self._ending in (".csv", ".tsv"):
            return tables.rows(self._lines, self._column)
        if self._ending in json_rows.ENDINGS or json_rows.recognised(head):
            return json_rows.rows(chain(head, filled), self._column, self._ending)
        if self._column is not None or tables.recognised(head):
            return tables.rows(self._lines, self._column)
        if (labelled := benchmarks.has_labels(head)) is not None:
            return benchmarks.rows(chain(head, filled), labelled=labelled)
        benchmarks.refuse_headless(head)
        tables.refuse_unnamed(head)
        return plain_rows(chain(head, filled))

    def _lines(self) -> Iterator[Line]:
        with self._open() as stream, as_text(stream) as text:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS), ""), 1):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise LimitError(
                        f"{self.origin}, line {number}: the limit for a line is "
                        f"{MAX_LINE_CHARACTERS:,} characters. Put one sequence on each line."
                    )
                # Joined files hold a byte-order mark where each began.
                yield number, line.removeprefix("\ufeff") or "\n"

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with reading(self.origin, "sample"), ExitStack() as stack:
            stream: Any = stack.enter_context(
                io.BufferedReader(_FileView(self._copy)) if self._copy else self._path.open("rb")
            )
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.open(stream))
            try:
                yield stream
            except (EOFError, zlib.error) as error:
                raise FileError(
                    f"The sample {self.origin} is damaged or truncated: {error}. Copy it again."
                ) from error


class _FileView(io.RawIOBase):
    """An open file with a position of its own, so that several readers can share it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(self._position)
        self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._position)
        content = self._file.read(len(buffer))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
