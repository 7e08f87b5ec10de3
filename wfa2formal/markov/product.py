"""The product of an automaton, a pattern and a monitor, and the search for a witness in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from wfa2formal.errors import LimitError
from wfa2formal.markov.kernels import Kernel
from wfa2formal.query import Follower, Formula, Monitor, Pattern, holds_at, tests
from wfa2formal.query.monitor import distinct
from wfa2formal.query.patterns import NOWHERE
from wfa2formal.sequences import ranges

MAX_PRODUCT_STATES = 1 << 28  # before the unreachable ones are left out
MAX_TRANSITIONS = 40_000_000  # a few gigabytes, here and again in Storm

REMEDY = (
    "Use smaller repeat counts, edits, token sets or `within` bounds, "
    "or extract an automaton with fewer states."
)

Extent = Literal["all", "unsettled", "witness"]


@dataclass(frozen=True)
class WitnessPath:
    tokens: tuple[int, ...]
    states: tuple[int, ...]  # of the automaton, from its start: one more than tokens
    probability: float  # of this path, given the tokens


class Moves(NamedTuple):
    """Pairs of a state and a group of tokens that the pattern allows there."""

    owner: np.ndarray  # a place among the states that were asked about
    group: np.ndarray
    place: np.ndarray  # the row of the kernel
    pattern_state: np.ndarray  # afterwards
    monitor_state: np.ndarray  # before


class Product:
    """The reachable triples of pattern state, monitor state and node, in breadth-first order.

    The search goes on from `all` states, or only from those where a formula is `unsettled`, or
    until the depth of the first `witness`. Ask for moves only where it went on.
    """

    def __init__(
        self,
        kernel: Kernel,
        pattern: Pattern,
        formulas: Sequence[Formula],
        *,
        extent: Extent = "all",
    ) -> None:
        self.kernel, self.pattern = kernel, pattern
        self.monitor, self._letter, self._letter_row = _letters(kernel, formulas)
        self._successor = pattern.successor[:, pattern.group[kernel.examples]]
        self._shape = (len(pattern.accepting), len(self.monitor.successor), len(kernel.ends))
        if (size := self._shape[0] * self._shape[1] * self._shape[2]) > MAX_PRODUCT_STATES:
            raise LimitError(
                f"Pattern, formula and automaton have {size:,} combinations of states, and the "
                f"limit is {MAX_PRODUCT_STATES:,}. {REMEDY}"
            )
        self._numbers = np.zeros(size, np.int32)  # from 1, so that untouched pages take no memory
        levels = self._search(extent)
        keys, self._parent, self._group, self._log_weight = map(
            np.concatenate, zip(*levels, strict=True)
        )
        self.depth = np.repeat(np.arange(len(levels)), [len(level[0]) for level in levels])
        self.pattern_state, self.monitor_state, self.node = self._split(keys)
        self.automaton_state = kernel.nodes.state[self.node]
        self.can_end = pattern.accepting[self.pattern_state] & (kernel.ends[self.node] > 0)

    def __len__(self) -> int:
        return len(self.depth)

    @property
    def satisfied(self) -> np.ndarray:
        """For each state, whether the input may end there with the first formula true."""
        return self.can_end & self.monitor.accepting[self.monitor_state, 0]

    def moves(self, states: np.ndarray) -> Moves:
        return self._moves(
            self.pattern_state[states], self.monitor_state[states], self.node[states]
        )

    def targets(self, moves: Moves, move: np.ndarray, node: np.ndarray) -> np.ndarray:
        """The states in which the moves at `move` arrive, if the automaton goes as given."""
        return self._numbers[self._keys(moves, move, node)] - 1

    def steps(self, moves: Moves) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For every step that the moves allow: its move, its target and its kernel weight."""
        move, entries = self._entries(moves)
        steps = self.kernel.steps
        return move, self.targets(moves, move, steps.indices[entries]), steps.data[entries]

    def witness(self) -> WitnessPath | None:
        """The likeliest single path among the shortest that satisfy the first formula."""
        found = np.flatnonzero(self.satisfied)
        if not len(found):
            return None
        found = found[self.depth[found] == self.depth[found[0]]]
        path = [int(found[self._log_weight[found].argmax()])]
        while path[-1]:
            path.append(int(self._parent[path[-1]]))
        states = self.automaton_state[path[::-1]].tolist()
        groups = self._group[path[::-1]].tolist()[1:]
        tokens = map(self.kernel.likeliest_token, groups, states, states[1:])
        return WitnessPath(tuple(tokens), tuple(states), float(np.exp(self._log_weight[path[0]])))

    def _split(self, keys: np.ndarray) -> tuple[np.ndarray, ...]:
        return np.unravel_index(keys, self._shape)

    def _moves(self, patterns: np.ndarray, monitors: np.ndarray, states: np.ndarray) -> Moves:
        owner, group = np.nonzero((self._successor != NOWHERE)[patterns])
        place = group * self._shape[2] + states[owner]
        return Moves(owner, group, place, self._successor[patterns[owner], group], monitors[owner])

    def _entries(self, moves: Moves) -> tuple[np.ndarray, np.ndarray]:
        offsets = self.kernel.steps.indptr
        sizes = offsets[moves.place + 1] - offsets[moves.place]
        return np.repeat(np.arange(len(sizes)), sizes), ranges(offsets[moves.place], sizes)

    def _keys(self, moves: Moves, move: np.ndarray, state: np.ndarray) -> np.ndarray:
        _, monitors, states = self._shape
        successor = self.monitor.successor
        letter = self._letter.ravel()[(self._letter_row[moves.place] * states)[move] + state]
        monitor = successor.ravel()[(moves.monitor_state * successor.shape[1])[move] + letter]
        return ((moves.pattern_state * monitors)[move] + monitor) * states + state

    def _search(self, extent: Extent) -> list[tuple[np.ndarray, ...]]:
        """Level by level: each new state's key, its best parent, the group read and log weight."""
        steps, monitor = self.kernel.steps, self.monitor
        keys, log_weights = np.array([self.kernel.nodes.start]), np.zeros(1)
        levels: list[tuple[np.ndarray, ...]] = [(keys, *np.zeros((2, 1), np.int64), log_weights)]
        widths, numbered, work = np.diff(steps.indptr), 0, 0
        while len(keys):
            self._numbers[keys] = 1 + numbered + np.arange(len(keys))
            patterns, monitors, states = self._split(keys)
            hopeful = np.arange(len(keys))
            if extent == "unsettled":
                hopeful = np.flatnonzero(~monitor.settled[monitors].all(axis=1))
            elif extent == "witness":
                holds = monitor.accepting[monitors, 0]
                if (holds & self.pattern.accepting[patterns]).any():
                    break
                hopeful = np.flatnonzero(holds | ~monitor.settled[monitors, 0])
            moves = self._moves(patterns[hopeful], monitors[hopeful], states[hopeful])
            work += int(widths[moves.place].sum())
            if work > MAX_TRANSITIONS:
                raise too_many_transitions(f"at least {work:,}")
            move, entries = self._entries(moves)
            targets = self._keys(moves, move, steps.indices[entries])
            fresh = np.flatnonzero(self._numbers[targets] == 0)
            parents = hopeful[moves.owner[move[fresh]]]
            scores = log_weights[parents] + np.log(steps.data[entries[fresh]])
            order = np.lexsort((-scores, targets[fresh]))
            best = order[np.diff(targets[fresh[order]], prepend=-1) > 0]
            parents, numbered = numbered + parents[best], numbered + len(keys)
            keys, log_weights = targets[fresh[best]], scores[best]
            levels.append((keys, parents, moves.group[move[fresh[best]]], log_weights))
        return levels


def _letters(kernel: Kernel, formulas: Sequence[Formula]) -> tuple[Monitor, np.ndarray, np.ndarray]:
    """The monitor, rows of letters by target node, and which row each row of the kernel uses.

    A test that looks back depends on the source, so each of its outcomes has rows of its own.
    """
    follower, arrivals = Follower(formulas), kernel.arrivals
    groups, nodes = len(kernel.examples), len(kernel.ends)
    leaving = arrivals._replace(previous=arrivals)
    truths = {it: holds_at(it, leaving).ravel() for it in tests(*formulas) if it.looks_back}
    outcome, examples = distinct(truths.values(), groups * nodes)
    letters = [
        follower.letters(arrivals._replace(known={it: truths[it][place] for it in truths}))
        for place in examples
    ]
    rows = outcome * groups + np.repeat(np.arange(groups), nodes)
    return follower.monitor, np.concatenate(letters), rows


def too_many_transitions(count: str) -> LimitError:
    return LimitError(
        f"The model would have {count} transitions, and the limit is {MAX_TRANSITIONS:,}. {REMEDY}"
    )
