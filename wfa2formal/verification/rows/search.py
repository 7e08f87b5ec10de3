"""Each row's witness with the fewest edits.

The rows themselves are run once, and their states are kept. Then all variants of one edit branch
off from there, then all of two, and so on. A row drops out at its first witness.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from wfa2formal.query import Follower, Formula, Steps, is_about_last_step, judge
from wfa2formal.sequences import Sequences
from wfa2formal.verification.frontier import Frontier
from wfa2formal.verification.rows.graph import BRANCHING, VariantGraph
from wfa2formal.verification.runner import Runner

BATCH_ROWS = 4096  # a batch is kept for each step of a row, so memory bounds this
WAITING_BATCHES = 8  # of last edits, gathered so that those of one length fill a batch


class Places(NamedTuple):
    """Where some prefixes stand."""

    row: np.ndarray
    state: np.ndarray  # in the graph
    edits: np.ndarray  # spent so far

    def at(self, rows: np.ndarray) -> Places:
        return Places(*(column[rows] for column in self))


class _Extensions(NamedTuple):
    """Prefixes of a frontier, each with one more token."""

    frontier: Frontier
    parents: np.ndarray
    tokens: np.ndarray
    places: Places

    def at(self, rows: np.ndarray) -> _Extensions:
        return _Extensions(
            self.frontier, self.parents[rows], self.tokens[rows], self.places.at(rows)
        )


class RowSearch:
    """`labels` are the rows' own. A row is given up once it has used its `allowance` of steps."""

    def __init__(
        self,
        runner: Runner,
        goal: Formula,
        graph: VariantGraph,
        labels: np.ndarray,
        allowance: np.ndarray,
    ) -> None:
        self._runner, self._goal, self._graph = runner, goal, graph
        self._labels, self._allowance = labels, allowance.copy()
        self._follower, self._ends_only = Follower([goal]), is_about_last_step(goal)
        self._size = min(runner.rows, BATCH_ROWS)
        self._waiting: list[_Extensions] = []
        self._found: dict[int, np.ndarray] = {}  # witnesses that await confirmation
        self.open = np.ones(len(labels), bool)
        self.exhausted, self._more = np.zeros((2, len(labels)), bool)  # has it further variants?
        self.inputs = np.zeros(len(labels), np.int64)  # run so far
        self.cleared = np.full(len(labels), -1)  # no witness has so few edits
        self.witnesses: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # with its top labels
        self.unconfirmed = False

    def run(self, most_edits: float, on_batch: Callable[[], None]) -> None:
        rows = np.arange(len(self._labels))
        start = Frontier.start(self._runner).repeated(len(rows))
        unedited = [(start, Places(rows, self._graph.entry, 0 * rows))]
        for frontier, places in unedited:
            unedited += map(self._stepped, self._extensions(frontier, places, 0, 0))
        for edits in count():
            self._more[:] = False
            for frontier, places in unedited:
                self._judge(frontier, places, edits)
                stack = [self._extensions(frontier, places, 1, edits)]
                while stack:
                    if (batch := next(stack[-1], None)) is None:
                        stack.pop()
                    elif len((batch := self._without_last_edits(batch, edits)).tokens):
                        self._judge(*(longer := self._stepped(batch)), edits)
                        stack.append(self._extensions(*longer, 0, edits))
                    on_batch()
            self._finish_waiting()
            self._confirm()
            self.cleared[self.open] = edits
            self.exhausted |= self.open & (~self._more | (edits >= most_edits))
            self.open &= ~self.exhausted
            if not self.open.any():
                return

    def _extensions(
        self, frontier: Frontier, places: Places, least: int, most: int
    ) -> Iterator[_Extensions]:
        """In batches, the steps of at least `least` edits that can end with at most `most`."""
        graph, monitor = self._graph, self._follower.monitor
        hopeful = monitor.accepting[frontier.monitor, 0] | ~monitor.settled[frontier.monitor, 0]
        alive = np.flatnonzero(hopeful & self.open[places.row])
        owners, arcs = graph.leaving(places.state[alive])
        parents = alive[owners]
        edits = places.edits[parents] + arcs.edits
        later = edits + (least or most > 0) * graph.to_go[arcs.target] > most
        self._more[places.row[parents[later]]] = True
        kept = (arcs.edits >= least) & ~later
        parents, arcs, edits = parents[kept], arcs.at(kept), edits[kept]
        ends, done = np.cumsum(arcs.width), 0
        while len(ends) and done < ends[-1]:
            numbers = np.arange(done, min(done + self._size, ends[-1]))
            arc = np.searchsorted(ends, numbers, side="right")
            tokens = graph.pool[arcs.first[arc] + arcs.width[arc] - (ends[arc] - numbers)]
            after = Places(places.row[parents[arc]], arcs.target[arc], edits[arc])
            if (wanted := self.open[after.row]).any():
                yield _Extensions(frontier, parents[arc], tokens, after).at(wanted)
            done = numbers[-1] + 1 if self.open[after.row[-1]] else ends[arc[-1]]

    def _stepped(self, batch: _Extensions) -> tuple[Frontier, Places]:
        places = batch.places
        self._spend(places.row, 1)
        read = np.isfinite(self._graph.ending[places.state]) if self._ends_only else None
        labels = self._labels[places.row]
        longer = batch.frontier.extended(
            self._follower, batch.parents, batch.tokens, read=read, reference=labels
        )
        return longer, places

    def _judge(self, frontier: Frontier, places: Places, edits: int) -> None:
        """The inputs that end here with that many edits."""
        totals = places.edits + self._graph.ending[places.state]
        self._more[places.row[(totals > edits) & np.isfinite(totals)]] = True
        ended = np.flatnonzero(totals == edits)
        holds = self._follower.monitor.accepting[frontier.monitor[ended], 0]
        self._record(places.row[ended], holds, lambda at: frontier.prefixes.inputs(ended[at]))

    def _without_last_edits(self, batch: _Extensions, edits: int) -> _Extensions:
        """Set aside those that have only the rest of their row to read, which one call can do."""
        places = batch.places
        last = (places.edits == edits) & (self._graph.rest[places.state] != BRANCHING)
        if not (self._ends_only and last.any()):
            return batch
        self._waiting.append(batch.at(last))
        self._more[places.row[last]] = True
        if sum(len(part.tokens) for part in self._waiting) >= WAITING_BATCHES * self._size:
            self._finish_waiting()
        return batch.at(~last)

    def _finish_waiting(self) -> None:
        parts, self._waiting = [part.at(self.open[part.places.row]) for part in self._waiting], []
        if not (parts := [part for part in parts if len(part.tokens)]):
            return
        runner, graph = self._runner, self._graph
        states = np.concatenate([part.frontier.states[part.parents] for part in parts])
        tokens = np.concatenate([part.tokens for part in parts])
        places = Places(*map(np.concatenate, zip(*(part.places for part in parts), strict=True)))
        rests, offsets = graph.rest[places.state], np.cumsum([0] + [len(it.tokens) for it in parts])
        self._spend(places.row, rests + 1)

        def endings(rows: np.ndarray) -> np.ndarray:
            return np.column_stack([tokens[rows], graph.rests(places.state[rows], rests[rows[0]])])

        def inputs(rows: np.ndarray) -> Sequences:
            """For rows in order."""
            pieces = np.split(rows, np.searchsorted(rows, offsets[1:-1]))
            heads = (
                part.frontier.prefixes.inputs(part.parents[piece - offset])
                for part, piece, offset in zip(parts, pieces, offsets, strict=False)
                if len(piece)
            )
            return Sequences.chain(*heads).followed_by(
                Sequences.of(endings(it)[0] for it in rows[:, None])
            )

        order, last = np.argsort(rests, kind="stable"), tokens.copy()
        for rows in np.split(order, 1 + np.flatnonzero(np.diff(rests[order]))):
            states[rows] = runner.network.advance(states[rows], matrix := endings(rows))
            last[rows] = matrix[:, -1]
        outputs = runner.settled([self._goal], runner.network.read(states), inputs)
        letters = self._follower.letters(
            Steps(outputs.scores, outputs.top, last, reference=self._labels[places.row])
        )
        monitor = self._follower.monitor
        self._record(places.row, monitor.accepting[monitor.successor[0, letters], 0], inputs)

    def _record(
        self, rows: np.ndarray, holds: np.ndarray, inputs: Callable[[np.ndarray], Sequences]
    ) -> None:
        self.inputs += np.bincount(rows, minlength=len(self.inputs))
        hits = np.flatnonzero(holds & self.open[rows])
        if len(hits := np.sort(hits[np.unique(rows[hits], return_index=True)[1]])):
            self._found.update(zip(rows[hits].tolist(), inputs(hits), strict=True))
            self.open[rows[hits]] = False

    def _spend(self, rows: np.ndarray, steps: np.ndarray | int) -> None:
        self._allowance -= np.bincount(rows, np.broadcast_to(steps, len(rows)), len(self.open))
        self.open &= self._allowance >= 0

    def _confirm(self) -> None:
        """Have the user's module read each new witness from its start."""
        found, self._found = self._found, {}
        if found:
            rows, inputs = np.array(list(found)), Sequences.of(found.values())
            outputs = self._runner.exact_outputs([self._goal], inputs, plainly=True)
            holds = judge(self._goal, inputs, *outputs, reference=self._labels[rows]).holds
            tops = self._runner.network.tops(*(it[inputs.whole_prefixes] for it in outputs))
            self.witnesses |= {
                row: (found[row], top)
                for row, top, real in zip(found, tops, holds, strict=True)
                if real
            }
            self.unconfirmed |= not holds.all()
