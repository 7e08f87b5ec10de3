"""The learner for any alphabet: states are anchors among the network's own, rows interpolate.

A token rarely takes an anchor exactly to another one. Rounding to the nearest would lose the small
pushes that add up over a sentence, so a weighted row mixes the anchors around the true successor.
"""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.automata import RowSource
from wfa2formal.extraction.auto.futures import Futures, shows_vectors, successors, suffix_count
from wfa2formal.extraction.auto.geometry import central_members, cluster, mixtures, nearest_in_group
from wfa2formal.extraction.auto.hypothesis import (
    Hypothesis,
    Partition,
    moore_machine,
    weighted_automaton,
)
from wfa2formal.extraction.auto.observation_tree import ROOT, ObservationTree
from wfa2formal.extraction.auto.outcomes import look_up
from wfa2formal.extraction.auto.sharing import shared_targets
from wfa2formal.extraction.auto.token_classes import (
    Classes,
    TokenClustering,
    class_count,
    probe_count,
)
from wfa2formal.extraction.counting import group_means, heaviest, pair_counts
from wfa2formal.extraction.job import Job
from wfa2formal.networks import Capability, Outputs
from wfa2formal.sequences import Sequences

NODES = {False: 30_000, True: 8000}  # by whether the network rereads each node's whole prefix
NODES_PER_STATE = 40  # so that a cluster has a centre to speak of
# A mixture matches the major axes almost exactly, so more of its error is on the minor ones.
FLATTENING = {"wfa": 0.25, "moore": 0.0}
K_MEANS_STEPS = 4  # the halving has done most of the work
PROBES_PER_STATE, LEAST_PROBES, MOST_PROBES = 16, 3000, 8000  # nodes that the futures are fitted on
ROWS_PER_STATE, LEAST_ROWS = 200, 30_000  # for transitions to share
FREE_DEPTH = 4  # added to an anchor's length, so that the shortest are not all that count


