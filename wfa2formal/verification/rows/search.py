"""Each row's witness with the fewest edits.

The rows themselves are run once, and their states are kept. Then all variants of one edit branch
off from there, then all of two, and so on. A row drops out at its first witness.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wfa2formal.deadline import Deadline
from wfa2formal.query import Follower, Formula, Steps, is_about_last_step, judge
from wfa2formal.sequences import Sequences
from wfa2formal.verification.frontier import Frontier
from wfa2formal.verification.rows.graph import BRANCHING, VariantGraph
from wfa2formal.verification.runner import Runner

BATCH_ROWS = 4096  # a batch is kept for each step of a row, so memory bounds this
ONE_BATCH = 1 << 62
WAITING_BATCHES = 8  # of last edits, gathered so that those of one length fill a batch
# Of an arc's tokens, all rows get a few before any gets more, since those break most rows.
TOKENS_FIRST = (0, 32, 256, 2048, ONE_BATCH)
WIDE_BATCHES = 4  # for each step of the rows; with so many arcs, batches are full in any order
SLOW_GROWTH = 1.5  # in the variants of one more edit; two tokens to choose from double them
ENDLESS_EDITS = 255  # in an infinite set; longer inputs are left to the search


class Places(NamedTuple):
    """Where some prefixes stand."""

    row: np.ndarray
    state: np.ndarray  # in the graph
    edits: np.ndarray  # spent so far

    def at(self, rows: np.ndarray) -> Places:
        return Places(*(column[rows] for column in self))


_Level = tuple[Frontier, Places]  # prefixes of one length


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
        self._waiting_count, self._on_batch = 0, lambda: None
        self._found: dict[int, np.ndarray] = {}  # witnesses that await confirmation
        self._least, self._most = 0, np.zeros(len(labels), np.int64)  # edits in this round
        self.open = np.ones(len(labels), bool)
        self.exhausted, self._more = np.zeros((2, len(labels)), bool)  # has it further variants?
        self.inputs = np.zeros(len(labels), np.int64)  # run so far
        self.cleared = np.full(len(labels), -1)  # no witness has so few edits
        self.witnesses: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # with its top labels
        self.edits = np.zeros(len(labels), np.int64)  # of those
        self.unconfirmed = False

    def run(self, most_edits: float, on_batch: Callable[[], None]) -> None:
        self._on_batch = on_batch
        try:
            self._rounds(self._unedited(), most_edits)
        finally:  # a witness stands even if the time has run out
            with self._runner.network.until(Deadline()):
                self._confirm()

    def _unedited(self) -> list[_Level]:
        rows = np.arange(len(self._labels))
        start = Frontier.start(self._runner, len(rows))
        levels = [(start, Places(rows, self._graph.entry, 0 * rows))]
        for level in levels:
            levels += self._longer(*level, ONE_BATCH)
        return levels

    def _rounds(self, unedited: list[_Level], most_edits: float) -> None:
        """Each round starts from the rows again, so it takes several edits if they add little."""
        span, earlier = 1, 0.0
        while self.open.any() and (self._least <= ENDLESS_EDITS or most_edits < math.inf):
            most, before = self._least + span - 1, self.inputs.sum()
            self._most[:], self._more[:] = most, most == 0
            self._sweep(unedited)
            self.cleared[self.open] = self._most[self.open]
            self.open &= self._most == most
            self.exhausted |= self.open & (~self._more | (most >= most_edits))
            self.open &= ~self.exhausted
            self._confirm()
            each = (self.inputs.sum() - before) / span
            span *= 2 if most > 2 and each <= SLOW_GROWTH * earlier else 1
            self._least, earlier = most + 1, each

    def _sweep(self, unedited: list[_Level]) -> None:
        """All variants of this round."""
        if not self._least:
            for level in unedited:
                self._judge(*level)
        elif self._graph.arcs.width.sum() > WIDE_BATCHES * self._size * len(unedited):
            self._likeliest_first(unedited)
        else:
            self._move_along(unedited)
        self._finish_waiting()

    def _likeliest_first(self, unedited: list[_Level]) -> None:
        """Late edits leave least to run, and a recurrent network heeds them most."""
        for level in unedited:
            self._judge(*level)
        for part in pairwise(TOKENS_FIRST):
            for frontier, places in reversed(unedited):
                self._descend(self._longer(frontier, places, self._size, part))
            self._finish_waiting()

    def _move_along(self, unedited: list[_Level]) -> None:
        """One batch takes in the variants that branch off at each step, so that calls are full."""
        moving: _Level | None = None
        for level in unedited:
            self._judge(*(level := _beside(level, moving) if moving else level))
            batches = self._longer(*level, self._size)
            moving = next(batches, None)
            self._descend(batches)
        self._descend(iter([moving] if moving else []))

    def _descend(self, batches: Iterator[_Level]) -> None:
        stack = [batches]
        while stack:
            if (level := next(stack[-1], None)) is None:
                stack.pop()
            else:
                self._judge(*level)
                stack.append(self._longer(*level, self._size))

    def _longer(
        self, frontier: Frontier, places: Places, size: int, part: tuple[int, int] = (0, ONE_BATCH)
    ) -> Iterator[_Level]:
        """In batches, the prefixes of one more token that this round's variants begin with.

        They take only that `part` of each arc's tokens.
        """
        graph, monitor = self._graph, self._follower.monitor
        hopeful = monitor.accepting[frontier.monitor, 0] | ~monitor.settled[frontier.monitor, 0]
        alive = np.flatnonzero(hopeful & self.open[places.row])
        owners, arcs = graph.leaving(places.state[alive])
        parents = alive[owners]
        after = Places(places.row[parents], arcs.target, places.edits[parents] + arcs.edits)
        least, most = self._least, self._most[after.row]
        later = after.edits + (least > 0) * graph.to_go[arcs.target] > most
        kept = ~later & (after.edits >= min(least, 1))  # the rows themselves have been run
        kept &= (after.edits >= least) | graph.editable[arcs.target]
        # After its last edit a variant has only the rest of its row to read, which one call can do.
        last = kept & (after.edits == most) & (graph.rest[arcs.target] != BRANCHING)
        last &= self._ends_only and least > 0
        self._more[after.row[later | last]] = True
        widths = np.clip(arcs.width, *part) - part[0]
        steps = _Extensions(frontier, parents, arcs.first + part[0], after)
        for batch in self._spelt(steps, widths, last, size):
            self._waiting.append(batch)
            self._waiting_count += len(batch.tokens)
            if self._waiting_count >= WAITING_BATCHES * self._size:
                self._finish_waiting()
        yield from map(self._stepped, self._spelt(steps, widths, kept & ~last, size))

    def _spelt(
        self, arcs: _Extensions, widths: np.ndarray, wanted: np.ndarray, size: int
    ) -> Iterator[_Extensions]:
        """In batches, each token of the wanted arcs, whose `tokens` are places in the pool."""
        ends, done = np.cumsum(widths * wanted), 0
        while len(ends) and done < ends[-1]:
            numbers = np.arange(done, min(done + size, ends[-1]))
            arc = np.searchsorted(ends, numbers, side="right")
            batch = arcs.at(arc)
            tokens = self._graph.pool[batch.tokens + widths[arc] - (ends[arc] - numbers)]
            if (still := self.open[batch.places.row]).any():
                yield batch._replace(tokens=tokens).at(still)
            self._on_batch()
            done = numbers[-1] + 1 if self.open[batch.places.row[-1]] else ends[arc[-1]]

    def _stepped(self, batch: _Extensions) -> _Level:
        places = batch.places
        self._spend(places.row, 1)
        read = np.isfinite(self._graph.ending[places.state]) if self._ends_only else None
        labels = self._labels[places.row]
        longer = batch.frontier.extended(
            self._follower, batch.parents, batch.tokens, read=read, reference=labels
        )
        return longer, places

    def _judge(self, frontier: Frontier, places: Places) -> None:
        """The inputs of this round that end here."""
        totals, most = places.edits + self._graph.ending[places.state], self._most[places.row]
        self._more[places.row[(totals > most) & np.isfinite(totals)]] = True
        ended = np.flatnonzero((self._least <= totals) & (totals <= most))
        holds = self._follower.monitor.accepting[frontier.monitor[ended], 0]
        ends = places.at(ended)._replace(edits=totals[ended].astype(np.int64))
        self._record(ends, holds, lambda at: frontier.prefixes.inputs(ended[at]))

    def _finish_waiting(self) -> None:
        parts, self._waiting = [part.at(self.open[part.places.row]) for part in self._waiting], []
        self._waiting_count = 0
        if not (parts := [part for part in parts if len(part.tokens)]):
            return
        runner, graph = self._runner, self._graph
        states = np.concatenate([part.frontier.states[part.parents] for part in parts])
        tokens = np.concatenate([part.tokens for part in parts])
        places = Places(*map(np.concatenate, zip(*(part.places for part in parts), strict=True)))
        rests, offsets = graph.rest[places.state], np.cumsum([0] + [len(it.tokens) for it in parts])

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
        runner.settle([self._goal], outputs := runner.network.read(states), inputs)
        letters = self._follower.letters(
            Steps(outputs.scores, outputs.top, last, reference=self._labels[places.row])
        )
        monitor = self._follower.monitor
        self._record(places, monitor.accepting[monitor.successor[0, letters], 0], inputs)
        self._spend(places.row, rests + 1)

    def _record(
        self, ends: Places, holds: np.ndarray, inputs: Callable[[np.ndarray], Sequences]
    ) -> None:
        """A row with a witness goes on only while one of fewer edits may exist."""
        self.inputs += np.bincount(ends.row, minlength=len(self.inputs))
        hits = np.flatnonzero(holds & self.open[ends.row] & (ends.edits <= self._most[ends.row]))
        hits = hits[np.argsort(ends.edits[hits], kind="stable")]
        if len(hits := np.sort(hits[np.unique(ends.row[hits], return_index=True)[1]])):
            rows, _, edits = ends.at(hits)
            self._found.update(zip(rows.tolist(), inputs(hits), strict=True))
            self._most[rows], self.edits[rows], self.open[rows] = (
                edits - 1,
                edits,
                edits > self._least,
            )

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


def _beside(unedited: _Level, edited: _Level) -> _Level:
    """Both as one level. The rows come first, as they did in the level that `edited` extends."""
    (rows, own), (variants, others) = unedited, edited
    rows = replace(rows, prefixes=replace(rows.prefixes, earlier=variants.prefixes.earlier))
    return Frontier.chain([rows, variants]), Places(
        *map(np.concatenate, zip(own, others, strict=True))
    )
