"""The formats of the grammar-learning competitions.

The first line gives the number of sequences and of symbols. In SPiCe, PAutomaC and TAYSIR each
later one starts with its length; in Abbadingo, which FlexFringe reads, with a label and its length.
"""

import re
from collections.abc import Iterator

from wfa2formal.errors import SampleError
from wfa2formal.samples.lines import Line, Row

_CONVINCING_ROWS = 8  # text over small numbers may start a few lines with their length by chance
_CONVINCING_COUNT = 100  # so that the first few lines of a file are not taken for plain text
_CONVINCING_LENGTHS = 3  # with fewer, the second word may just be a common numeral
_MOST = 0.9  # a few broken lines must not turn the file into plain text
# FlexFringe declares attributes after a colon, and then appends them to lengths and symbols.
_HEADER = re.compile(r"\s*(\d{1,19})(:\S+)?\s+\d{1,19}(:\S+)?\s*")
_ATTRIBUTES = re.compile(r"[:/]\S*")


def has_labels(head: list[Line]) -> bool | None:
    """Whether the lines start with a label. None if they are in neither format."""
    if not (header := _HEADER.fullmatch(head[0][1])):
        return None
    rest = [_fields(line, header) for _, line in head[1:]]
    plain, labelled = (sum(_fits(it, labelled=flag) for it in rest) for flag in (False, True))
    labelled *= any(len(fields) > 2 for fields in rest)  # `1 0` is also SPiCe's sequence 0
    fitting, count = max(plain, labelled), int(header[1])
    if fitting >= _CONVINCING_ROWS:
        convincing = fitting >= _MOST * len(rest)
    else:
        convincing = 0 < fitting == len(rest) and (count == fitting or count >= _CONVINCING_COUNT)
    return labelled > plain if convincing else None


def may_begin(head: list[Line]) -> bool:
    """Whether the first lines of a stream, however few, could be in one of the formats."""
    header = _HEADER.fullmatch(head[0][1])
    return has_labels(head) is not None or bool(header and int(header[1]) >= _CONVINCING_COUNT)


def refuse_headless(head: list[Line]) -> None:
    """Labels and lengths must not become tokens because the first line is missing or misplaced."""
    fitting = [(n, fields) for n, line in head if _fits(fields := line.split(), labelled=True)]
    if (
        len(fitting) >= max(_CONVINCING_ROWS, _MOST * len(head) - 2)  # a title and the header
        and len({len(fields) for _, fields in fitting}) >= _CONVINCING_LENGTHS
    ):
        raise SampleError(
            f"line {fitting[0][0]}: the lines hold a label, a length and symbols, as in an "
            "Abbadingo file. Its first line must give the number of sequences and of symbols. If "
            "all of these are tokens, save the sample as JSON Lines."
        )


def rows(lines: Iterator[Line], *, labelled: bool) -> Iterator[Row]:
    first, text = next(lines)
    header = _HEADER.fullmatch(text)
    assert header is not None
    count = 0
    for number, line in lines:
        fields = _fields(line, header)
        if not _fits(fields, labelled=labelled):
            rule = (
                "an Abbadingo file a line starts with a label and its length"
                if labelled
                else "a SPiCe or PAutomaC file a line starts with its length"
            )
            raise SampleError(
                f"line {number}: in {rule}, but {' '.join(fields[: 1 + labelled])[:20]!r} is "
                f"followed by {len(fields[1 + labelled :])} symbols."
            )
        count += 1
        yield number, fields[1 + labelled :]
    if count != int(header[1]):
        raise SampleError(
            f"line {first}: the header announces {header[1]} sequences, but {count} "
            "follow. If the file was cut on purpose, correct the header."
        )


def _fields(line: str, header: re.Match[str]) -> list[str]:
    return (_ATTRIBUTES.sub("", line) if header[2] or header[3] else line).split()


def _fits(fields: list[str], *, labelled: bool) -> bool:
    return fields[labelled : labelled + 1] == [str(len(fields) - 1 - labelled)]
