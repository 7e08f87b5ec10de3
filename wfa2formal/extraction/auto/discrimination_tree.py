"""A decision tree that sorts prefixes by what the network answers after given suffixes."""

from dataclasses import dataclass

import numpy as np

from wfa2formal.extraction.auto.observation_tree import ROOT, ObservationTree
from wfa2formal.extraction.auto.outcomes import look_up
from wfa2formal.sequences import Sequences

TOP = 0  # the branch above all others, which sorts prefixes by their own outcome
NODES_PER_CALL = 1 << 15  # bounds the memory for their states


@dataclass(frozen=True)
class Discriminator:
    """After `suffix`, is the output of this outcome? With a threshold: is this label above it?"""

    suffix: tuple[int, ...]
    outcome: int  # an outcome, or a label
    threshold: float = np.nan


class DiscriminationTree:
    """Its leaves partition the observation tree. Branches and leaves share one numbering."""

    def __init__(self, trie: ObservationTree, most_outcomes: int) -> None:
        self._trie = trie
        outcomes = self._outcomes(np.arange(len(trie)))
        groups = trie.outcome_of.groups(outcomes, trie.weight, most_outcomes)
        self._leaf_of_outcome = {outcome: 1 + group for outcome, group in groups.items()}
        self._rarest = max(self._leaf_of_outcome.values())
        self.above = [TOP] * (1 + self._rarest)
        self.tests: dict[int, Discriminator] = {}
        self._below: dict[int, int] = {}  # a branch's "no" side; its "yes" side is one more
        self.leaf = np.zeros(0, np.int64)  # of each tree node

    @property
    def leaves(self) -> int:
        return len(self.above) - len(self.tests) - 1

    def sort_new_nodes(self, most_leaves: int) -> None:
        """Send the nodes that the observation tree has gained down to their leaves."""
        nodes = np.arange(len(self.leaf), len(self._trie))
        outcomes = self._outcomes(nodes)
        for outcome in np.unique(outcomes).tolist():
            if outcome not in self._leaf_of_outcome and self.leaves < most_leaves:
                self._leaf_of_outcome[outcome] = len(self.above)
                self.above.append(TOP)
            self._leaf_of_outcome.setdefault(outcome, self._rarest)
        places = look_up(self._leaf_of_outcome, outcomes, self._rarest)
        below = np.zeros(len(self.above), np.int64)
        below[list(self._below)] = list(self._below.values())
        while (moving := np.flatnonzero(below[places])).size:
            branches = places[moving]
            places[moving] = below[branches] + self._answers(nodes[moving], branches, self.tests)
        self.leaf = np.append(self.leaf, places)

    def split(self, tests: dict[int, Discriminator]) -> list[int]:
        """Split each leaf by its test. Returns the leaves whose members all answered alike."""
        nodes = np.flatnonzero(np.isin(self.leaf, list(tests), kind="table"))
        leaves = self.leaf[nodes]
        answers = self._answers(nodes, leaves, tests)
        sides = np.bincount(2 * leaves + answers, minlength=2 * len(self.above)).reshape(-1, 2)
        renamed = np.repeat(np.arange(len(self.above))[:, None], 2, axis=1)
        for leaf, test in tests.items():
            if sides[leaf].all():
                self.tests[leaf], self._below[leaf] = test, len(self.above)
                renamed[leaf] = len(self.above), len(self.above) + 1
                self.above += [leaf, leaf]
        self.leaf[nodes] = renamed[leaves, answers]
        return [leaf for leaf in tests if leaf not in self.tests]

    def parting_branches(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The lowest branch above each pair of leaves."""
        above = np.array(self.above)
        # A branch is numbered before everything below it, so the larger of a pair moves up.
        while (apart := first != second).any():
            first, second = np.minimum(first, second), np.maximum(first, second)
            second = np.where(apart, above[second], second)
        return first

    def _outcomes(self, nodes: np.ndarray) -> np.ndarray:
        trie = self._trie
        outcomes = trie.outcome[nodes]
        if not trie.network.answers_empty and len(trie) > 1:
            # The empty prefix has no outcome, so it starts out among its commonest children.
            first = trie.depth == 1
            outcomes[nodes == ROOT] = np.bincount(trie.outcome[first], trie.weight[first]).argmax()
        return outcomes

    def _answers(
        self, nodes: np.ndarray, keys: np.ndarray, tests: dict[int, Discriminator]
    ) -> np.ndarray:
        """For each node, 1 if it passes `tests[key]` and 0 if not."""
        trie, network = self._trie, self._trie.network
        distinct, which = np.unique(keys, return_inverse=True)
        asked = [tests[key] for key in distinct.tolist()]
        suffixes = Sequences.of(test.suffix for test in asked)
        wanted = np.array([test.outcome for test in asked])
        thresholds = np.array([test.threshold for test in asked])
        answers = np.empty(len(nodes), np.int64)
        order = np.argsort(suffixes.lengths[which], kind="stable")
        for part in np.array_split(order, 1 + len(order) // NODES_PER_CALL):
            states = network.run(suffixes.select(which[part]), trie.states[nodes[part]])
            outputs = network.read(states)
            outcome, threshold = wanted[which[part]], thresholds[which[part]]
            score = outputs.scores[np.arange(len(part)), trie.outcome_of.label(outcome)]
            by_outcome = trie.outcome_of(outputs) == outcome
            answers[part] = np.where(np.isnan(threshold), by_outcome, score > threshold)
        return answers
