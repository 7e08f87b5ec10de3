"""From syntax trees to tests on features, and to balls."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wfa2formal.alphabet import Alphabet
from wfa2formal.alphabet.features import Box, feature_name, per_feature, require_ordered
from wfa2formal.errors import suggestion
from wfa2formal.query.atoms import Feature, TokenSet
from wfa2formal.query.patterns import Pattern
from wfa2formal.query.syntax import QueryText
from wfa2formal.query.vector_inputs import Balls

_SETTINGS = ("radius", "low", "high")


class VectorReader:
    """Nodes are lark's trees and tokens."""

    def __init__(self, source: QueryText, alphabet: Alphabet) -> None:
        self.source, self.alphabet = source, alphabet

    def codebook(self, node: Any) -> np.ndarray:
        if self.alphabet.codebook is None:
            problem = f"`{node.data}` needs a network that reads vectors, and this reads tokens."
            raise self.source.error(node, problem)
        return self.alphabet.codebook

    def feature(self, node: Any) -> Feature:
        (which, relation, number), codebook = node.children, self.codebook(node)
        index, names = self._index(which, codebook.shape[1]), self.alphabet.feature_names
        threshold = float(self._numbers("feature", number, 1)[0])
        empty = TokenSet(frozenset())
        test = Feature(empty, index, feature_name(index, names), relation.value, threshold)
        met = np.flatnonzero(test.on_vectors(codebook))
        return replace(test, tokens=TokenSet(frozenset(met.tolist())))

    def _index(self, token: Any, width: int) -> int:
        names = self.alphabet.feature_names
        if token.type == "NUMBER":
            if (index := self.source.number(token)).denominator == 1 and index < width:
                return int(index)
            raise self.source.error(token, f"The features are numbered from 0 to {width - 1}.")
        if (name := self.source.string(token)) in names:
            return names.index(name)
        hint = suggestion(name, names) or f" The features are {', '.join(map(repr, names[:12]))}."
        unnamed = " Give its number, from 0, or list the names as `features` in the card."
        problem = f"There is no feature {name[:100]!r}.{hint if names else unnamed}"
        raise self.source.error(token, problem)

    def balls(self, over: Any, limits: Box | None, origin: str, file: Path | None) -> Balls:
        """`limits` are the card's, which a ball's own replace."""
        assert self.alphabet.codebook is not None
        node, width = over, self.alphabet.codebook.shape[1]
        while node and node.data in ("pattern", "sequence", "piece") and len(node.children) == 1:
            node = node.children[0]
        row = node.children[0] if node and node.data == "ball" else node
        if row and (row.data != "name" or row.children[0] != "row"):
            problem = "For rows of vectors, write `over row` or `over ball(row, radius=0.1)`."
            raise self.source.error(row, problem)
        radius, box = np.zeros(width), Box.whole(width)
        if row is not node:
            given, box = self._settings(node, width), limits or box
            radius, box = (
                given["radius"],
                Box(given.get("low", box.low), given.get("high", box.high)),
            )
            try:
                require_ordered(box, self.alphabet.feature_names)
            except ValueError as error:
                raise self.source.error(node, str(error)) from None
        text = self.source.written(over) if over else "row"
        return Balls(text, Pattern.everything(len(self.alphabet)), origin, file, radius, box)

    def _settings(self, node: Any, width: int) -> dict[str, np.ndarray]:
        given = {}
        for key, value in (setting.children for setting in node.children[1:]):
            if key not in _SETTINGS or key in given:
                problem = "A ball takes `radius`, `low` and `high`, each once."
                raise self.source.error(key, problem + suggestion(key, {*_SETTINGS} - {key}))
            given[key.value] = self._numbers(key, value, width)
            if key == "radius" and given[key].min() < 0:
                raise self.source.error(value, "A radius cannot be negative. Give 0 or more.")
        if "radius" not in given:
            raise self.source.error(node, "A ball needs a radius, as in ball(row, radius=0.1).")
        return given

    def _numbers(self, key: str, node: Any, width: int) -> np.ndarray:
        def signed(one: Any) -> float:
            return float(self.source.number(one.children[-1])) * (-1) ** (len(one.children) - 1)

        values = signed(node) if node.data == "signed" else list(map(signed, node.children))
        try:
            return per_feature(key, values, width)
        except ValueError as error:
            raise self.source.error(node, str(error)) from None
