"""Growing the learners side by side, and choosing among their hypotheses on unseen sequences."""

import logging
import time
from functools import cached_property

import numpy as np

from wfa2formal.automata import RowSource
from wfa2formal.automata.ranking import Ranker
from wfa2formal.automata.running import distributions
from wfa2formal.deadline import OutOfTime
from wfa2formal.extraction.auto.hypothesis import Hypothesis, Learner
from wfa2formal.extraction.auto.interpolation import Interpolation
from wfa2formal.extraction.auto.labelling import LabelledInputs, label_inputs
from wfa2formal.extraction.auto.observation_tree import ObservationTree
from wfa2formal.extraction.auto.splitting import SCORE_WEIGHT, Splitting
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.tracing import subsample
from wfa2formal.sequences import Sequences

log = logging.getLogger(__name__)

SMALL_ALPHABET = 256  # splitting asks about every token in every state
SMALL_ALPHABET_CAP, LARGE_ALPHABET_CAP = 1024, 256  # so that `check` takes about a second
RACE_FROM = 64  # states; below this, which learner leads says little
RACE_MARGIN = 1.15  # a learner with this many times the leader's error drops out
RACE_ERROR = 0.035  # below this, a second learner is not worth its time
NEAR_BEST_RATIO, NEAR_BEST_GAP = 1.05, 0.001  # errors this close differ by chance
VALIDATION_PREFIXES = 20_000  # every hypothesis is run on them
OUT_OF_TIME = "the time budget ran out"


class Validation:
    """Scores hypotheses on sequences that no learner sees, padded out with variants."""

    def __init__(
        self, job: Job, trie: ObservationTree, unseen: Sequences, rng: np.random.Generator
    ) -> None:
        self._trie, self._unseen, self._rng = trie, unseen, rng
        self._budget = job.budget
        self.errors: dict[Hypothesis, float] = {}

    @cached_property
    def _labelled(self) -> LabelledInputs:
        inputs = subsample(self._unseen, VALIDATION_PREFIXES, self._rng)
        if (missing := VALIDATION_PREFIXES - inputs.prefix_count) > 0:
            inputs = Sequences.chain(inputs, self._trie.supply.variants(missing))
        return label_inputs(self._trie.network, self._budget.part(inputs, 0.3), self._rng)

    def error(self, hypothesis: Hypothesis) -> float:
        """The share of wrong top labels and, for a weighted automaton, a little for confidence."""
        if hypothesis not in self.errors:
            automaton, labelled = hypothesis.automaton, self._labelled
            weight = labelled.per_prefix(labelled.weight)
            top = labelled.per_prefix(labelled.top)
            confidence = labelled.per_prefix(labelled.confidence)
            state_confidence, error = automaton.scores.max(axis=1), 0.0
            ranker = Ranker(automaton.final)
            for prefixes, states in distributions(automaton, labelled.inputs):
                loss = ranker(states)[:, 0] != top[prefixes]
                if automaton.kind == "wfa":
                    loss = loss + SCORE_WEIGHT * abs(
                        states @ state_confidence - confidence[prefixes]
                    )
                error += float(weight[prefixes] @ loss)
            log.info("%d states by %s: error %.4f", automaton.states, hypothesis.learner, error)
            self.errors[hypothesis] = error
        return self.errors[hypothesis]


