"""Scoring hypotheses on inputs that no learner sees."""

import logging
from dataclasses import replace
from functools import cached_property

import numpy as np

from wfa2formal.automata.ranking import Ranker
from wfa2formal.automata.running import distributions
from wfa2formal.extraction.auto.hypothesis import Hypothesis
from wfa2formal.extraction.auto.labelling import LabelledInputs, label_inputs
from wfa2formal.extraction.auto.observation_tree import ObservationTree
from wfa2formal.extraction.auto.splitting import SCORE_WEIGHT
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.stress import LONGER_BY, longer_inputs
from wfa2formal.extraction.tracing import subsample
from wfa2formal.sequences import Sequences

log = logging.getLogger(__name__)

VALIDATION_PREFIXES = 20_000  # every hypothesis is run on them


class Validation:
    """Its inputs are unseen sequences, padded out with variants."""

    def __init__(
        self, job: Job, trie: ObservationTree, unseen: Sequences, rng: np.random.Generator
    ) -> None:
        self._trie, self._unseen, self._rng = trie, unseen, rng
        self._budget = job.budget
        self.errors: dict[Hypothesis, float] = {}

    def error(self, hypothesis: Hypothesis) -> float:
        """The share of wrong top labels and, for a weighted automaton, a little for confidence."""
        if hypothesis not in self.errors:
            error = self.errors[hypothesis] = _error(hypothesis, self._labelled)
            states = hypothesis.automaton.states
            log.info("%d states by %s: error %.4f", states, hypothesis.learner, error)
        return self.errors[hypothesis]

    def long_error(self, hypothesis: Hypothesis) -> float:
        """The same on prefixes so long that no learner can have met them."""
        return _error(hypothesis, self._long)

    @cached_property
    def _labelled(self) -> LabelledInputs:
        inputs = subsample(self._unseen, VALIDATION_PREFIXES, self._rng)
        if (missing := VALIDATION_PREFIXES - inputs.prefix_count) > 0:
            inputs = Sequences.chain(inputs, self._trie.supply.variants(missing))
        return label_inputs(self._trie.network, self._budget.part(inputs, 0.3), self._rng)

    @cached_property
    def _long(self) -> LabelledInputs:
        usual = self._labelled.inputs
        inputs = longer_inputs(usual, 1 + len(usual) // LONGER_BY, self._rng)
        labelled = label_inputs(self._trie.network, inputs, self._rng)
        weight = labelled.weight * (inputs.depths[labelled.places] >= 2 * usual.lengths.mean())
        return replace(labelled, weight=weight / (weight.sum() or 1))


def _error(hypothesis: Hypothesis, labelled: LabelledInputs) -> float:
    automaton, ranker = hypothesis.automaton, Ranker(hypothesis.automaton.final)
    weight, top, confidence = map(
        labelled.per_prefix, (labelled.weight, labelled.top, labelled.confidence)
    )
    state_confidence, error = automaton.scores.max(axis=1), 0.0
    for prefixes, states in distributions(automaton, labelled.inputs):
        loss = ranker(states)[:, 0] != top[prefixes]
        if automaton.kind == "wfa":
            loss = loss + SCORE_WEIGHT * abs(states @ state_confidence - confidence[prefixes])
        error += float(weight[prefixes] @ loss)
    return error
