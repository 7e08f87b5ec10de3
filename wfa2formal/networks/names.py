"""Files of names: vocabularies and labels."""

import json
from pathlib import Path
from typing import Any

from wfa2formal.alphabet import Tokenizer
from wfa2formal.errors import NetworkError
from wfa2formal.files import read_text
from wfa2formal.networks.signature import ordered_names


def read_names(path: Path, what: str) -> tuple[str, ...]:
    """Names in the order of their ids: one on each line, or JSON."""
    text = read_text(path, f"{what} file")
    if "\0" in text[:100] and text.count("\0") > 1:
        raise NetworkError(f"The {what} file {path} is not UTF-8 text. Save it as UTF-8.")
    names = _from_json(text, path) if path.suffix.lower() == ".json" else _from_lines(text, path)
    if not names:
        raise NetworkError(f"The {what} file {path} is empty. Put one name on each line.")
    return ordered_names(names, f"{what} file {path}")


def _from_lines(text: str, path: Path) -> list[str]:
    # Not `splitlines`, which also breaks at characters that may be tokens.
    lines = text.rstrip("\n").split("\n") if text.strip("\n") else []
    if "" in lines:
        raise NetworkError(
            f"{path}, line {lines.index('') + 1} is empty, and a line's position is its id. Remove "
            "it, or give a JSON list if a name is empty or holds a line break."
        )
    # A line of white space alone is a token of a character model.
    return [line.strip(" \t") or line for line in lines]


def _from_json(text: str, path: Path) -> Any:
    try:
        names = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise NetworkError(f"{path} is not valid JSON: {error}.") from error
    if isinstance(names, dict) and isinstance(names.get("model"), dict):
        return Tokenizer("huggingface", text).huggingface.get_vocab()
    return names
