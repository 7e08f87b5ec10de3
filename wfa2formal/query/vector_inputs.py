"""Sets of real-valued inputs: a pattern over all vectors, and a ball around each row."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wfa2formal.alphabet.features import Box
from wfa2formal.errors import LimitError
from wfa2formal.query.atoms import TokenSet
from wfa2formal.query.expressions import Chain, Either, Expression, Repeat, Variants, determinise
from wfa2formal.query.formulas import Constant, Formula, tests
from wfa2formal.query.patterns import NOWHERE, Pattern
from wfa2formal.query.regions import BoxPaths, cells, truth_on
from wfa2formal.query.sources import EachRow, PatternInputs
from wfa2formal.sequences import Sequences


@dataclass(frozen=True, eq=False)
class Balls(EachRow):
    """Every real sequence within `radius` of a row in each number, and within `limits`."""

    radius: np.ndarray  # (features,)
    limits: Box

    @property
    def description(self) -> str:
        return f"the inputs in {' '.join(self.text.split())}"

    def around(self, rows: np.ndarray, times: np.ndarray | float = 1.0) -> Box:
        """For rows (rows, steps, features), each with so many times the radius."""
        reach = np.reshape(times, (-1, 1, 1)) * self.radius
        return Box(np.clip(rows - reach, *self.limits), np.clip(rows + reach, *self.limits))

    def radius_times(self, times: float) -> float | list[float]:
        """One number, unless the features' radii differ."""
        radius = times * self.radius
        return radius.tolist() if np.ptp(self.radius) else float(radius[0])


@dataclass(frozen=True, eq=False)
class VectorInputs(PatternInputs):
    """A set of real-valued inputs, of which `pattern` holds only those made of codebook vectors."""

    with_others: Pattern  # over one more token for each cell, which stands for its other vectors
    codebook: np.ndarray
    cells: Box  # (cells, features), which divide `range`
    range: Box

    listed = False

    def members(self, sample: Sequences) -> np.ndarray:
        if (vectors := sample.vectors) is None:
            return super().members(sample)
        exact = (vectors == self.codebook[sample.tokens]).all(axis=1)
        tokens, inside = sample.tokens.copy(), exact.copy()
        for cell in range(len(self.cells.low)):
            within = self.cells.select(cell).holds(vectors) & ~exact
            tokens[within], inside = len(self.codebook) + cell, inside | within
        strays = np.zeros(sample.prefix_count, np.int64)
        strays[sample.steps] = ~inside
        strays = np.cumsum(strays)
        clean = strays == strays[sample.empty_prefixes].repeat(sample.lengths + 1)
        return self.with_others.matching_prefixes(Sequences(tokens, sample.offsets)) & clean

    @cached_property
    def paths(self) -> BoxPaths:
        points = self.codebook.astype(np.float64)
        return BoxPaths(self.with_others, Box.joined([Box(points, points), self.cells]))


def others_in(tokens: TokenSet, size: int) -> Formula:
    """The condition under which a vector outside a codebook of that size is in the set."""
    return tokens.others or Constant(size in tokens.ids)


def over_vectors(text: str, written: Expression, codebook: np.ndarray, whole: Box) -> PatternInputs:
    """The inputs of an expression whose sets may hold any vectors of a box."""
    size, parts = len(codebook), _parts(written)
    conditions = list(dict.fromkeys(others_in(one, size) for one in sets_in(written)))
    if tests(*conditions) and any(isinstance(part, Variants) for part in parts):
        raise LimitError("One pattern cannot have both edits and `vectors`. Write two queries.")
    regions = cells(conditions, whole)
    boxes = list(map(regions.select, range(len(regions.low))))
    inside = {
        it: [size + n for n, box in enumerate(boxes) if truth_on(it, box) > 0] for it in conditions
    }
    outside = {*np.flatnonzero(~whole.holds(codebook)).tolist()}

    def widened(part: Expression) -> Expression:
        if isinstance(part, Chain | Either):
            return replace(part, parts=tuple(map(widened, part.parts)))
        if isinstance(part, Repeat):
            return replace(part, part=widened(part.part))
        if not isinstance(part, TokenSet) or size not in part.ids:
            return part
        own = part.ids - {size} - (outside - part.named)
        return replace(part, ids=own.union(inside[others_in(part, size)]))

    expression = widened(written)
    pattern, wide = determinise(expression, size), determinise(expression, size + len(boxes))
    if (wide.successor[:, wide.group[size:]] == NOWHERE).all():
        return PatternInputs(text, pattern)
    return VectorInputs(text, pattern, wide, codebook, regions, whole)


def sets_in(expression: Expression) -> list[TokenSet]:
    return [it for part in _parts(expression) for it in getattr(part, "token_sets", [part])]


def _parts(expression: Expression) -> list[Expression]:
    if isinstance(expression, Chain | Either):
        return [leaf for part in expression.parts for leaf in _parts(part)]
    return _parts(expression.part) if isinstance(expression, Repeat) else [expression]
