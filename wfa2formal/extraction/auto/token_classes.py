"""Grouping tokens that act alike, so that a large vocabulary does not make a large automaton."""

import numpy as np

from wfa2formal.extraction.auto.futures import Futures, principal_axes
from wfa2formal.extraction.auto.geometry import central_members, cluster
from wfa2formal.extraction.auto.prefix_tree import PrefixTree
from wfa2formal.extraction.job import Job

STEPPED_CLASSES, BLACK_BOX_CLASSES = 1500, 400
MOST_ROWS, LEAST_CLASSES = 1_000_000, 100  # many states leave room for fewer classes
STEPPED_PROBES, BLACK_BOX_PROBES = 8, 2
PROBE_DEPTH = 8  # a black box rereads the probe for every token
SIGNATURE_DIMENSIONS = 16
MOST_SINGLED_OUT = 1000


def token_classes(
    job: Job, trie: PrefixTree, futures: Futures, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The class of each token, and a token that stands for each class."""
    network, tokens = job.network, np.arange(len(job.network.alphabet))
    most = BLACK_BOX_CLASSES if network.black_box else STEPPED_CLASSES
    most = min(most, max(MOST_ROWS // (job.states or 1), LEAST_CLASSES))
    if len(tokens) <= most:
        return tokens, tokens
    signatures = _signatures(trie, futures, points)
    weights = (1 + np.bincount(job.building.tokens, minlength=len(tokens))) ** 0.7
    named = list(dict.fromkeys([*job.focus.tokens, *job.focus.inputs.tokens.tolist()]))
    alone = np.array(named[:MOST_SINGLED_OUT], np.int64)
    groups = np.zeros(len(tokens), np.int64)
    groups[alone] = 1 + np.arange(len(alone))
    classes = cluster(signatures, weights, groups - groups.min(), most + len(alone), polish=2)
    return classes, central_members(signatures, weights, classes)


def _signatures(trie: PrefixTree, futures: Futures, points: np.ndarray) -> np.ndarray:
    """Where each token takes a few well-spread states: (tokens, dimensions)."""
    network, nodes = trie.network, np.arange(len(points))
    if network.black_box:
        nodes = nodes[trie.depth[nodes] <= PROBE_DEPTH]
    count = BLACK_BOX_PROBES if network.black_box else STEPPED_PROBES
    weights = trie.visits[nodes]
    member = cluster(points[nodes], weights, np.zeros(len(nodes), np.int64), count, polish=0)
    probes = trie.states[nodes[central_members(points[nodes], weights, member)]]
    tokens = np.arange(len(network.alphabet))
    effects = np.hstack([futures.after(probe, tokens) for probe in probes[:, None]])
    effects -= effects.mean(axis=0)
    return effects @ principal_axes(effects, SIGNATURE_DIMENSIONS)
