"""A learner's states and rows, and the automaton that they make."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array, eye_array

from wfa2formal.automata import Automaton, Provenance
from wfa2formal.automata.minimisation import access_inputs, equivalent_states
from wfa2formal.extraction.auto.observation_tree import ROOT, ObservationTree
from wfa2formal.extraction.counting import group_means, heaviest, pair_counts, ranking_with_top
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.observing import Locator


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """One candidate automaton."""

    automaton: Automaton
    outcome: np.ndarray  # (states,)
    members: np.ndarray  # the state of each of the observation tree's first nodes, or -1
    learner: str
    # The learner found no input on which more states would change the top label.
    closed: bool = False
    # It is right on nearly all tested inputs, and the rest would cost a black box too much.
    settled: bool = False
    # The state of any prefix, where that is cheap to tell.
    locate: Locator | None = None


class Learner(Protocol):
    def grow(self, states: int) -> Hypothesis:
        """A hypothesis with at most that many states. Calls come with rising sizes."""


@dataclass(frozen=True)
class Partition:
    """The first nodes of the observation tree, sorted into states."""

    trie: ObservationTree
    state: np.ndarray  # (nodes,)
    outcome: np.ndarray  # (states,) the commonest among the members
    scores: np.ndarray  # (states, labels)
    weight: np.ndarray  # (states,)

    @classmethod
    def of(cls, trie: ObservationTree, state: np.ndarray, weights: np.ndarray) -> "Partition":
        count, nodes = int(state.max()) + 1, slice(len(state))
        weights = weights.copy()
        if not trie.network.answers_empty:
            weights[ROOT] = 1e-9
        outcomes = trie.outcome[nodes]
        votes = pair_counts(state, outcomes, (count, int(outcomes.max()) + 1), weights)
        scores = trie.mean_scores(state, weights)
        return cls(trie, state, heaviest(votes), scores, np.bincount(state, weights))

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def top(self) -> np.ndarray:
        return self.trie.outcome_of.label(self.outcome)


def weighted_automaton(
    job: Job,
    partition: Partition,
    rows: csr_array,
    *,
    row_of: np.ndarray,
    row_source: np.ndarray,
    token_class: np.ndarray,
    examples: np.ndarray,
) -> Automaton:
    """`row_of` is by state and, within it, by class. `examples` are tree nodes."""
    return job.automaton(
        start=int(partition.state[ROOT]),
        token_class=token_class,
        row_of=row_of.reshape(len(partition), -1),
        rows=rows,
        row_source=row_source,
        top=partition.top,
        scores=partition.scores,
        final=ranking_with_top(partition.scores, partition.top),
        examples=partition.trie.prefixes(examples),
        provenance=Provenance("auto"),
    )


def moore_machine(
    job: Job,
    partition: Partition,
    successor: np.ndarray,
    *,
    row_source: np.ndarray,
    token_class: np.ndarray,
    representatives: np.ndarray,
) -> tuple[Automaton, np.ndarray, np.ndarray]:
    """The minimal machine for a table of next states, its outcomes and members."""
    start = int(partition.state[ROOT])
    merged, kept = equivalent_states(
        successor, partition.outcome, start, free_start=not job.network.answers_empty
    )
    reached = (merged >= 0) & (partition.outcome == partition.outcome[kept][merged])
    scores = group_means(
        merged[reached], partition.scores[reached], len(kept), partition.weight[reached]
    )
    table, top = merged[successor[kept]], partition.top[kept]
    sources = row_source[kept]
    np.minimum.at(sources, merged[reached], row_source[reached])
    automaton = job.automaton(
        start=0,
        token_class=token_class,
        row_of=table,
        rows=eye_array(len(kept), format="csr"),
        row_source=sources,
        top=top,
        scores=scores,
        final=ranking_with_top(scores, top),
        examples=access_inputs(table, representatives),
        provenance=Provenance("auto"),
    )
    return automaton, partition.outcome[kept], np.where(reached, merged, -1)[partition.state]