class Interpolation:
    name = "interpolation"

    def __init__(
        self, job: Job, trie: ObservationTree, most_states: int, rng: np.random.Generator
    ) -> None:
        self._job, self._trie, self._rng = job, trie, rng
        nodes = trie.fill(NODES[job.network.cost.rereads])
        probes = np.clip(PROBES_PER_STATE * most_states, LEAST_PROBES, MOST_PROBES)
        probes = LEAST_PROBES if job.network.cost.rereads else probes
        self._futures = Futures(trie, probes, FLATTENING[job.kind], rng)
        self._points = self._futures(trie.states[:nodes])  # of the observation tree's first nodes
        self._clustering = TokenClustering(job, trie, self._futures, self._points)

    @staticmethod
    def least_outputs(job: Job) -> int:
        """About what it takes to make a first, small automaton."""
        network, states = job.network, 8
        points = NODES[network.cost.rereads] + probe_count(network) * len(network.alphabet)
        points += states * class_count(job, states)
        suffixes = suffix_count(network)
        return 2 * points + LEAST_PROBES * suffixes if shows_vectors(network) else points * suffixes

    def grow(self, states: int) -> Hypothesis:
        trie, known = self._trie, len(self._points)
        if (nodes := min(trie.fill(NODES_PER_STATE * states), len(trie))) > known:
            self._points = np.concatenate([self._points, self._futures(trie.states[known:nodes])])
        points, weights = self._points, trie.visits[: len(self._points)]
        groups, own_start = self._groups(states)
        member = cluster(points, weights, groups, states, K_MEANS_STEPS)
        partition = Partition.of(trie, member, weights)
        # A network that rereads its anchors for every token class prefers short ones.
        handicap = FREE_DEPTH + trie.depth[: len(points)] if trie.network.cost.rereads else 1
        anchors = central_members(points, weights, partition.state, handicap)
        # No step returns to a start state of its own.
        entered = np.flatnonzero((anchors != ROOT) | (not own_start))
        classes = self._clustering.grouped(class_count(self._job, states))
        finish = self._moore_hypothesis if self._job.kind == "moore" else self._weighted_hypothesis
        return finish(partition, anchors, entered, classes)

    def _groups(self, states: int) -> tuple[np.ndarray, bool]:
        """Groups of nodes that must not share a state, and whether the start is a group alone."""
        trie, count = self._trie, len(self._points)
        by_outcome = trie.outcome_of.groups(trie.outcome[1:count], trie.visits[1:count], states)
        groups = look_up(by_outcome, trie.outcome[:count], 0)
        if own_start := max(by_outcome.values()) + 1 < states:
            groups[ROOT] = groups.max() + 1
        return groups, own_start

    def _weighted_hypothesis(
        self, partition: Partition, anchors: np.ndarray, entered: np.ndarray, classes: Classes
    ) -> Hypothesis:
        trie, futures, network = self._trie, self._futures, self._job.network
        centres, outcomes = self._points[anchors[entered]], partition.outcome[entered]
        # The root evens out the states, as other inputs than the sample's visit other ones.
        use = np.outer(np.sqrt(partition.weight + 1e-9), classes.use)
        targets, row_of = shared_targets(
            partial(futures.after, trie.states[anchors], classes.representatives),
            use.ravel(),
            max(ROWS_PER_STATE * len(anchors), LEAST_ROWS),
            self._rng,
        )
        rows = mixtures(targets, centres)
        automaton = weighted_automaton(
            self._job,
            partition,
            csr_array(
                (rows.data, entered[rows.indices], rows.indptr), (len(targets), len(anchors))
            ),
            row_of=row_of,
            row_source=_all_asked(partition, classes),
            token_class=classes.of_token,
            examples=anchors,
        )

        def locate(chunk: Sequences) -> tuple[np.ndarray, Outputs]:
            states = network.trace(chunk)
            raw = chunk.vectors is not None
            outputs = network.answers(chunk, every_prefix=True) if raw else network.read(states)
            found = trie.outcome_of(outputs)
            path = entered[nearest_in_group(futures(states), found, centres, outcomes)]
            path[chunk.empty_prefixes] = automaton.start
            return path, outputs

        cheap = locate if network.offers(Capability.RESUME) else None
        return Hypothesis(automaton, partition.outcome, partition.state, self.name, locate=cheap)

    def _moore_hypothesis(
        self, partition: Partition, anchors: np.ndarray, entered: np.ndarray, classes: Classes
    ) -> Hypothesis:
        """One target must serve a whole state, so the steps of all members have a say in it."""
        trie, points, steps = self._trie, self._points, slice(1, len(self._points))
        asked = [
            (self._futures(reached), trie.outcome_of(trie.network.read(reached)))
            for reached in successors(trie.network, trie.states[anchors], classes.representatives)
        ]
        targets, wanted = map(np.concatenate, zip(*asked, strict=True))
        taken = partition.state[trie.parent[steps]] * len(classes.representatives)
        rows = np.append(np.arange(len(wanted)), taken + classes.of_token[trie.token[steps]])
        weights = np.append(np.ones(len(wanted)), trie.visits[steps])
        outcomes = np.append(wanted, trie.outcome[steps])
        closest = nearest_in_group(
            group_means(rows, np.concatenate([targets, points[steps]]), len(wanted), weights),
            heaviest(pair_counts(rows, outcomes, (len(wanted), outcomes.max() + 1), weights)),
            group_means(partition.state, points, len(anchors), trie.visits[: len(points)])[entered],
            partition.outcome[entered],
        )
        machine, outcome, members = moore_machine(
            self._job,
            partition,
            entered[closest].reshape(len(anchors), -1),
            row_source=_all_asked(partition, classes),
            token_class=classes.of_token,
            representatives=classes.representatives,
        )
        return Hypothesis(machine, outcome, members, self.name)


def _all_asked(partition: Partition, classes: Classes) -> np.ndarray:
    return np.full((len(partition), len(classes.use)), RowSource.ASKED, np.uint8)
