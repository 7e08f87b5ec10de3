"""Query text: reading it into a syntax tree, and pointing at a place in it."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken, lexer
from lark.lark import PostLex

from wfa2formal.errors import LimitError, QueryError, Wfa2FormalError, suggestion

MAX_TEXT_LENGTH = 1_000_000
MAX_DEPTH = 64
_EXCERPT = 60  # characters shown on either side of a mistake

_TERMINALS = {
    "HEADING": "a query's name and a colon",
    "NAME": "a name",
    "NUMBER": "a number",
    "RELATION": "a comparison such as <=",
    "STRING": "quoted text",
}
OPERATORS = (
    "not",
    "next",
    "eventually",
    "always",
    "finally",
    "dominant",
    "score",
    "token",
    "label",
)
_QUOTES = 'Write text in straight double quotes, on one line: "like this".'
_HINTS = dict.fromkeys("\"'\u2018\u2019\u201c\u201d", _QUOTES) | {
    "&": "Write `and`.",
    "|": "Between formulas, write `or`.",
    "!": "Write `not`.",
    "%": "Write a share as a number from 0 to 1.",
    "=": "Compare with <, <=, > or >=.",
    "-": 'A label with a hyphen needs label("..."), a difference of sets needs a `tokens` '
    "definition, and only a feature's value can be negative.",
}


class _WholeWords(PostLex):
    """Keeps the lexer from reading `order` as `or` wherever no name is expected."""

    always_accept = ("NAME", "HEADING")

    def process(self, stream: Any) -> Any:
        return stream


@cache
def grammar(start: str = "start", *, strict: bool = False, own_vectors: bool = False) -> Lark:
    """With `own_vectors`, that word is the name of a user's set, which a group may follow."""
    text = files("wfa2formal.grammars").joinpath("queries.lark").read_text(encoding="utf-8")
    text = text.replace("/vectors(", "/vectors(?!)(") if own_vectors else text
    options = {"parser": "lalr", "postlex": _WholeWords(), "propagate_positions": True}
    # If interegular is installed, lark checks all terminals for overlaps, which doubles this
    # function's time, and it has no option against that. The tests do it, through `strict`.
    installed = lexer.has_interegular
    lexer.has_interegular = installed and strict
    try:
        return Lark(text, start=start, strict=strict, **options)
    finally:
        lexer.has_interegular = installed


@dataclass(frozen=True)
class QueryText:
    text: str
    path: Path | None = None

    def tree(self, start: str = "start") -> Tree:
        if len(self.text) > MAX_TEXT_LENGTH:
            raise LimitError(
                f"The queries have {len(self.text):,} characters, and the limit is "
                f'{MAX_TEXT_LENGTH:,}. Move long lists of tokens to file("...").'
            )
        try:
            if re.search(r"(?m)^[^#\n]*\btokens\s+vectors\s*=", self.text):
                return grammar(start, own_vectors=True).parse(self.text)
            return grammar(start).parse(self.text)
        except UnexpectedCharacters as error:
            problem = f"Unexpected {error.char!r}. {_HINTS.get(error.char, '')}".strip()
            raise self.error(error.pos_in_stream or 0, problem) from None
        except UnexpectedToken as error:
            raise self._unexpected(error.token, error.accepts or error.expected) from None

    def _unexpected(self, token: Token, accepted: set[str]) -> Wfa2FormalError:
        names = accepted - {"$END"}
        words = sorted(map(_keyword, names - {*_TERMINALS}))
        options = [_TERMINALS[name] for name in sorted(names & {*_TERMINALS})]
        expected = "Expected " + ", ".join(options + [f"`{word}`" for word in words]) + "."
        if token.type == "$END":
            return self.error(token.end_pos or 0, f"The text ends too early. {expected}")
        before = self.text[: token.start_pos].split()[-1:]
        word = re.split(r"\W", before[0])[-1] if before else ""
        meant = suggestion(word, OPERATORS)
        # A misspelt operator is read as a label, so the parser stumbles one word later.
        if meant and "AND" in names and token.type != "HEADING" and not suggestion(token, words):
            return self.error(
                self.text.rindex(word, 0, token.start_pos), f"Unknown operator {word!r}.{meant}"
            )
        hint = suggestion(token, words) or " " + _HINTS.get(token, "")
        if "HEADING" in names and token.endswith(("probability", "steps", "possible", "certain")):
            hint = f" A query starts with a name of your choice, as in `first: {token}(...)`."
        elif token.type in ("NUMBER", "STRING") and "LABEL" in names:
            hint = f" For a label, write label({json.dumps(token.strip(chr(34)))})."
        return self.error(token, f"Unexpected {token[:_EXCERPT]!r}. {expected}{hint}".strip())

    def place(self, node: Tree | Token | int) -> str:
        line = self.text.count("\n", 0, _start(node)) + 1
        return f"line {line}" if self.path is None else f"{self.path}, line {line}"

    def error(
        self, node: Tree | Token | int, problem: str, kind: type[Wfa2FormalError] = QueryError
    ) -> Wfa2FormalError:
        """An error that shows the line, with a caret under `node`."""
        start = _start(node)
        before = self.text[:start].rpartition("\n")[2]
        shown = before[-_EXCERPT:] + self.text[start : start + _EXCERPT].partition("\n")[0]
        shown = "".join(letter if letter.isprintable() else " " for letter in shown)
        caret = " " * min(len(before), _EXCERPT) + "^"
        return kind(
            f"{self.place(node)}, column {len(before) + 1}: {problem}\n    {shown}\n    {caret}"
        )

    def file(self, name: Token) -> Path:
        """The file that a string names, relative to the query file."""
        return (Path() if self.path is None else self.path.parent) / self.string(name)

    def written(self, node: Tree) -> str:
        return self.text[node.meta.start_pos : node.meta.end_pos]

    def limit(self, node: Tree | Token, what: str, value: int, most: int) -> int:
        if value > most:
            problem = f"{what} is {value:,}, and the limit is {most:,}. Make it smaller."
            raise self.error(node, problem, LimitError)
        return value

    def deeper(self, node: Tree, depth: int) -> int:
        return self.limit(node, "The depth of nesting", depth + 1, MAX_DEPTH)

    def string(self, token: Token) -> str:
        try:
            return json.loads(token, strict=False)
        except json.JSONDecodeError as error:
            problem = "This is not one of JSON's escapes. Write a backslash as \\\\."
            raise self.error(_start(token) + error.pos, problem) from None

    def number(self, token: Token) -> Fraction:
        exponent = token.lower().partition("e")[2]
        if len(token) > 100 or abs(int(exponent or 0)) > 200:
            raise self.error(token, "A number may have 100 digits and an exponent up to 200.")
        try:
            return Fraction(token)
        except ZeroDivisionError:
            raise self.error(token, "This fraction divides by zero.") from None

    def whole(self, token: Token, what: str, least: int, most: int) -> int:
        value = self.number(token)
        if value.denominator != 1 or value < least:
            raise self.error(token, f"{what} must be a whole number, at least {least}.")
        return self.limit(token, what, int(value), most)


def _keyword(terminal: str) -> str:
    pattern = grammar("start").get_terminal(terminal).pattern
    return pattern.value if pattern.type == "str" else terminal[1:].lower().replace("_", " ")


def _start(node: Tree | Token | int) -> int:
    if isinstance(node, Tree):
        return node.meta.start_pos
    return node if isinstance(node, int) else node.start_pos or 0
