"""The table that `--counterexamples` writes. It is safe in a spreadsheet, and reads back."""

import json
from typing import Any

from wfa2formal.alphabet import Text
from wfa2formal.errors import SampleError

COLUMNS = ["query", "row", "text", "label", "row_label", "other_label", "tokens"]
# A spreadsheet runs a cell that starts with one of these, and the apostrophe itself is the escape.
_ESCAPED = ("=", "+", "-", "@", "\t", "\r", "'")


def as_cell(text: str) -> str:
    return f"'{text}" if text.startswith(_ESCAPED) else text


def sequence(cells: list[str], line: int) -> Any:
    record = dict(zip(COLUMNS, cells, strict=False))
    if not record.get("tokens"):
        text = record["text"]
        return Text(text[1:] if as_cell(text[1:]) == text else text)
    try:
        return list(json.loads(record["tokens"]))
    except (ValueError, TypeError, RecursionError):
        raise SampleError(f"line {line}: `tokens` must be empty, or a JSON array.") from None
