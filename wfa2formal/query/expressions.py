"""Regular expressions over token sets, and their translation to a deterministic `Pattern`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from wfa2formal.errors import LimitError
from wfa2formal.query.atoms import TokenSet
from wfa2formal.query.edits import Edits, Lattice
from wfa2formal.query.monitor import distinct
from wfa2formal.query.patterns import NOWHERE, Pattern
from wfa2formal.sequences import row_keys

MAX_PATTERN_STATES = 50_000
MAX_PATTERN_WORK = 5_000_000  # elements of subsets visited


@dataclass(frozen=True)
class Chain:
    parts: tuple[Expression, ...]


@dataclass(frozen=True)
class Either:
    parts: tuple[Expression, ...]


@dataclass(frozen=True)
class Repeat:
    part: Expression
    least: int
    most: int | None


@dataclass(frozen=True)
class Variants:
    """Those of one text."""

    lattice: Lattice
    token_sets: tuple[TokenSet, ...] = ()  # that the query names for it


# `Edits` alone is a hole, which each row of a sample fills in turn.
Expression = TokenSet | Chain | Either | Repeat | Variants | Edits


def filled(expression: Expression, fill: Callable[[Edits], Expression]) -> Expression:
    match expression:
        case Edits():
            return fill(expression)
        case Chain(parts) | Either(parts):
            return replace(expression, parts=tuple(filled(part, fill) for part in parts))
        case Repeat(part):
            return replace(expression, part=filled(part, fill))
    return expression


def determinise(expression: Expression, tokens: int) -> Pattern:
    """The pattern of an expression over an alphabet of that many tokens."""
    graph = _Graph(tokens)
    end = graph.add(expression, graph.state())
    sets = tuple(dict.fromkeys(tokens for row in graph.moves for tokens, _ in row))
    group, groups_of = _groups(sets, tokens)
    successor, accepting = _minimised(*_subsets(graph, end, groups_of, int(group.max()) + 1))
    columns, merged = np.unique(successor, axis=1, return_inverse=True)
    return Pattern(merged.ravel()[group], columns, accepting, tuple(graph.written.values()))


def _groups(sets: Iterable[TokenSet], tokens: int) -> tuple[np.ndarray, dict[TokenSet, list[int]]]:
    """Each token's group, such that no set splits a group; and the groups of each set."""
    sets = tuple(sets)
    members = (np.bincount(one.array, minlength=tokens)[:tokens] > 0 for one in sets)
    group, _ = distinct(members, tokens)
    return group, {one: np.unique(group[one.array[one.array < tokens]]).tolist() for one in sets}


def _too_large(what: str) -> LimitError:
    return LimitError(
        f"The pattern is too large: it passed the limit of {what}. "
        "Use smaller repeat counts, fewer edits or a shorter text."
    )


