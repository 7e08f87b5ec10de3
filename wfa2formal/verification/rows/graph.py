"""A lattice made ready for search: no free arcs, and the fewest edits left from each state."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from wfa2formal.query.edits import Lattice
from wfa2formal.query.edits.lattice import Arcs
from wfa2formal.sequences import ranges
from wfa2formal.verification.walking import cost_to

BRANCHING = -1


class VariantGraph:
    def __init__(self, lattice: Lattice) -> None:
        self.entry, self.pool, states = lattice.entry, lattice.pool, lattice.states
        arcs = lattice.arcs.at(np.argsort(lattice.arcs.source, kind="stable"))
        free, reading = arcs.at(arcs.width == 0), arcs.at(arcs.width > 0)
        is_exit = np.zeros(states, bool)
        is_exit[lattice.exit] = True
        self.ending = np.full(states, np.inf)  # the edits that it takes to end the input there
        closed, reach = [reading], free
        while len(reach.source):
            ends = reach.at(is_exit[reach.target])
            np.minimum.at(self.ending, ends.source, ends.edits)
            closed.append(_joined(reach, reading, states))
            reach = _joined(reach, free, states)
        self.to_go = _edits_to(is_exit, arcs)
        edits_here = np.bincount(arcs.source, arcs.edits, states) > 0
        self.editable = np.isfinite(_edits_to(edits_here, arcs))  # an edit can still follow
        arcs = Arcs.chain(closed)
        arcs = arcs.at(np.isfinite(self.to_go[arcs.target]))
        self.arcs = arcs.at(np.argsort(arcs.source, kind="stable"))
        self._offsets = _offsets(self.arcs, states)

    def leaving(self, states: np.ndarray) -> tuple[np.ndarray, Arcs]:
        """The arcs from some states, each with the place of its state among those."""
        owners, arcs = _leaving(self._offsets, states)
        return owners, self.arcs.at(arcs)

    @property
    def rest(self) -> np.ndarray:
        """For each state, the tokens on its one way to the end without edits; or BRANCHING."""
        return self._unedited[0]

    def rests(self, states: np.ndarray, length: int) -> np.ndarray:
        """(states, length) those tokens, for states whose `rest` is that long."""
        _, onward, token = self._unedited
        tokens = np.empty((length, len(states)), self.pool.dtype)
        for step in range(length):
            tokens[step], states = token[states], onward[states]
        return tokens.T

    @cached_property
    def _unedited(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        arcs, states = self.arcs, np.arange(len(self.to_go))
        arcs = arcs.at((arcs.edits == 0) & (self.to_go[arcs.target] == 0))
        onward, token = states.copy(), np.zeros(len(states), self.pool.dtype)
        onward[arcs.source], token[arcs.source] = arcs.target, self.pool[arcs.first]
        single = np.bincount(arcs.source, arcs.width, len(states)) + (self.ending == 0) == 1
        length, ahead = (onward != states).astype(np.int64), onward
        while (ahead[ahead] != ahead).any():  # each round looks twice as far
            length, single, ahead = length + length[ahead], single & single[ahead], ahead[ahead]
        return np.where(single & single[ahead], length, BRANCHING), onward, token


def _offsets(arcs: Arcs, states: int) -> np.ndarray:
    return np.append(0, np.cumsum(np.bincount(arcs.source, minlength=states)))


def _leaving(offsets: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sizes = offsets[states + 1] - offsets[states]
    return np.repeat(np.arange(len(states)), sizes), ranges(offsets[states], sizes)


def _joined(first: Arcs, second: Arcs, states: int) -> Arcs:
    """Each of the first arcs, followed by each of the second, which are in order of source."""
    owners, arcs = _leaving(_offsets(second, states), first.target)
    after = second.at(arcs)
    return after._replace(source=first.source[owners], edits=first.edits[owners] + after.edits)


def _edits_to(goal: np.ndarray, arcs: Arcs) -> np.ndarray:
    pairs = arcs.source * len(goal) + arcs.target
    order = np.lexsort((arcs.edits, pairs))
    cheapest = arcs.at(order[np.diff(pairs[order], prepend=-1) > 0])
    return cost_to(goal, cheapest.source, cheapest.target, cheapest.edits.astype(np.float64))
