"""The inputs of a question about each row: a pattern in which `row` stands for the row."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from wfa2formal.query.atoms import TokenSet
from wfa2formal.query.edits import Edits, Lattice, Swaps, Texts
from wfa2formal.query.edits.lattice import Arcs
from wfa2formal.query.expressions import Expression, Variants, determinise, filled
from wfa2formal.query.groups import Groups
from wfa2formal.query.patterns import NOWHERE, Pattern
from wfa2formal.query.sources import EachRow, PatternInputs


@dataclass(frozen=True, eq=False)
class RowInputs(EachRow):
    """Each row's variants as tokens. A token added to a row counts as an edit."""

    expression: Expression
    holes: tuple[Edits, ...]  # the places in the expression that the row fills
    skeleton: Pattern  # the expression with a further token for each hole

    @classmethod
    def of(
        cls, text: str, expression: Expression, tokens: int, origin: str, file: Path | None
    ) -> RowInputs:
        holes: list[Edits] = []

        def stand_in(hole: Edits) -> TokenSet:
            holes.append(hole)
            return TokenSet(frozenset([tokens + len(holes) - 1]))

        skeleton = determinise(filled(expression, stand_in), tokens + len(holes))
        named = (*skeleton.token_sets, *(one for hole in holes for one in hole.token_sets))
        everything = Pattern.everything(tokens, named)
        return cls(text, everything, origin, file, expression, tuple(holes), skeleton)

    @property
    def description(self) -> str:
        return f"the inputs that match {' '.join(self.text.split())}"

    @property
    def groups(self) -> set[Groups]:
        """Of the words that are swapped."""
        return {hole.groups for hole in self.holes if isinstance(hole, Swaps)}

    @cached_property
    def most_edits(self) -> float:
        """That any of a row's inputs has."""
        if self.skeleton.count is None:
            return math.inf
        costs = np.zeros(len(self.skeleton.group_sizes))
        each = [*[1] * self._tokens, *(hole.most for hole in self.holes)]
        np.maximum.at(costs, self.skeleton.group, each)
        most = np.where(self.skeleton.accepting, 0, -math.inf)
        for _ in range(self.skeleton.longest or 0):
            onward = costs + np.append(most, -math.inf)[self.skeleton.successor]
            most = np.maximum(most, onward.max(axis=1))
        return float(most[0])

    def weight(self, lengths: np.ndarray) -> np.ndarray:
        """About the states that rows of these lengths need in a lattice."""
        places = zip(self.holes, self._uses, strict=True)
        own = np.full(len(lengths), len(self.skeleton.accepting))
        return sum((len(at) * hole.weight(lengths) for hole, at in places), own)

    def lattice(self, rows: Texts) -> Lattice:
        """A copy of the skeleton for each row, with each hole's lattice in its places."""
        skeleton, count, tokens = self.skeleton, len(rows.sequences), self._tokens
        copies = np.arange(count)  # state s of row r is s * count + r
        sizes = np.bincount(skeleton.group[:tokens], minlength=len(skeleton.group_sizes))
        source, group = np.nonzero((skeleton.successor != NOWHERE) & (sizes > 0))
        leaving, entering = (
            states[:, None] * count + copies
            for states in (source, skeleton.successor[source, group])
        )
        firsts, states = np.cumsum(sizes) - sizes, (len(skeleton.accepting) + 1) * count
        exits = states - count + copies
        whole = np.ones(count, bool)
        arcs = [
            Arcs.of(leaving, entering, 1, firsts[group, None], sizes[group, None]),
            Arcs.of(np.flatnonzero(skeleton.accepting)[:, None] * count + copies, exits),
        ]
        pool, choices = (
            np.argsort(skeleton.group[:tokens], kind="stable"),
            sizes[:, None] + 0.0 * copies,
        )
        for hole, group, uses in zip(self.holes, skeleton.group[tokens:], self._uses, strict=True):
            part = hole.lattice(rows)
            choices[group] += part.sizes
            whole &= part.whole
            for state in uses.tolist():
                arcs += [
                    Arcs.of(state * count + copies, states + part.entry),
                    part.arcs.shifted(states, states, len(pool)),
                    Arcs.of(states + part.exit, skeleton.successor[state, group] * count + copies),
                ]
                states += part.states
            pool = np.append(pool, part.pool)
        return Lattice(states, copies, exits, Arcs.chain(arcs), pool, self._paths(choices), whole)

    def of_row(self, row: Texts) -> PatternInputs:
        """The inputs of a single row, as an ordinary set."""
        expression = filled(self.expression, lambda hole: Variants(hole.lattice(row)))
        return PatternInputs(self.text, determinise(expression, self._tokens))

    @property
    def _tokens(self) -> int:
        return len(self.pattern.group)

    @cached_property
    def _uses(self) -> list[np.ndarray]:
        """For each hole, the states of the skeleton that go on with it."""
        columns = self.skeleton.successor[:, self.skeleton.group[self._tokens :]]
        return [np.flatnonzero(column != NOWHERE) for column in columns.T]

    def _paths(self, choices: np.ndarray) -> np.ndarray:
        """Each row's paths through the skeleton, given (groups, rows) ways to take a step."""
        if self.skeleton.longest is None:
            return np.full(choices.shape[1], math.inf)
        accepting, successor = self.skeleton.accepting[:, None], self.skeleton.successor
        paths = np.zeros((len(accepting) + 1, choices.shape[1]))
        for _ in range(self.skeleton.longest + 1):
            paths[:-1] = np.minimum(accepting + (choices * paths[successor]).sum(axis=1), 1e100)
        return paths[0]
