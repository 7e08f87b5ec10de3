"""Raw text, and how it becomes tokens."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal
from unicodedata import normalize

from wfa2formal.errors import NetworkError, SampleError


class Text(list[str]):
    """The words of a line. The line is kept, for networks that split text in another way."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        list.__init__(self, text.split())
        self.text = text


@dataclass(frozen=True)
class Tokenizer:
    """How raw text becomes tokens. `kind` and `source` are saved with an automaton."""

    kind: Literal["words", "characters", "huggingface", "python"] = "words"
    source: str = ""  # a tokenizer.json's text, or a Python function's name
    function: Callable[[str], Sequence[str]] | None = field(default=None, compare=False)

    def split(self, text: str) -> list[str]:
        if self.kind == "words":
            return text.split()
        text = normalize("NFC", text)
        if self.kind == "characters":
            return list(text)
        if self.kind == "huggingface":
            ids = self.huggingface.encode(text, add_special_tokens=False).ids
            return list(map(self.huggingface.id_to_token, ids))
        return self._call(text)

    @cached_property
    def huggingface(self) -> Any:
        try:
            import tokenizers
        except ImportError as error:
            raise NetworkError(
                "A tokenizer.json needs the tokenizers package: "
                "pip install 'wfa2formal[tokenizers]'."
            ) from error
        try:
            settings = json.loads(self.source) | {"padding": None, "truncation": None}
            if "dropout" in settings["model"]:  # it splits words at random, for training
                settings["model"]["dropout"] = None
            tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
            # Before version 1.0 a tokenizer was ready as it came.
            return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        except Exception as error:  # the library raises nothing narrower
            raise NetworkError(f"The tokenizer is no valid tokenizer.json: {error}.") from error

    def _call(self, text: str) -> list[str]:
        if self.function is None:
            raise SampleError(
                f"This network splits text with the Python function {self.source!r}, which a .wfa "
                "file does not hold. Give the network's card (--card), or token arrays."
            )
        try:
            result = self.function(text)
            tokens = list(result)
        except Exception as error:
            raise SampleError(
                f"The tokenizer {self.source} failed with {type(error).__name__}: {error}."
            ) from error
        if isinstance(result, str) or not all(isinstance(token, str) for token in tokens):
            raise SampleError(
                f"The tokenizer {self.source} must return a list of strings, "
                f"not {repr(result)[:80]}."
            )
        return tokens
