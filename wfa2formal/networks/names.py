"""Vocabularies and labels: names in the order of their ids."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wfa2formal.alphabet import Tokenizer
from wfa2formal.errors import NetworkError
from wfa2formal.files import read_text

Names = Iterable[str] | Mapping[str, int] | Mapping[int, str]


def ordered_names(names: Names, what: str) -> tuple[str, ...]:
    """Names in the order of their ids, from a list or from a mapping of names to ids."""
    if isinstance(names, str | set | frozenset) or not isinstance(names, Iterable):
        raise NetworkError(
            f"The {what} must be a list of names in id order, not {repr(names)[:80]}."
        )
    if isinstance(names, Mapping):
        pairs: list[tuple[Any, Any]]
        if all(isinstance(name, str) and str(key).isdecimal() for key, name in names.items()):
            pairs = [(int(key), name) for key, name in names.items()]
        else:
            pairs = [(number, name) for name, number in names.items()]
        ids = [number for number, _ in pairs]
        for number, name in pairs:
            if not isinstance(number, int | np.integer):
                raise NetworkError(
                    f"The {what} must be a list of names, or map names to their ids; but {name!r} "
                    f"has {repr(number)[:80]}. Write an id as a whole number, without quotes."
                )
        if missing := set(range(len(ids))) - set(ids):
            raise NetworkError(
                f"No name in the {what} has the id {min(missing)}. Ids must run from 0 without "
                "gaps; if that id is for padding, add a name for it and give it as `padding`."
            )
        names = [name for _, name in sorted(pairs)]
    ordered = tuple(map(str, names))
    if len(set(ordered)) < len(ordered):
        name = Counter(ordered).most_common(1)[0][0]
        first = ordered.index(name)
        raise NetworkError(
            f"{name!r} stands twice in the {what}, with the ids {first} and "
            f"{ordered.index(name, first + 1)}. Give each id a name of its own."
        )
    return ordered


def read_names(path: Path, what: str) -> tuple[str, ...]:
    """Names in the order of their ids: one on each line, or JSON."""
    text = read_text(path, f"{what} file")
    names = _from_json(text, path) if path.suffix.lower() == ".json" else _from_lines(text, path)
    if not names:
        raise NetworkError(f"The {what} file {path} is empty. Put one name on each line.")
    return ordered_names(names, f"{what} file {path}")


def _from_lines(text: str, path: Path) -> list[str]:
    # Not `splitlines`, which also breaks at characters that may be tokens.
    # One white-space character alone is a token of a character model.
    lines = [line if len(line) == 1 else line.strip(" \t") for line in text.split("\n")]
    while lines and not lines[-1]:
        lines.pop()
    if "" in lines:
        raise NetworkError(
            f"{path}, line {lines.index('') + 1} is empty, and a line's position is its id. Remove "
            "it, or give a JSON list if a name is empty or holds a line break."
        )
    return lines


def _from_json(text: str, path: Path) -> Any:
    try:
        names = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise NetworkError(f"{path} is not valid JSON: {error}.") from error
    if isinstance(names, dict) and isinstance(names.get("model"), dict):
        return Tokenizer("huggingface", text).huggingface.get_vocab()
    return names
