"""From syntax trees to patterns and sources of inputs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wfa2formal.alphabet.features import Box
from wfa2formal.errors import LimitError, suggestion
from wfa2formal.query.edits import Edits, Near, Swaps, Texts, Verbatim, typos
from wfa2formal.query.expressions import Chain, Either, Expression, Repeat, Variants, determinise
from wfa2formal.query.patterns import Pattern
from wfa2formal.query.rows import RowInputs
from wfa2formal.query.set_parsing import SetReader
from wfa2formal.query.sources import DISTRIBUTIONS, EachRow, InputSource, PatternInputs
from wfa2formal.query.vector_inputs import over_vectors, sets_in

MAX_REPEAT = 1_000
MAX_EDITS = 8

_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


class InputReader:
    """Resolves the patterns of one text. Nodes are lark's trees and tokens."""

    def __init__(self, sets: SetReader, limits: Box | None = None) -> None:
        """`limits` are those that a card gives its vectors."""
        self._limits = limits
        self.sets, self.source, self.alphabet = sets, sets.source, sets.alphabet
        self._sources: dict[tuple[str, bool], InputSource] = {}
        self._holes: list[Any] | None = None  # where `row` has stood, while it may

    def distribution(self, name: str) -> InputSource:
        made = DISTRIBUTIONS[name](name, Pattern.everything(len(self.alphabet)))
        return self._sources.setdefault((name, False), made)

    def pattern(self, node: Any, *, real: bool) -> InputSource:
        """The inputs of a node, or `any+` for None. If `real`, `any` is not just the codebook."""
        text = "any+" if node is None else self.source.written(node)
        key = text, real and self.alphabet.codebook is not None
        if key not in self._sources:
            expression = (
                self._expression(node, 0) if node else Repeat(self.sets.everything, 1, None)
            )
            with self._placing_limits(node):
                self._sources[key] = self._inputs(expression, *key)
        return self._sources[key]

    def rows(self, node: Any, clause: Any) -> EachRow:
        """The inputs of a pattern, by default `row`, for each row that a `for` clause names."""
        [origin] = clause.children
        if origin.data == "name" and origin.children[0] != "sample":
            raise self.source.error(origin, 'The rows come from `sample` or from file("...").')
        file = self.source.file(origin.children[0]) if origin.data == "file" else None
        if self.alphabet.codebook is not None:
            return self.sets.vectors.balls(node, self._limits, self.source.written(origin), file)
        self._holes = []
        expression = self._expression(node, 0) if node else Verbatim(0)
        if node and not self._holes:
            hint = " Your own set is called `row`: rename it." * ("row" in self.sets.sets)
            raise self.source.error(node, f"Under `for row`, the pattern must use `row`.{hint}")
        self._holes, text = None, self.source.written(node) if node else "row"
        with self._placing_limits(node):
            return RowInputs.of(
                text, expression, len(self.alphabet), self.source.written(origin), file
            )

    def ending(self, node: Any) -> Pattern:
        """The inputs that end with a match of a pattern."""
        expression = Chain((Repeat(self.sets.everything, 0, None), self._expression(node, 0)))
        for tokens in sets_in(expression):
            self.sets.coded(node, tokens)
        with self._placing_limits(node):
            return determinise(expression, len(self.alphabet))

    @contextmanager
    def _placing_limits(self, node: Any) -> Iterator[None]:
        try:
            yield
        except LimitError as error:
            raise self.source.error(node, str(error), LimitError) from None

    def _inputs(self, expression: Expression, text: str, real: bool) -> InputSource:
        if real and (codebook := self.alphabet.codebook) is not None:
            span = self.sets.span or Box.whole(codebook.shape[1])
            return over_vectors(text, expression, codebook, span)
        return PatternInputs(text, determinise(expression, len(self.alphabet)))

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
                return Chain(self.sets.words(node.children[0]))
            case "near" | "swaps" | "typos":
                return self._edited(node)
            case "ball":
                self.sets.vectors.codebook(node)
                problem = (
                    "A ball stands alone after `over`, and is followed by `for row in sample`."
                )
                raise self.source.error(node, problem)
            case "name" if self._is_row(node):
                return Verbatim(0)
        return self.sets.token_set(node)

    def _piece(self, node: Any, depth: int) -> Expression:
        holes, part = len(self._holes or ()), self._expression(node.children[0], depth)
        if len(node.children) == 1:
            return part
        repeat = node.children[1]
        if repeat.data == "quantifier":
            if repeat.children[0] != "?" and len(self._holes or ()) > holes:
                raise self.source.error(repeat, "`row` needs a count to repeat, such as {1,2}.")
            return Repeat(part, *_QUANTIFIERS[repeat.children[0]])
        first, second = repeat.children
        least = self.source.whole(first, "The repeat count", 0, MAX_REPEAT)
        most = self.source.whole(second or first, "The repeat count", least, MAX_REPEAT)
        return Repeat(part, least, most)

    def _is_row(self, node: Any) -> bool:
        if node.data != "name" or node.children[0] != "row" or "row" in self.sets.sets:
            return False
        if self._holes is None:
            problem = "`row` stands only after `over`, in a query that ends in `for row in sample`."
            raise self.source.error(node, problem)
        self._holes.append(node)
        return True

    def _edited(self, node: Any) -> Expression:
        text, edits = node.children[0], self._edits(node)
        if self._is_row(text):
            return edits
        if text.data != "text":
            raise self.source.error(text, "This must be quoted text, or `row`.")
        # A typo may mend a word that the vocabulary lacks. Otherwise such a word is a slip.
        words = () if node.data == "typos" else self.sets.words(text.children[0])
        row = (
            self.source.string(text.children[0])
            if node.data == "typos"
            else [it.text for it in words]
        )
        lattice = edits.lattice(Texts(self.alphabet, self.alphabet.encode([row]), [row]))
        if not lattice.whole.all():
            raise self.source.error(
                node, "This text has too many variants. Allow fewer edits.", LimitError
            )
        return Variants(lattice, (*words, *edits.token_sets))

    def _edits(self, node: Any) -> Edits:
        given = node.children[1:]
        options = {option.data: option.children[0] for option in given}
        if len(options) < len(given) or "edits" not in options:
            problem = (
                'Give `edits` once, and `using` at most once: near("...", edits=1, using=SET).'
            )
            raise self.source.error(node, problem)
        most, sets = (
            self.source.whole(options["edits"], "The number of edits", 0, MAX_EDITS),
            self.sets,
        )
        if node.data == "typos":
            return typos(self.alphabet, most)
        if node.data == "near":
            return Near(
                most, sets.token_set(options["using"]) if "using" in options else sets.everything
            )
        if (name := options["name"]) not in sets.groups:
            hint = suggestion(name, sets.groups) or f' Write groups {name} = file("...") first.'
            raise self.source.error(name, f"No groups named {name[:]!r} are defined above.{hint}")
        return Swaps(most, sets.groups[name])
