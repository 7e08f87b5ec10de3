"""The format of the SPiCe, PAutomaC and TAYSIR competitions.

The first line gives the number of sequences and of symbols; each later one starts with its length.
"""

from collections.abc import Iterator

from wfa2formal.errors import SampleError
from wfa2formal.samples.lines import Line, Row

_CONVINCING_ROWS = 8  # text over small numbers may start a few lines with their length by chance
_CONVINCING_COUNT = 100  # so that the first few lines of a file are not taken for plain text


def recognised(head: list[Line]) -> bool:
    header, *rest = (line.split() for _, line in head)
    if len(header) != 2 or not all(map(_is_count, header)):
        return False
    fitting = sum(map(_starts_with_length, rest))
    if fitting >= _CONVINCING_ROWS:
        return fitting >= 0.9 * len(rest)
    count = int(header[0])
    return 0 < fitting == len(rest) and (count == fitting or count >= _CONVINCING_COUNT)


def rows(lines: Iterator[Line]) -> Iterator[Row]:
    first, header = next(lines)
    count = 0
    for number, line in lines:
        fields = line.split()
        if not _starts_with_length(fields):
            raise SampleError(
                f"line {number}: in a SPiCe or PAutomaC file a line starts with its length, but "
                f"{fields[0][:20]!r} is followed by {len(fields) - 1} symbols."
            )
        count += 1
        yield number, fields[1:]
    if count != int(header.split()[0]):
        raise SampleError(
            f"line {first}: the header announces {header.split()[0]} sequences, but {count} "
            "follow. If the file was cut on purpose, correct the header."
        )


def _is_count(field: str) -> bool:
    return field.isdecimal() and len(field) < 20


def _starts_with_length(fields: list[str]) -> bool:
    return fields[0] == str(len(fields) - 1)
