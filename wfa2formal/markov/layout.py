"""From a product to the rows of a model, in floats or in exact fractions."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from wfa2formal.markov.model import END, NONE, Model
from wfa2formal.markov.product import MAX_TRANSITIONS, Moves, Product, too_many_transitions
from wfa2formal.sequences import ranges

SMALLEST = 1e-300  # rarer branches are raised to this, so that underflow never cuts the graph
MAX_EXACT_BRANCHES = 200_000  # fractions are Python objects: seconds to build, and to solve
_CHUNK = 1 << 18  # branches at a time, to stay in the processor's cache


class ExactRows(NamedTuple):
    """A model's numbers as fractions, choice by choice."""

    rows: list[dict[int, Fraction]]
    steps: list[Fraction]


@dataclass(frozen=True, eq=False)
class ModelLayout:
    """Which states of a product a model keeps, and the *terminal* states that follow them."""

    product: Product
    absorbed: np.ndarray  # (product states,) the terminal that replaces it, or NONE
    ending: np.ndarray  # (product states,) the terminal where an input ends from it, or NONE
    terminal_node: np.ndarray  # (terminals,) a node that it is a copy of, or NONE
    restart: int | None = None  # the terminal that leads back to the start

    @cached_property
    def kept(self) -> np.ndarray:
        return np.flatnonzero(self.absorbed == NONE)

    @property
    def states(self) -> int:
        return len(self.kept) + len(self.terminal_node)

    @property
    def nodes(self) -> np.ndarray:
        """The kernel's node for each state of the model, or NONE."""
        return np.append(self.product.node[self.kept], self.terminal_node)

    def on_terminals(self, members: np.ndarray) -> np.ndarray:
        """A label that only the given terminals carry."""
        return np.append(np.zeros(len(self.kept), bool), members)

    def model(self, labels: dict[str, np.ndarray]) -> Model:
        """The model, with a reward `steps` of 1 for each token read."""
        kernel = self.product.kernel
        sizes = kernel.branch_counts if kernel.chosen else np.diff(kernel.steps.indptr)
        if (count := int(sizes[self._moves.place].sum())) > MAX_TRANSITIONS:
            raise too_many_transitions(f"{count:,}")
        rows, counts, tokens, steps = self._choices() if kernel.chosen else self._chain()
        return Model(
            kind="mdp" if kernel.chosen else "dtmc",
            transitions=rows,
            choice_offsets=np.append(0, np.cumsum(counts)),
            labels=labels,
            rewards={"steps": steps},
            automaton_state=np.append(kernel.nodes.state, NONE)[self.nodes],
            choice_token=tokens,
        )

    @property
    def affords_fractions(self) -> bool:
        return self.product.kernel.branch_counts[self._moves.place].sum() <= MAX_EXACT_BRANCHES

    def exact_rows(self) -> ExactRows:
        """The model's rows from the counts behind them, and the fractions that floats stand for."""
        kernel, moves = self.product.kernel, self._moves
        completions = self.product.pattern.completions or [1] * len(self.product.pattern.accepting)
        move, entries = self._draws(moves)
        drawn = kernel.rows[kernel.draws.indices[entries]]
        targets = self._targets(moves, move, drawn).tolist()
        weights, offsets = drawn.data.tolist(), drawn.indptr.tolist()
        fraction = cache(_fraction)
        distribution = cache(lambda row: [fraction(one) / sum(map(fraction, row)) for one in row])
        choices: list[list[dict[int, Fraction]]] = [[] for _ in range(self.states)]
        for draw, (one, weight) in enumerate(zip(move, kernel.draws.data[entries], strict=True)):
            own = choices[moves.owner[one]]
            if kernel.chosen or not own:
                own.append(defaultdict(Fraction))
            share = fraction(weight) * completions[moves.pattern_state[one]]
            span = slice(offsets[draw], offsets[draw + 1])
            for target, part in zip(targets[span], distribution(tuple(weights[span])), strict=True):
                own[-1][target] += share * part
        reading = [[sum(row.values()) for row in own] for own in choices]
        for state, target, weight in zip(*(array.tolist() for array in self._exits), strict=True):
            if kernel.chosen or not choices[state]:
                choices[state].append(defaultdict(Fraction))
                reading[state].append(Fraction())
            choices[state][-1][target] += fraction(weight)
        rows = [row for own in choices for row in own]
        totals = [sum(row.values(), Fraction()) for row in rows]
        read = (weight for own in reading for weight in own)
        return ExactRows(
            [{to: row[to] / total for to in row} for row, total in zip(rows, totals, strict=True)],
            [weight / total for weight, total in zip(read, totals, strict=True)],
        )

    @cached_property
    def _moves(self) -> Moves:
        return self.product.moves(self.kept)

    @cached_property
    def place(self) -> np.ndarray:
        """The model state for each product state."""
        place = (len(self.kept) + self.absorbed).astype(np.int32)
        place[self.kept] = np.arange(len(self.kept))
        return place

    @cached_property
    def _exits(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The transitions that read no token: their states, targets and weights."""
        enders = np.flatnonzero(self.ending[self.kept] != NONE)
        terminals = np.arange(len(self.kept), self.states)
        loops = terminals.copy()
        if self.restart is not None:
            loops[self.restart] = 0
        weights = self.product.kernel.ends[self.product.node[self.kept[enders]]]
        return (
            np.append(enders, terminals),
            np.append(len(self.kept) + self.ending[self.kept[enders]], loops),
            np.append(weights, np.ones(len(terminals))),
        )

    def _draws(self, moves: Moves) -> tuple[np.ndarray, np.ndarray]:
        """For each row that the moves draw: its move, and its entry in the kernel's draws."""
        offsets = self.product.kernel.draws.indptr
        sizes = offsets[moves.place + 1] - offsets[moves.place]
        return np.repeat(np.arange(len(sizes)), sizes), ranges(offsets[moves.place], sizes)

    def _targets(self, moves: Moves, move: np.ndarray, drawn: csr_array) -> np.ndarray:
        branch_move = np.repeat(move, np.diff(drawn.indptr))
        return self.place[self.product.targets(moves, branch_move, drawn.indices)]

    def _chain(self) -> tuple[csr_array, np.ndarray, np.ndarray, np.ndarray]:
        product, moves, pattern = self.product, self._moves, self.product.pattern
        move, targets, weights = product.steps(moves)
        owners = moves.owner[move]
        enders, terminals, end_weights = self._exits
        if pattern.count:  # weigh each way on by the number of inputs that take it
            origin = product.pattern_state[self.kept]
            column = pattern.group[product.kernel.examples[moves.group]]
            shares = pattern.shares[origin[moves.owner], column] / pattern.group_sizes[column]
            weights = weights * shares[move]
            end_weights = np.append(pattern.shares[origin, -1], np.ones(self.states))[enders]
        places = (np.append(owners, enders), np.append(self.place[targets], terminals))
        rows = csr_array((np.append(weights, end_weights), places), (self.states, self.states))
        totals = _normalise(rows)
        steps = np.bincount(owners, weights, self.states) / totals
        ones = np.ones(self.states, np.int64)
        return rows, ones, NONE * ones, steps

    def _choices(self) -> tuple[csr_array, np.ndarray, np.ndarray, np.ndarray]:
        kernel, (enders, terminals, _) = self.product.kernel, self._exits
        branches = np.cumsum(kernel.branch_counts[self._moves.place])
        cuts = np.flatnonzero(np.diff(branches // _CHUNK)) + 1
        blocks, owners, draws = [], [], []
        for columns in zip(*(np.split(column, cuts) for column in self._moves), strict=True):
            moves = Moves(*columns)
            move, entries = self._draws(moves)
            drawn = kernel.rows[kernel.draws.indices[entries]]
            parts = (drawn.data, self._targets(moves, move, drawn), drawn.indptr.astype(np.int32))
            blocks.append(csr_array(parts, (len(move), self.states)))
            blocks[-1].sum_duplicates()
            _normalise(blocks[-1])
            owners.append(moves.owner[move])
            draws.append(entries)
        entries, offsets = np.concatenate(draws), np.arange(len(enders) + 1, dtype=np.int32)
        exits = (np.ones(len(enders)), terminals.astype(np.int32), offsets)
        rows = vstack([*blocks, csr_array(exits, (len(enders), self.states))], format="csr")
        del blocks
        owner = np.concatenate([*owners, enders])
        order = np.argsort(owner, kind="stable")
        tokens = np.append(kernel.draw_token[entries], np.where(enders < len(self.kept), END, NONE))
        reads = order < len(entries)
        return rows[order], np.bincount(owner), tokens[order], reads.astype(np.float64)


def _normalise(rows: csr_array) -> np.ndarray:
    """Divide each row by its sum, in place, and return the sums."""
    totals = np.add.reduceat(rows.data, rows.indptr[:-1])
    rows.data /= np.repeat(totals, np.diff(rows.indptr))
    np.maximum(rows.data, SMALLEST, out=rows.data)
    return totals


def _fraction(weight: float) -> Fraction:
    """The ratio of counts that rounds to this float, such as 1/3; or else the float itself."""
    simple = Fraction(weight).limit_denominator(10**6)
    return simple if float(simple) == weight else Fraction(weight)
