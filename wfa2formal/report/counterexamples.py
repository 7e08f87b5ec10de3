"""Counterexamples as a file to train on, which reads back as a sample."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wfa2formal.errors import UsageError
from wfa2formal.files import FilePath, replacing
from wfa2formal.results import ResultSet
from wfa2formal.samples.counterexamples import COLUMNS, as_cell


def require_ending(path: FilePath) -> None:
    if Path(path).suffix.lower() not in (".jsonl", ".csv"):
        raise UsageError(f"Cannot write counterexamples to {path}: end its name in .jsonl or .csv.")


def write(results: ResultSet, path: FilePath) -> None:
    require_ending(path)
    if Path(path).suffix.lower() == ".jsonl":
        content = "".join(json.dumps(record) + "\n" for record in _records(results)).encode()
    else:
        # Without the byte-order mark, Excel guesses wrongly. `tokens` keeps what is replaced here.
        content = _table(results).replace("\0", "?").encode("utf-8-sig", errors="replace")
    with replacing(path) as stream:
        stream.write(content)


def _records(results: ResultSet) -> Iterator[dict[str, Any]]:
    for result in results:
        for one in result.counterexamples:
            labels = {
                "label": one.label,
                "row_label": one.row_label,
                "other_label": one.other_label,
            }
            yield {"query": result.name, "row": one.row, "tokens": one.input, **labels}


def _table(results: ResultSet) -> str:
    """`tokens` is filled only where the text would be split into other tokens than these."""
    alphabet, table = results.alphabet, io.StringIO()
    writer = csv.DictWriter(table, COLUMNS)
    writer.writeheader()
    for record in _records(results):
        steps, text = record["tokens"], ""
        if alphabet.codebook is None:
            text = ("" if alphabet.tokenizer.kind == "characters" else " ").join(steps)
        exact = (
            text.isprintable()
            and text == text.strip()
            and (not steps or (text and alphabet.split(text) == steps))
        )
        record |= {"text": text, "tokens": "" if exact else json.dumps(steps)}
        writer.writerow(
            {key: as_cell(it) if isinstance(it, str) else it for key, it in record.items()}
        )
    return table.getvalue()
