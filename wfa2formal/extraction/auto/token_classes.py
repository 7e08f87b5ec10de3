"""Grouping tokens that act alike, so that a large vocabulary does not make a large automaton."""

import numpy as np

from wfa2formal.extraction.auto.futures import Futures, principal_axes
from wfa2formal.extraction.auto.geometry import central_members, cluster
from wfa2formal.extraction.auto.observation_tree import ObservationTree
from wfa2formal.extraction.job import Job

# By whether the network rereads. Each state asks it about each class, and each probe each token.
CLASSES, PROBES = {False: 1500, True: 400}, {False: 8, True: 2}
MOST_ROWS, LEAST_CLASSES = 1_000_000, 100  # many states leave room for fewer classes
PROBE_DEPTH = 8  # where the probe is reread for every token
SIGNATURE_DIMENSIONS = 16  # few enough to cluster a large vocabulary fast
MOST_SINGLED_OUT = 1000  # or a query's word list would undo the classes


def token_classes(
    job: Job, trie: ObservationTree, futures: Futures, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The class of each token, and a token that stands for each class."""
    network, tokens = job.network, np.arange(len(job.network.alphabet))
    most = min(CLASSES[network.cost.rereads], max(MOST_ROWS // (job.states or 1), LEAST_CLASSES))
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


def _signatures(trie: ObservationTree, futures: Futures, points: np.ndarray) -> np.ndarray:
    """Where each token takes a few well-spread states: (tokens, dimensions)."""
    network, nodes = trie.network, np.arange(len(points))
    if network.cost.rereads:
        nodes = nodes[trie.depth[nodes] <= PROBE_DEPTH]
    count = PROBES[network.cost.rereads]
    weights = trie.visits[nodes]
    member = cluster(points[nodes], weights, np.zeros(len(nodes), np.int64), count, polish=0)
    probes = trie.states[nodes[central_members(points[nodes], weights, member)]]
    tokens = np.arange(len(network.alphabet))
    effects = np.hstack([futures.after(probe, tokens) for probe in probes[:, None]])
    effects -= effects.mean(axis=0)
    return effects @ principal_axes(effects, SIGNATURE_DIMENSIONS)
