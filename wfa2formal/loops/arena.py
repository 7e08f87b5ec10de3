"""An environment as the policy meets it: one move for each step, with no unlabelled command left.

A *place* is a state in which the environment comes to rest, with the labels that it had on the way.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack
from scipy.sparse.csgraph import connected_components

from wfa2formal.errors import LimitError, ModelError, suggestion
from wfa2formal.loops.environment import UNLABELLED, Environment
from wfa2formal.sequences import ranges

DISABLED = -1
MAX_LABELS = 40  # in all queries; they share an int64 with a state's number
MAX_BRANCHES = 50_000_000


@dataclass(frozen=True, eq=False)
class Arena:
    environment: Environment
    state: np.ndarray  # (places,)
    move: np.ndarray  # (places, actions) a row of `moves`, or DISABLED
    moves: csr_array  # (moves, places); the last one starts a run
    labels: dict[str, np.ndarray]  # each (places,)
    rewards: dict[str, np.ndarray]  # each (moves,): the mean, with that of the moves that follow
    passing: frozenset[str]  # labels that change while the environment moves by itself

    @property
    def places(self) -> int:
        return len(self.state)

    @property
    def opening(self) -> int:
        return self.moves.shape[0] - 1

    @cached_property
    def enabled(self) -> np.ndarray:
        return self.move != DISABLED

    @cached_property
    def halted(self) -> np.ndarray:
        """(places,) where the policy never acts again."""
        return self.enabled.sum(axis=1) == 0

    def branches(self, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every way in which the moves go on: which of them it is, the place, and its chance."""
        return _branches(self.moves, moves)

    def draw(self, moves: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A random place after each move."""
        starts, ends = self.moves.indptr[moves], self.moves.indptr[moves + 1]
        low, high = self._cumulative[starts], self._cumulative[ends]
        points = low + rng.random(len(moves)) * (high - low)
        drawn = np.searchsorted(self._cumulative, points, "right") - 1
        return self.moves.indices[np.clip(drawn, starts, ends - 1)]

    @cached_property
    def _cumulative(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.moves.data))


def arena_of(
    environment: Environment, actions: Sequence[str], labels: Sequence[str], rewards: Sequence[str]
) -> Arena:
    """`actions` are the network's labels. Only the named labels and rewards are kept."""
    if len(labels) > MAX_LABELS:
        raise LimitError(f"The queries name over {MAX_LABELS} labels in `env`. Split the file.")
    states, rows = environment.states, environment.transitions
    choice_of, automatic = _choices(environment, actions)
    own = np.zeros(states, np.int64)
    for bit, name in enumerate(labels):
        own |= environment.labels[name].astype(np.int64) << bit
    automatic, marks = _halting(rows, automatic, own)
    nodes = _nodes(rows, automatic, marks)
    seen, state = np.divmod(nodes, states)

    # Rows: the policy's choices, the start, and a row for each node that moves by itself.
    chosen, passed = choice_of[choice_of != DISABLED], np.flatnonzero(automatic[state] != DISABLED)
    start = csr_array(([1.0], ([0], [environment.initial])), (1, states))
    table = vstack([rows[chosen], start, rows[automatic[state[passed]]]], format="csr")
    before = np.repeat(
        np.append(np.zeros(len(chosen) + 1, np.int64), seen[passed]), np.diff(table.indptr)
    )
    columns = np.searchsorted(nodes, (before | marks[table.indices]) * states + table.indices)
    table = csr_array((table.data, columns, table.indptr), (table.shape[0], len(nodes)))
    gains = np.zeros((table.shape[0], len(rewards)))
    for column, name in enumerate(rewards):
        reward = environment.rewards[name]
        if not (valid := np.isfinite(reward) & (reward >= 0)).all():
            problem = f"the reward {name!r} is {reward[valid.argmin()]:g}. It must be 0 or more."
            raise environment.error(environment.owner[valid.argmin()], problem)
        gains[:, column] = np.concatenate([reward[chosen], [0], reward[automatic[state[passed]]]])
    table, gains = eliminated(table, gains, passed)

    resting = np.flatnonzero(automatic[state] == DISABLED)
    move = np.full(choice_of.shape, DISABLED, np.int32)
    move[choice_of != DISABLED] = np.arange(len(chosen))
    changed = _changing(rows, automatic, own) | np.bitwise_or.reduce(marks ^ own)
    return Arena(
        environment=environment,
        state=state[resting],
        move=move[state[resting]],
        moves=table[:, resting].sorted_indices(),
        labels={name: (seen[resting] >> bit & 1) > 0 for bit, name in enumerate(labels)},
        rewards=dict(zip(rewards, gains.T, strict=True)),
        passing=frozenset(name for bit, name in enumerate(labels) if changed >> bit & 1),
    )


def _branches(matrix: csr_array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts = matrix.indptr[rows].astype(np.int64)
    counts = matrix.indptr[rows + 1] - starts
    entries = ranges(starts, counts)
    return np.repeat(np.arange(len(rows)), counts), matrix.indices[entries], matrix.data[entries]


def _choices(environment: Environment, actions: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """(states, actions) the policy's choices, and (states,) the environment's own; or DISABLED."""
    for number, name in enumerate(environment.actions):
        if name not in actions and (environment.action == number).any():
            raise ModelError(
                f"{environment.place_of_action(name)}: The action {name!r} is no label of the "
                f"network.{suggestion(name, actions)} Name it in the card's `labels`, or write "
                "`[]` if the environment takes it by itself."
            )
    numbers = [actions.index(name) if name in actions else 0 for name in environment.actions]
    column = np.array([*numbers, len(actions)])[environment.action]
    rows, owner = environment.transitions, environment.owner
    stays = (np.diff(rows.indptr) == 1) & (rows.indices[rows.indptr[:-1]] == owner)
    table, every = np.full((environment.states, len(actions) + 1), DISABLED), np.arange(len(owner))
    table[owner, column] = every
    if len(spare := np.flatnonzero(table[owner, column] != every)):
        kept = table[owner[spare], column[spare]]
        differs = abs(rows[spare] - rows[kept]).sum(axis=1) > 0
        for reward in environment.rewards.values():
            differs |= reward[spare] != reward[kept]
        if differs.any():
            choice = spare[differs.argmax()]
            action = (*environment.actions, "")[environment.action[choice]]
            raise environment.error(
                owner[choice],
                f"two commands [{action}] are enabled, and nothing chooses between them. "
                "Make their guards disjoint, or join them with probabilities.",
            )
    acts = (table[:, :-1] != DISABLED).any(axis=1)
    if (mixed := (environment.action == UNLABELLED) & acts[owner] & ~stays).any():
        raise environment.error(
            owner[mixed.argmax()],
            "an unlabelled command is enabled beside an action, and nothing chooses between them. "
            "Label it with an action of the network, or make the guards disjoint.",
        )
    return table[:, :-1], np.where(acts, DISABLED, table[:, -1])


def _halting(
    rows: csr_array, automatic: np.ndarray, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Stop where the environment would move by itself for ever, with all labels that recur."""
    moving = np.flatnonzero(automatic != DISABLED)
    source, target, _ = _branches(rows, automatic[moving])
    component, bottom = bottom_components(moving[source], target, len(own))
    marks = np.zeros(len(own), np.int64)
    np.bitwise_or.at(marks, component, own)
    return np.where(bottom, DISABLED, automatic), np.where(bottom, marks[component], own)


def bottom_components(
    source: np.ndarray, target: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each node of a graph, its strongly connected component, and whether no edge leaves it."""
    graph = csr_array((np.ones(len(source), bool), (source, target)), (size, size))
    component = connected_components(graph, connection="strong")[1]
    left = np.zeros(size, bool)
    left[component[source[component[source] != component[target]]]] = True
    return component, ~left[component]


def _changing(rows: csr_array, automatic: np.ndarray, own: np.ndarray) -> int:
    """The bits of labels that the environment can lose by a move of its own."""
    moving = np.flatnonzero(automatic != DISABLED)
    source, target, _ = _branches(rows, automatic[moving])
    return int(np.bitwise_or.reduce(own[moving[source]] & ~own[target]))


def _nodes(rows: csr_array, automatic: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Sorted keys of the pairs of labels seen since the last action, and state."""
    states = len(marks)
    level = marks * states + np.arange(states)
    nodes = np.sort(level)
    while len(level := level[automatic[level % states] != DISABLED]):
        source, target, _ = _branches(rows, automatic[level % states])
        level = np.setdiff1d((level[source] // states | marks[target]) * states + target, nodes)
        nodes = np.union1d(nodes, level)
    return nodes


def eliminated(
    table: csr_array, gains: np.ndarray, passed: np.ndarray
) -> tuple[csr_array, np.ndarray]:
    """Lead every row past the `passed` nodes, whose own rows are the last, and drop those.

    Each round removes nodes that are not neighbours. Nothing is subtracted, so zeros stay zeros.
    """
    kept, rng = table.shape[0] - len(passed), np.random.default_rng(0)
    while len(passed):
        inner, rank = table[kept:][:, passed].tocoo(), rng.permutation(len(passed))
        apart = inner.row != inner.col
        waits = np.zeros(len(passed), bool)
        waits[np.where(rank[inner.row] < rank[inner.col], inner.row, inner.col)[apart]] = True
        gone, others = kept + np.flatnonzero(~waits), np.append(np.ones(kept, bool), waits)
        remaining = np.ones(table.shape[1])
        remaining[passed[~waits]] = 0
        exits, entering = table[gone] @ diags_array(remaining), table[others][:, passed[~waits]]
        if np.diff(exits.indptr)[entering.indices].sum() > MAX_BRANCHES:
            raise LimitError(
                f"The unlabelled commands give the actions more than {MAX_BRANCHES:,} outcomes, "
                "which is the limit. Make the environment smaller."
            )
        entering = entering @ diags_array(1 / exits.sum(axis=1))
        table = csr_array(table[others] @ diags_array(remaining) + entering @ exits)
        table.eliminate_zeros()
        gains, passed = gains[others] + entering @ gains[gone], passed[waits]
    return table, gains
