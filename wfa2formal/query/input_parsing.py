"""From syntax trees to token sets and patterns."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

from wfa2formal.alphabet import Alphabet
from wfa2formal.errors import FileError, LimitError, suggestion
from wfa2formal.files import read_text
from wfa2formal.query.expressions import Chain, Either, Expression, Near, Repeat, determinise
from wfa2formal.query.formulas import TokenSet
from wfa2formal.query.patterns import NOWHERE, Pattern
from wfa2formal.query.sources import DISTRIBUTIONS, InputSource, PatternInputs, VectorInputs
from wfa2formal.query.syntax import QueryText

MAX_REPEAT = 1_000
MAX_EDITS = 8

_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


class InputReader:
    """Resolves the token sets and patterns of one text. Nodes are lark's trees and tokens."""

    def __init__(self, source: QueryText, alphabet: Alphabet) -> None:
        self.source, self.alphabet = source, alphabet
        self.sets: dict[str, TokenSet] = {}
        self._sources: dict[tuple[str, bool], InputSource] = {}
        # Among vectors, `any` has one more member, which stands for all outside the codebook.
        self._others = frozenset(() if alphabet.codebook is None else [len(alphabet)])

    @cached_property
    def everything(self) -> TokenSet:
        return TokenSet(frozenset(range(len(self.alphabet))) | self._others, "any")

    def known(self, tokens: TokenSet) -> TokenSet:
        """The members that are in the alphabet."""
        return replace(tokens, ids=tokens.ids - self._others) if self._others else tokens

    def distribution(self, name: str) -> InputSource:
        made = DISTRIBUTIONS[name](name, Pattern.everything(len(self.alphabet)))
        return self._sources.setdefault((name, False), made)

    def pattern(self, node: Any, *, real: bool) -> InputSource:
        """The inputs of a node, or `any+` for None. If `real`, `any` is not just the codebook."""
        text = "any+" if node is None else self.source.written(node)
        key = text, real and bool(self._others)
        if key not in self._sources:
            expression = self._expression(node, 0) if node else Repeat(self.everything, 1, None)
            try:
                self._sources[key] = self._inputs(expression, *key)
            except LimitError as error:
                raise self.source.error(node, str(error), LimitError) from None
        return self._sources[key]

    def _inputs(self, expression: Expression, text: str, real: bool) -> InputSource:
        tokens, codebook = len(self.alphabet), self.alphabet.codebook
        pattern = determinise(expression, tokens)
        if real and codebook is not None:
            wide = determinise(expression, tokens + 1)
            if (wide.successor[:, wide.group[tokens]] != NOWHERE).any():
                return VectorInputs(text, pattern, wide, codebook)
        return PatternInputs(text, pattern)

    def token_set(self, node: Any, depth: int = 0) -> TokenSet:
        text = self.source.written(node)
        match node.data:
            case "any":
                return self.everything
            case "name":
                return replace(self._named_set(node.children[0]), text=text)
            case "list" | "text":
                ids = frozenset(self._id(self.source.string(one), one) for one in node.children)
                return TokenSet(ids, text, ids)
            case "file":
                ids = self._file(node.children[0])
                return TokenSet(ids, text, ids)
        depth = self.source.deeper(node, depth)
        result, *terms = (self.token_set(term, depth) for term in node.children[::2])
        for sign, term in zip(node.children[1::2], terms, strict=True):
            ids = result.ids | term.ids if sign.children[0] == "+" else result.ids - term.ids
            result = TokenSet(ids, text, result.named | term.named)
        return result

    def _named_set(self, name: Any) -> TokenSet:
        if name in self.sets:
            return self.sets[name]
        if name == "codebook" and self._others:
            return self.known(self.everything)
        hint = suggestion(name, [*self.sets, "any", "near", *DISTRIBUTIONS])
        if self.alphabet.find(name) is not None:
            hint = f' For the token, write "{name}" in quotes.'
        problem = f"No token set named {name[:]!r} is defined above."
        raise self.source.error(name, problem + hint)

    def _id(self, token: str, node: Any, where: str = "") -> int:
        found = self.alphabet.find(token)
        if found is not None:
            return found
        hint = suggestion(token, self.alphabet.tokens)
        if token in self.alphabet.markers:
            hint = " It is a start, end or padding marker, which is never input: leave it out."
        elif len(token.split()) > 1:
            hint = " A set lists single tokens, each on its own."
        problem = f"The token {token[:100]!r}{where} is not in the vocabulary."
        raise self.source.error(node, problem + hint)

    def _file(self, name: Any) -> frozenset[int]:
        path = self.source.file(name)
        try:
            if not path.is_file():
                raise FileError(f"There is no token file {str(path)!r}.")
            lines = read_text(path, "token file").split("\n")
        except (FileError, OSError) as error:
            raise self.source.error(name, str(error), FileError) from None
        return frozenset(
            self._id(
                line if self.alphabet.find(line) is not None else line.strip(),
                name,
                f" on line {number} of {path}",
            )
            for number, line in enumerate(lines, 1)
            if line.strip()
        )

    def _words(self, string: Any) -> tuple[TokenSet, ...]:
        words = self.source.string(string).split()
        singles = {word: frozenset([self._id(word, string)]) for word in words}
        return tuple(TokenSet(singles[word], word, singles[word]) for word in words)

    def _expression(self, node: Any, depth: int) -> Expression:
        match node.data:
            case "pattern":
                depth = self.source.deeper(node, depth)
                return Either(
                    tuple(
                        Chain(tuple(self._piece(piece, depth) for piece in sequence.children))
                        for sequence in node.children
                    )
                )
            case "text":
                return Chain(self._words(node.children[0]))
            case "near":
                return self._near(node)
        return self.token_set(node)

    def _piece(self, node: Any, depth: int) -> Expression:
        part = self._expression(node.children[0], depth)
        if len(node.children) == 1:
            return part
        repeat = node.children[1]
        if repeat.data == "quantifier":
            return Repeat(part, *_QUANTIFIERS[repeat.children[0]])
        first, second = repeat.children
        least = self.source.whole(first, "The repeat count", 0, MAX_REPEAT)
        most = self.source.whole(second or first, "The repeat count", least, MAX_REPEAT)
        return Repeat(part, least, most)

    def _near(self, node: Any) -> Near:
        text, *given = node.children
        options = {option.data: option.children[0] for option in given}
        if len(options) < len(given) or "edits" not in options:
            problem = (
                'Give `edits` once, and `using` at most once: near("...", edits=1, using=SET).'
            )
            raise self.source.error(node, problem)
        edits = self.source.whole(options["edits"], "The number of edits", 0, MAX_EDITS)
        using = self.token_set(options["using"]) if "using" in options else self.everything
        return Near(self._words(text), edits, using)
