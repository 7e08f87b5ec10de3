"""Growing the learners side by side, and choosing among their hypotheses on unseen sequences."""

import logging
import time

import numpy as np

from wfa2formal.automata import RowSource
from wfa2formal.deadline import OutOfTime
from wfa2formal.extraction.auto.hypothesis import Hypothesis, Learner
from wfa2formal.extraction.auto.interpolation import Interpolation
from wfa2formal.extraction.auto.observation_tree import ObservationTree
from wfa2formal.extraction.auto.splitting import Splitting
from wfa2formal.extraction.auto.validation import Validation
from wfa2formal.extraction.job import Job

log = logging.getLogger(__name__)

SMALL_ALPHABET = 256  # splitting asks about every token in every state
SMALL_ALPHABET_CAP, LARGE_ALPHABET_CAP = 1024, 256  # so that `check` takes about a second
RACE_FROM = 64  # states; below this, which learner leads says little
RACE_MARGIN = 1.15  # a learner with this many times the leader's error drops out
RACE_ERROR = 0.035  # below this, a second learner is not worth its time
NEAR_BEST_RATIO, NEAR_BEST_GAP = 1.05, 0.001  # errors this close differ by chance
NOISE = 0.03  # an automaton that errs no more may be the rule behind a noisy network
NOISE_GROWTH, NOISE_GAIN = 4, 0.8  # so many times its states must leave this share of its error
STATE_PRICE = 0.001  # the error that a state must remove there, as a real exception would
OUT_OF_TIME = "the time budget ran out"
CLOSED = "no tested input calls for another state"
SETTLED = "it matches 99.9% of the tested inputs of each label"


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
        if job.states and not budget.limited and len(learners) == 1 and size > race_at:
            size = cap
        started = time.monotonic()
        # The first hypothesis may take all the time that there is.
        with job.network.until(budget.learning if earlier else budget.end):
            rivals = [learner.grow(size) for learner in learners]
            if (first := rivals[0]).closed or first.settled:
                reason = CLOSED if first.closed else SETTLED
                small = first.automaton.states <= RACE_FROM  # too small to be a list of exceptions
                return (first, reason) if small else _denoised(validation, first, earlier, reason)
            earlier.append(rivals[0])
            if job.out_of_time or RowSource.GUESSED in rivals[0].automaton.row_source:
                raise OutOfTime
            if 0 < race_at <= size:
                race_at = 0
                if budget.affords(needed, 0.3) and error(rivals[0]) > RACE_ERROR:
                    learners.append(Interpolation(job, trie, cap, rng))
                    rivals.append(learners[-1].grow(size))
            earlier[-1] = leader = min(rivals, key=error) if len(rivals) > 1 else rivals[0]
            if stop := _reason_to_stop(job, validation, earlier, size, cap):
                best, reason = _smallest_near_best(job, validation, leader, earlier[:-1], stop)
                return _denoised(validation, best, earlier, reason)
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


def _denoised(
    validation: Validation, chosen: Hypothesis, earlier: list[Hypothesis], reason: str
) -> tuple[Hypothesis, str]:
    """A much smaller automaton, if all that `chosen` gains is on short prefixes that it has met."""

    def priced(hypothesis: Hypothesis) -> float:
        return validation.error(hypothesis) + STATE_PRICE * hypothesis.automaton.states

    most = chosen.automaton.states // NOISE_GROWTH
    small = [it for it in earlier if it.automaton.states <= most and it.learner == Splitting.name]
    rule = min(small, key=priced, default=None)
    if rule is None or validation.error(rule) > NOISE or priced(chosen) < priced(rule):
        return chosen, reason
    if (
        not 0
        < validation.long_error(rule)
        <= min(NOISE, validation.long_error(chosen) / NOISE_GAIN)
    ):
        return chosen, reason
    return rule, f"more than {rule.automaton.states:,} states only memorised exceptions"


def _is_near(error: float, best: float) -> bool:
    return error <= NEAR_BEST_RATIO * best + NEAR_BEST_GAP
