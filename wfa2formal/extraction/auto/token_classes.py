"""Grouping tokens that act alike, so that a large vocabulary does not make a large automaton."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from wfa2formal.extraction.auto.futures import Futures, principal_axes, shows_vectors
from wfa2formal.extraction.auto.geometry import central_members, cluster
from wfa2formal.extraction.auto.observation_tree import ObservationTree
from wfa2formal.extraction.job import Job
from wfa2formal.networks import Network

CLASSES_PER_STATE = 12  # finer states can tell finer tokens apart
LEAST_CLASSES, MOST_CLASSES, BLACK_BOX_CLASSES = 1500, 6000, 400
MOST_CELLS = 10_000_000  # (state, class) pairs; each takes a step of the network and five bytes
PROBES = {True: 8, False: 2}  # by whether one call describes a state. Each reads every token
PROBE_DEPTH = 8  # where the probe is reread for every token
SIGNATURE_DIMENSIONS = 16  # few enough to cluster a large vocabulary fast
MOST_SINGLED_OUT = 1000  # or a query's word list would undo the classes


def class_count(job: Job, states: int) -> int:
    """How many classes suit that many states."""
    wanted = np.clip(CLASSES_PER_STATE * states, LEAST_CLASSES, MOST_CLASSES)
    if job.kind == "moore":  # one target is too coarse to gain from more
        wanted = LEAST_CLASSES
    if job.network.cost.rereads:
        wanted = BLACK_BOX_CLASSES
    return min(int(wanted), 1 + MOST_CELLS // states, len(job.network.alphabet))


def probe_count(network: Network) -> int:
    return PROBES[shows_vectors(network)]


class Classes(NamedTuple):
    of_token: np.ndarray  # (tokens,)
    representatives: np.ndarray  # (classes,) a token that stands for each
    use: np.ndarray  # (classes,) how often the sample has their tokens, and once more for each


class TokenClustering:
    """Tokens are alike if they take a few well-spread states to nearby points."""

    def __init__(
        self, job: Job, trie: ObservationTree, futures: Futures, points: np.ndarray
    ) -> None:
        self._job, self._trie, self._futures, self._points = job, trie, futures, points
        self._tokens = np.arange(len(job.network.alphabet))
        self._use = 1.0 + np.bincount(job.building.tokens, minlength=len(self._tokens))
        self.grouped = cache(self._grouped)

    def _grouped(self, count: int) -> Classes:
        if count == len(self._tokens):
            return Classes(self._tokens, self._tokens, self._use)
        focus, signatures = self._job.focus, self._signatures
        named = list(dict.fromkeys([*focus.tokens, *focus.inputs.tokens.tolist()]))
        alone = np.array(named[:MOST_SINGLED_OUT], np.int64)
        groups = np.zeros(len(self._tokens), np.int64)
        groups[alone] = 1 + np.arange(len(alone))
        classes = cluster(
            signatures, self._use, groups - groups.min(), count + len(alone), polish=2
        )
        representatives = central_members(signatures, self._use, classes)
        return Classes(classes, representatives, np.bincount(classes, self._use))

    @cached_property
    def _signatures(self) -> np.ndarray:
        """(tokens, dimensions)"""
        trie, nodes = self._trie, np.arange(len(self._points))
        if trie.network.cost.rereads:
            nodes = nodes[trie.depth[nodes] <= PROBE_DEPTH]
        points, weights, count = self._points[nodes], trie.visits[nodes], probe_count(trie.network)
        member = cluster(points, weights, np.zeros(len(nodes), np.int64), count, polish=0)
        probes = trie.states[nodes[central_members(points, weights, member)]]
        effects = np.hstack([self._futures.after(it, self._tokens) for it in probes[:, None]])
        effects -= effects.mean(axis=0)
        return effects @ principal_axes(effects, SIGNATURE_DIMENSIONS)
