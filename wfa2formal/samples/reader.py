"""A sample that is read from its file each time it is iterated."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wfa2formal.files import FilePath, reading


@dataclass(frozen=True)
class SampleFile:
    path: FilePath
    column: str | None

    def __iter__(self) -> Iterator[Any]:
        with reading(self.path, "sample"), Path(self.path).open(encoding="utf-8-sig") as lines:
            yield from filter(None, map(str.split, lines))


def read_sequences(path: FilePath, *, column: str | None = None) -> SampleFile:
    """The sequences of a sample file."""
    return SampleFile(path, column)