def most_states(job: Job, trie: ObservationTree) -> int:
    tokens = len(job.network.alphabet)
    if tokens > SMALL_ALPHABET:
        return job.states or LARGE_ALPHABET_CAP
    # Each row needs a node of its own.
    return min(job.states or SMALL_ALPHABET_CAP, max(RACE_FROM, 2 * trie.room // tokens))


def choose(
    job: Job, trie: ObservationTree, validation: Validation, rng: np.random.Generator
) -> tuple[Hypothesis, str]:
    """The hypothesis to keep, and why it has no more states."""
    earlier: list[Hypothesis] = []
    try:
        return _grow(job, trie, validation, rng, earlier)
    except OutOfTime:
        if not earlier:
            raise
        if not validation.errors:  # otherwise judging takes no more of the network's time
            return earlier[-1], OUT_OF_TIME
        return _smallest_near_best(job, validation, earlier[-1], earlier[:-1], OUT_OF_TIME)


def _grow(
    job: Job,
    trie: ObservationTree,
    validation: Validation,
    rng: np.random.Generator,
    earlier: list[Hypothesis],
) -> tuple[Hypothesis, str]:
    """Adds the leader at each size to `earlier`, for a caller that runs out of time."""
    budget, error, cap = job.budget, validation.error, most_states(job, trie)
    needed = Interpolation.least_outputs(job)
    # Splitting can make do with however few outputs there is time for.
    splits = len(job.network.alphabet) <= SMALL_ALPHABET or not budget.affords(needed, 0.8)
    learners: list[Learner] = [
        Splitting(job, trie, cap, rng) if splits else Interpolation(job, trie, cap, rng)
    ]
    race_at = min(RACE_FROM, cap) if splits else 0
    size = min(cap, max(2, len(np.unique(trie.outcome))))
    while True:
        # With a limit, smaller sizes serve only to compare learners or to keep to a time budget.
        if job.states and not budget.limited and len(learners) == 1:
            if size > race_at:
                size = cap
            elif job.kind == "wfa":
                size = race_at
        started = time.monotonic()
        # The first hypothesis may take all the time that there is.
        with job.network.until(budget.learning if earlier else budget.end):
            rivals = [learner.grow(size) for learner in learners]
            if rivals[0].closed:
                return rivals[0], "no tested input calls for another state"
            earlier.append(rivals[0])
            if job.out_of_time or RowSource.GUESSED in rivals[0].automaton.row_source:
                raise OutOfTime
            if 0 < race_at <= size:
                race_at = 0
                if budget.affords(needed, 0.3) and error(rivals[0]) > RACE_ERROR:
                    learners.append(Interpolation(job, trie, cap, rng))
                    rivals.append(learners[-1].grow(size))
            earlier[-1] = leader = min(rivals, key=error) if len(rivals) > 1 else rivals[0]
            if reason := _reason_to_stop(job, validation, earlier, size, cap):
                return _smallest_near_best(job, validation, leader, earlier[:-1], reason)
            if budget.limited:
                error(leader)  # now, while there is time to
        # Twice the states take twice the time, and not all of that work can be interrupted.
        if time.monotonic() - started > budget.learning.left / 2:
            raise OutOfTime
        if len(rivals) > 1:
            pairs, bound = zip(learners, rivals, strict=True), RACE_MARGIN * error(leader)
            learners = [learner for learner, rival in pairs if error(rival) <= bound]
        one_by_one = splits and job.kind == "moore" and size < 16
        size = min(cap, size + 1 if one_by_one else 1 << size.bit_length())


def _reason_to_stop(
    job: Job, validation: Validation, leaders: list[Hypothesis], size: int, cap: int
) -> str | None:
    if size == cap:
        return f"the {'limit' if cap == job.states else 'cap'} of {cap:,} states was reached"
    may_stall = job.states is None and size > RACE_FROM and len(leaders) > 2
    if may_stall and _is_near(validation.error(leaders[-3]), validation.error(leaders[-1])):
        return f"growing to {size:,} states brought no gain"
    return None


def _smallest_near_best(
    job: Job, validation: Validation, leader: Hypothesis, earlier: list[Hypothesis], reason: str
) -> tuple[Hypothesis, str]:
    error = validation.error
    if job.states is None:
        best = min(map(error, [*earlier, leader]))
        good = [rival for rival in [*earlier, leader] if _is_near(error(rival), best)]
    else:
        # A Moore machine can get worse as it grows, or gain only states that fit noise.
        rivals = earlier if job.kind == "moore" or reason == OUT_OF_TIME else []
        good = [leader, *(rival for rival in rivals if error(rival) <= error(leader))]
    chosen = min(good, key=lambda hypothesis: hypothesis.automaton.states)
    if chosen.automaton.states < leader.automaton.states:
        reason += f"; {chosen.automaton.states:,} did about as well on unseen sequences"
    return chosen, reason


def _is_near(error: float, best: float) -> bool:
    return error <= NEAR_BEST_RATIO * best + NEAR_BEST_GAP