class _Graph:
    """A nondeterministic automaton with free moves. No piece has a move back to its entry."""

    def __init__(self, tokens: int) -> None:
        self.tokens = tokens  # a set's members past these are left out
        self.moves: list[list[tuple[TokenSet, int]]] = []
        self.free: list[list[int]] = []
        self.written: dict[int, TokenSet] = {}

    def state(self, *sources: int) -> int:
        """A new state, with free moves from `sources`."""
        if len(self.moves) >= MAX_PATTERN_STATES:
            raise _too_large(f"{MAX_PATTERN_STATES:,} states")
        for source in sources:
            self.free[source].append(len(self.moves))
        self.moves.append([])
        self.free.append([])
        return len(self.moves) - 1

    def move(self, source: int, tokens: TokenSet, target: int) -> int:
        self.written[id(tokens)] = tokens
        if tokens.ids and tokens.array[0] < self.tokens:
            self.moves[source].append((tokens, target))
        return target

    def add(self, expression: Expression, entry: int) -> int:
        """Add a piece that starts at `entry`, and return its exit."""
        match expression:
            case TokenSet():
                return self.move(entry, expression, self.state())
            case Chain(parts):
                for part in parts:
                    entry = self.add(part, entry)
                return self.state(entry)
            case Either(parts):
                return self.state(*(self.add(part, entry) for part in parts))
            case Repeat():
                return self.repeat(expression, entry)
            case Variants():
                return self.variants(expression, entry)
        raise ValueError("A hole must be filled first.")

    def repeat(self, repeat: Repeat, entry: int) -> int:
        if repeat.most is None:  # `*` or `+`
            loop = self.state(entry)
            last = self.add(repeat.part, loop)
            self.free[last].append(loop)
            return self.state(last if repeat.least else loop)
        exits = [entry]
        for _ in range(repeat.most):
            exits.append(self.add(repeat.part, exits[-1]))
        return self.state(*exits[repeat.least :])

    def variants(self, variants: Variants, entry: int) -> int:
        lattice = variants.lattice
        self.written |= {id(tokens): tokens for tokens in variants.token_sets}
        states = [self.state() for _ in range(lattice.states)]
        self.free[entry].append(states[lattice.entry[0]])
        members = cache(
            lambda at, count: TokenSet(frozenset(lattice.pool[at : at + count].tolist()))
        )
        for source, target, _, first, count in np.column_stack(lattice.arcs).tolist():
            if count:
                self.move(states[source], members(first, count), states[target])
            else:
                self.free[states[source]].append(states[target])
        return states[lattice.exit[0]]


def _closure(states: Iterable[int], links: list[list[int]]) -> set[int]:
    found = set(states)
    waiting = list(found)
    while waiting:
        fresh = set(links[waiting.pop()]) - found
        found |= fresh
        waiting += fresh
    return found


def _subsets(
    graph: _Graph, end: int, groups_of: dict[TokenSet, list[int]], groups: int
) -> tuple[np.ndarray, np.ndarray]:
    sources: list[list[int]] = [[] for _ in graph.moves]
    for state, moves in enumerate(graph.moves):
        for target in graph.free[state] + [target for _, target in moves]:
            sources[target].append(state)
    useful = _closure([end], sources)
    moves_of = [
        [(groups_of[tokens], target) for tokens, target in moves if target in useful]
        for moves in graph.moves
    ]
    subsets: list[frozenset[int]] = []
    numbers: dict[frozenset[int], int] = {}
    work = 0

    def number(states: Iterable[int]) -> int:
        nonlocal work
        reached = _closure(states, graph.free)
        work += len(reached)
        subset = frozenset(state for state in reached if moves_of[state] or state == end)
        if subset not in numbers:
            numbers[subset] = len(subsets)
            subsets.append(subset)
        if len(subsets) > MAX_PATTERN_STATES:
            raise _too_large(f"{MAX_PATTERN_STATES:,} states")
        if work > MAX_PATTERN_WORK:
            raise _too_large(f"{MAX_PATTERN_WORK:,} operations")
        return numbers[subset]

    number([0])
    table = []
    for subset in subsets:
        targets = defaultdict(list)
        for state in subset:
            for read, target in moves_of[state]:
                work += len(read)
                for group in read:
                    targets[group].append(target)
        work += groups
        keys = [frozenset(targets[group]) for group in range(groups)]
        found = {key: number(key) if key else NOWHERE for key in dict.fromkeys(keys)}
        table.append([found[key] for key in keys])
    return np.array(table, np.int64), np.array([end in subset for subset in subsets])


def _minimised(successor: np.ndarray, accepting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge equivalent states by Moore's method, unless that takes too many rounds to pay."""
    block, blocks = accepting.astype(np.int64), 0
    for _ in range(MAX_PATTERN_WORK // (successor.size + 4 * len(successor))):
        rows = np.column_stack([block, np.append(block, NOWHERE)[successor]]).astype(np.int32)
        _, first, block = np.unique(row_keys(rows), True, True)
        if len(first) == len(successor):
            break
        if len(first) == blocks:
            rank = np.append(np.argsort(np.argsort(first))[block], NOWHERE)
            return rank[successor[np.sort(first)]], accepting[np.sort(first)]
        blocks = len(first)
    return successor, accepting
