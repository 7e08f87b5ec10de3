"""From syntax trees to token sets and groups of words."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from wfa2formal.alphabet import Alphabet
from wfa2formal.alphabet.features import Box
from wfa2formal.errors import FileError, suggestion
from wfa2formal.files import read_text
from wfa2formal.query.atoms import Feature, TokenSet
from wfa2formal.query.formulas import Apply, Formula, holds_at, is_condition, negation, tests
from wfa2formal.query.groups import Groups, split_group
from wfa2formal.query.regions import cells, truth_on
from wfa2formal.query.sources import DISTRIBUTIONS
from wfa2formal.query.steps import Steps
from wfa2formal.query.syntax import MAX_DEPTH, QueryText
from wfa2formal.query.vector_inputs import others_in
from wfa2formal.query.vector_parsing import VectorReader

MOST_TESTS = 5_000  # in the conditions of a set of vectors


class SetReader:
    """Resolves the token sets and groups of one text. Nodes are lark's trees and tokens."""

    formula: Callable[[Any, int], Formula]  # the reader of formulas supplies it

    def __init__(self, source: QueryText, alphabet: Alphabet, span: Box | None = None) -> None:
        """`span` holds the real vectors that `any` stands for, if not all."""
        self.source, self.alphabet, self.span = source, alphabet, span
        self.vectors = VectorReader(source, alphabet)
        self.sets: dict[str, TokenSet] = {}
        self.groups: dict[str, Groups] = {}
        # Among vectors, `any` has one more member, which stands for all outside the codebook.
        self._others = frozenset(() if alphabet.codebook is None else [len(alphabet)])

    @cached_property
    def everything(self) -> TokenSet:
        return TokenSet(frozenset(range(len(self.alphabet))) | self._others, "any")

    def known(self, tokens: TokenSet) -> TokenSet:
        """The members that are in the alphabet."""
        return (
            replace(tokens, ids=tokens.ids - self._others, others=None) if self._others else tokens
        )

    def coded(self, node: Any, tokens: TokenSet) -> TokenSet:
        """A set to test tokens with. A vector's token may lie across a threshold from it."""
        if tokens.others and self.span is not None:
            raise self.source.error(
                node,
                "`token` and `ends_with` go by the nearest codebook vector, so `verify` cannot "
                "read `vectors` in them. Write the condition with `feature` and `next`.",
            )
        return tokens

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
            case "vectors":
                return self._meeting(node, text, depth)
            case "file":
                ids = self._file(node.children[0])
                return TokenSet(ids, text, ids)
        depth = self.source.deeper(node, depth)
        result, *terms = (self.token_set(term, depth) for term in node.children[::2])
        for sign, term in zip(node.children[1::2], terms, strict=True):
            ids = result.ids | term.ids if sign.children[0] == "+" else result.ids - term.ids
            others = None
            if result.others or term.others:
                own, theirs = (others_in(one, len(self.alphabet)) for one in (result, term))
                joined = ("or", theirs) if sign.children[0] == "+" else ("and", negation(theirs))
                ids, others = ids | self._others, Apply(joined[0], (own, joined[1]))
                self.source.limit(node, "The depth of nesting", others.depth, MAX_DEPTH)
                self.source.limit(node, "The size of its conditions", others.size, MOST_TESTS)
            result = TokenSet(ids, text, result.named | term.named, others)
        return result

    def _meeting(self, node: Any, text: str, depth: int) -> TokenSet:
        codebook, condition = self.vectors.codebook(node), self.formula(node.children[0], depth)
        if not is_condition(condition) or not all(type(it) is Feature for it in tests(condition)):
            problem = "`vectors` takes a condition on features alone, such as feature(0) > 80."
            raise self.source.error(node.children[0], problem)
        if self.span is not None:
            parts = cells([condition], self.span)
            if all(truth_on(condition, Box(*ends)) < 0 for ends in zip(*parts, strict=True)):
                raise self.source.error(
                    node,
                    "No vector between `low` and `high` meets this condition. They are the "
                    "sample's range unless the card gives them: widen them there.",
                )
        tokens = np.arange(len(codebook))
        met = tokens[holds_at(condition, Steps(codebook, tokens, tokens))]
        return TokenSet(frozenset(met.tolist()) | self._others, text, others=condition)

    def _named_set(self, name: Any) -> TokenSet:
        if name in self.sets:
            return self.sets[name]
        if name == "codebook" and self._others:
            return self.known(self.everything)
        hint = suggestion(name, [*self.sets, "any", "near", *DISTRIBUTIONS])
        if name in self.groups:
            hint = f" Those are groups, as for swaps(row, {name}, edits=1)."
        elif name == "ball":
            hint = " For noise, write ball(row, radius=0.1)."
        elif name == "for":
            hint = " For each row, write `for row in sample`."
        elif self.alphabet.find(name) is not None:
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
        return frozenset(
            self._id(
                line if self.alphabet.find(line) is not None else line.strip(),
                name,
                f" on line {number} of {path}",
            )
            for number, line in enumerate(self._lines(name, "token file"), 1)
            if line.strip()
        )

    def _lines(self, name: Any, what: str) -> list[str]:
        path = self.source.file(name)
        try:
            if not path.is_file():
                raise FileError(f"There is no {what} {str(path)!r}.")
            return read_text(path, what).split("\n")
        except (FileError, OSError) as error:
            raise self.source.error(name, str(error), FileError) from None

    def words(self, string: Any) -> tuple[TokenSet, ...]:
        words = self.source.string(string).split()
        singles = {word: frozenset([self._id(word, string)]) for word in words}
        return tuple(TokenSet(singles[word], word, singles[word]) for word in words)

    def word_groups(self, name: Any, nodes: list[Any]) -> Groups:
        if nodes and nodes[0].data == "file":
            lines = self._lines(nodes[0].children[0], "file of groups")
            listed = [split_group(line, self.alphabet) for line in lines]
        else:
            listed = [list(map(self.source.string, node.children)) for node in nodes]
        groups = Groups(listed, self.alphabet)
        if max(map(len, listed), default=0) < 2:
            raise self.source.error(name, "No group has two words. Put a whole group on each line.")
        if len(groups.strangers) == len(groups.words):
            problem = (
                f"No word of these groups is in the vocabulary, not even {groups.words[0][:80]!r}. "
                "Write them as the vocabulary does, letter case included."
            )
            raise self.source.error(name, problem)
        return groups
