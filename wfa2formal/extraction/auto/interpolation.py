"""The learner for any alphabet: states are anchors among the network's own, rows interpolate.

A token rarely takes an anchor exactly to another one. Rounding to the nearest would lose the small
pushes that add up over a sentence, so a weighted row mixes the anchors around the true successor.
"""

import numpy as np

from wfa2formal.automata import RowSource
from wfa2formal.extraction.auto.colours import look_up
from wfa2formal.extraction.auto.draft import Draft, Partition, moore_machine, weighted_automaton
from wfa2formal.extraction.auto.futures import Futures
from wfa2formal.extraction.auto.geometry import (
    central_members,
    cluster,
    mixtures,
    nearest_in_group,
)
from wfa2formal.extraction.auto.pool import ROOT, Pool
from wfa2formal.extraction.auto.token_classes import successors, token_classes
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.tracing import Trace

STEPPED_NODES, BLACK_BOX_NODES = 30_000, 4000
NODES_PER_STATE = 15


class Interpolation:
    name = "interpolation"

    def __init__(self, job: Job, pool: Pool, rng: np.random.Generator) -> None:
        self._job, self._pool = job, pool
        self._least_nodes = BLACK_BOX_NODES if job.network.black_box else STEPPED_NODES
        pool.fill(self._least_nodes)
        self._futures = Futures(pool, rng)
        self._points = self._place(0, self._least_nodes)
        self._token_class, self._representatives = token_classes(
            job, pool, self._futures, self._points
        )

    def grow(self, states: int) -> Draft:
        job, pool, futures = self._job, self._pool, self._futures
        if (nodes := NODES_PER_STATE * states) > len(self._points):
            pool.fill(nodes)
            self._points = np.concatenate([self._points, self._place(len(self._points), nodes)])
        points, weights = self._points, pool.weight[: len(self._points)]
        groups, own_start = self._groups(states)
        partition = Partition.of(pool, cluster(points, weights, groups, states, polish=4))
        anchors = central_members(points, weights, partition.state)
        # No step returns to a start state of its own.
        entered = np.delete(np.arange(len(anchors)), [partition.state[ROOT]] * own_start)
        centres, colours = points[anchors[entered]], partition.colour[entered]

        targets, wanted = successors(pool, futures, pool.states[anchors], self._representatives)
        targets = targets.reshape(wanted.size, -1)
        closest = nearest_in_group(targets, wanted.ravel(), centres, colours)
        sources = np.full(wanted.shape, RowSource.ASKED, np.uint8)
        if job.kind == "moore":
            machine, colour = moore_machine(
                job,
                partition,
                entered[closest].reshape(wanted.shape),
                row_source=sources,
                token_class=self._token_class,
                representatives=self._representatives,
            )
            return Draft(machine, colour, self.name)

        rows = mixtures(targets, centres, closest)
        rows.resize(wanted.size, len(anchors))
        rows.indices = entered[rows.indices].astype(rows.indices.dtype)
        automaton = weighted_automaton(
            job,
            partition,
            rows,
            row_source=sources,
            token_class=self._token_class,
            examples=anchors,
        )

        def locate(trace: Trace) -> np.ndarray:
            found = pool.colouring(trace.outputs)
            path = entered[nearest_in_group(futures(trace.states), found, centres, colours)]
            path[trace.sequences.empty_prefixes] = automaton.start
            return path

        return Draft(
            automaton, partition.colour, self.name, locate=None if job.network.black_box else locate
        )

    def _place(self, first: int, last: int) -> np.ndarray:
        return self._futures(self._pool.states[first:last])

    def _groups(self, states: int) -> tuple[np.ndarray, bool]:
        """Groups of nodes that must not share a state, and whether the start is a group alone."""
        pool, nodes = (
            self._pool,
            slice(0 if self._job.network.answers_empty else 1, len(self._points)),
        )
        by_colour = pool.colouring.groups(pool.colour[nodes], pool.weight[nodes], states)
        groups = look_up(by_colour, pool.colour[: len(self._points)], 0)
        own_start = max(by_colour.values()) + 1 < states
        if own_start:
            groups[ROOT] = groups.max() + 1
        return np.unique(groups, return_inverse=True)[1], own_start
