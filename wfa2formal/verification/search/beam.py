"""Beam search over the network's own states.

Three rankings share the beam: the automaton's cost to go, the network's scores, and how far a state
lies outside the range of those seen so far. The last finds a first step that no output shows.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from wfa2formal.extraction.tracing import subsample
from wfa2formal.networks import Capability, Outputs, States
from wfa2formal.sequences import Sequences, ranges
from wfa2formal.verification.frontier import Frontier
from wfa2formal.verification.runner import Runner
from wfa2formal.verification.search.guide import LOST, Guide
from wfa2formal.verification.search.robustness import Robustness
from wfa2formal.verification.walking import Walker

TYPICAL_PREFIXES = 1000  # of the sample, which set the usual range of states
KEPT_PER_STEP = 8  # prefixes that are handed back to be completed
MOST_NUMBERS = 1 << 24  # in the states of one beam


class _Children(NamedTuple):
    """What is remembered of each run that was one token longer than the beam's."""

    parent: np.ndarray
    token: np.ndarray
    place: np.ndarray  # the pattern's state
    monitor: np.ndarray
    guided: np.ndarray  # the guide's state
    reluctance: np.ndarray
    novelty: np.ndarray
    novel_in: np.ndarray  # the coordinate of the state that is most out of range

    def at(self, rows: np.ndarray) -> _Children:
        return _Children(*(values[rows] for values in self))

    @classmethod
    def chain(cls, parts: Iterable[_Children]) -> _Children:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Beam:
    def __init__(
        self,
        runner: Runner,
        robustness: Robustness,
        walker: Walker,
        guide: Guide | None,
        rng: np.random.Generator,
    ) -> None:
        self._runner, self._robustness, self._walker = runner, robustness, walker
        self._guide, self._rng = guide, rng
        typical = subsample(runner.sample, TYPICAL_PREFIXES, rng)
        states = runner.network.trace(typical)[:TYPICAL_PREFIXES]
        features = self._features(states, runner.network.read(states))
        self._typical = features.min(axis=0), features.max(axis=0)

    def search(self, calls: int, depth: int, token_class: np.ndarray) -> Sequences:
        """Promising prefixes of up to `depth` tokens: the witnesses, if any were met.

        Each run is extended by one token of each class, then by all tokens of the best classes.
        """
        runner, pattern = self._runner, self._walker.pattern
        cells = token_class.astype(np.int64) * len(pattern.group_sizes) + pattern.group
        shuffled = self._rng.permutation(len(cells))
        leaders = Walker(pattern, shuffled[np.unique(cells[shuffled], return_index=True)[1]])
        fans = [leaders.counts[states].max() for states, _ in islice(leaders.layers(), depth)]
        runs, (places, guided) = Frontier.start(runner), np.zeros((2, 1), np.int64)
        limit, kept = runner.network.calls + calls, [Sequences.of([])]
        self._low, self._high = self._typical
        for step in range(len(fans)):
            if runner.network.calls >= limit or not leaders.counts[places].any():
                break
            pairs = leaders.batches(places, runner.rows)
            children = self._children(runs, places, guided, pairs, limit)
            # Each later step runs the beam itself again, and then its children.
            width = (limit - runner.network.calls) // (sum(fans[step + 1 :]) + len(fans) - step)
            width = max(int(min(width, MOST_NUMBERS // runs.states[:1].size)), 1)
            best = children.at(self._ranked(children)[:width])
            if not self._won(children).any() and (mates := self._classmates(best, cells, calls)):
                children = _Children.chain(
                    [best, self._children(runs, places, guided, mates, limit)]
                )
                best = children.at(self._ranked(children)[:width])
            prefixes = runs.prefixes.extended(children.parent, children.token)
            if (won := self._won(children)).any():
                return prefixes.inputs(np.flatnonzero(won)[:KEPT_PER_STEP])
            if not len(best.token):
                break
            runs = self._extended(runs, best.parent, best.token)
            places, guided = best.place, best.guided
            features = self._features(runs.states, runs.outputs)
            self._low = np.minimum(self._low, features.min(axis=0))
            self._high = np.maximum(self._high, features.max(axis=0))
            kept.append(runs.prefixes.inputs(np.arange(min(len(places), KEPT_PER_STEP))))
        return Sequences.chain(*reversed(kept))

    def _extended(self, runs: Frontier, parents: np.ndarray, tokens: np.ndarray) -> Frontier:
        follower = self._robustness.follower
        return runs.extended(follower, parents, tokens, settle_ties=False)

    def _children(
        self,
        runs: Frontier,
        places: np.ndarray,
        guided: np.ndarray,
        pairs: Iterable[tuple[np.ndarray, np.ndarray]],
        limit: int,
    ) -> _Children:
        parts = []
        for parents, tokens in pairs:
            longer = self._extended(runs, parents, tokens)
            assert longer.steps is not None
            features = self._features(longer.states, longer.outputs)
            excess = np.maximum(features - self._high, self._low - features)
            excess /= self._high - self._low + 1e-3
            novel_in = excess.argmax(axis=1)
            parts.append(
                _Children(
                    parents,
                    tokens,
                    self._walker.after(places[parents], tokens),
                    longer.monitor,
                    self._guide.after(guided[parents], tokens)
                    if self._guide
                    else 0 * parents + LOST,
                    self._robustness.reluctance(longer.monitor, longer.steps),
                    excess[np.arange(len(tokens)), novel_in],
                    novel_in,
                )
            )
            if self._runner.network.calls >= limit:
                break
        return _Children.chain(parts)

    def _classmates(
        self, best: _Children, cells: np.ndarray, calls: int
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """The other tokens of the classes that the best children read, in batches."""
        sizes = np.bincount(cells)[cells[best.token]] - 1
        rows = np.flatnonzero((sizes > 0) & (np.cumsum(sizes) - sizes < calls // 16))
        if not len(rows):
            return []
        order = np.argsort(cells, kind="stable")
        starts = np.searchsorted(cells[order], cells[best.token[rows]])
        tokens, owners = order[ranges(starts, sizes[rows] + 1)], np.repeat(rows, sizes[rows] + 1)
        others = np.flatnonzero(tokens != best.token[owners])
        parts = np.array_split(others, 1 + len(others) // self._runner.rows)
        return [(best.parent[owners[part]], tokens[part]) for part in parts]

    def _won(self, children: _Children) -> np.ndarray:
        monitor = self._robustness.follower.monitor
        may_end = self._walker.pattern.accepting[children.place]
        final = may_end | monitor.settled[children.monitor, 0]
        return final & monitor.accepting[children.monitor, 0]

    def _ranked(self, children: _Children) -> np.ndarray:
        """The children that can still become witnesses, best first. The rankings take turns."""
        monitor = self._robustness.follower.monitor
        hopeful = monitor.accepting[children.monitor, 0] | ~monitor.settled[children.monitor, 0]
        hopeful = np.flatnonzero(hopeful & (self._walker.counts[children.place] > 0))
        if not len(hopeful):
            return hopeful
        children = children.at(hopeful)
        by_scores = np.lexsort((children.reluctance, self._robustness.hops[children.monitor]))
        novel = np.flatnonzero(children.novelty > 0)
        orders = [
            _spread(by_scores, children.place * len(monitor.successor) + children.monitor),
            _spread(novel[np.argsort(-children.novelty[novel])], children.novel_in),
        ]
        if self._guide is not None:
            to_go = self._guide.to_go[children.guided[by_scores]]
            by_automaton = by_scores[np.argsort(to_go, kind="stable")[: np.isfinite(to_go).sum()]]
            orders.append(_spread(by_automaton, children.guided))
        turn = np.full(len(hopeful), np.inf)
        for offset, order in enumerate(orders):
            turn[order] = np.minimum(turn[order], np.arange(len(order)) + offset / len(orders))
        return hopeful[np.argsort(turn, kind="stable")]

    def _features(self, states: States, outputs: Outputs) -> np.ndarray:
        network = self._runner.network
        shown = network.offers(Capability.RESUME)
        return network.hidden(states) if shown else np.log(outputs.scores + 1e-30)


def _spread(order: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The same order, except that no cell gets another turn before every other has had one."""
    by_cell = np.argsort(cells[order], kind="stable")
    sorted_cells = cells[order[by_cell]]
    rank = np.empty(len(order), np.int64)
    rank[by_cell] = np.arange(len(order)) - np.searchsorted(sorted_cells, sorted_cells)
    return order[np.argsort(rank, kind="stable")]
