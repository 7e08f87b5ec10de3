"""JSON Lines, or one JSON array of the same rows."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from wfa2formal.alphabet import Text
from wfa2formal.errors import SampleError, suggestion
from wfa2formal.samples.lines import Line, Row, same_name

ENDINGS = (".jsonl", ".ndjson", ".json")


def recognised(head: list[Line]) -> bool:
    """Brackets alone prove nothing: `[ [ ] ]` is a word of a Dyck language."""
    lines = [line.strip() for _, line in head]
    return all(line[0] in '[{"' and _parses(line) for line in lines) and any(
        '"' in line or "," in line for line in lines
    )


def rows(lines: Iterator[Line], field: str | None, ending: str) -> Iterator[Row]:
    head = list(islice(lines, 2))
    lines = chain(head, lines)
    if ending == ".json" and not (len(head) == 2 and _parses(head[0][1])):
        document = _parse("".join(line for _, line in lines), head[0][0])
        for index, value in enumerate(document if isinstance(document, list) else [document], 1):
            yield 0, _sequence(value, field, f"sequence {index}")
    else:
        for number, line in lines:
            yield number, _sequence(_parse(line, number), field, f"line {number}")


def _parses(text: str) -> bool:
    try:
        _parse(text, 0)
    except SampleError:
        return False
    return True


def _parse(text: str, number: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        raise SampleError(
            f"line {number + error.lineno - 1}: not valid JSON ({error.msg}, column "
            f"{error.colno}). JSON Lines has one whole value on each line; a single JSON array "
            "needs the ending .json."
        ) from error
    except (RecursionError, ValueError) as error:
        raise SampleError(f"line {number}: the JSON is too deep or has a huge number.") from error


def _sequence(value: Any, field: str | None, place: str) -> list[Any]:
    if isinstance(value, dict):
        wanted = ("tokens", "text") if field is None else (field,)
        keys = [key for name in wanted for key in value if same_name(key, name)]
        if not keys:
            raise SampleError(
                f"{place}: no field is called {' or '.join(map(repr, wanted))}; the fields are "
                f"{list(value)[:10]}.{suggestion(wanted[-1], value)} Name one with --column."
            )
        value = value[field if field in value else keys[0]]
    if isinstance(value, str):
        return Text(value)
    if not isinstance(value, list):
        raise SampleError(
            f"{place}: expected a string or an array of tokens, not {json.dumps(value)[:80]}."
        )
    return value
