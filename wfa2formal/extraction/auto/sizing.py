"""Growing the learners side by side, and choosing among their drafts on unseen sequences."""

import logging
import math
from functools import cached_property

import numpy as np

from wfa2formal.automata.running import distributions
from wfa2formal.extraction.auto.draft import Draft, Learner
from wfa2formal.extraction.auto.interpolation import Interpolation
from wfa2formal.extraction.auto.pool import Pool
from wfa2formal.extraction.auto.readings import Readings, take_readings
from wfa2formal.extraction.auto.splitting import SCORE_WEIGHT, Splitting
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.tracing import subsample
from wfa2formal.sequences import Sequences

log = logging.getLogger(__name__)

SMALL_ALPHABET = 256
SMALL_ALPHABET_CAP, LARGE_ALPHABET_CAP = 1024, 256
RACE_FROM = 64  # states; below this, which learner leads says little
RACE_MARGIN = 1.15  # a learner with this many times the leader's error drops out
RACE_ERROR = 0.035  # below this, a second learner is not worth its time
NEAR_BEST_RATIO, NEAR_BEST_GAP = 1.05, 0.001
VALIDATION_PREFIXES = 20_000


class Judge:
    """Scores drafts on sequences that no learner sees, padded out with variants."""

    def __init__(self, pool: Pool, unseen: Sequences, rng: np.random.Generator) -> None:
        self._pool, self._unseen, self._rng = pool, unseen, rng
        self._errors: dict[Draft, float] = {}

    @cached_property
    def _readings(self) -> Readings:
        inputs = subsample(self._unseen, VALIDATION_PREFIXES, self._rng)
        if (missing := VALIDATION_PREFIXES - inputs.prefix_count) > 0:
            inputs = Sequences.chain(inputs, self._pool.supply.variants(missing))
        return take_readings(self._pool.network, inputs, self._rng)

    def error(self, draft: Draft) -> float:
        """The share of wrong top labels and, for a weighted automaton, a little for confidence."""
        if draft not in self._errors:
            automaton, readings = draft.automaton, self._readings
            weight = readings.per_prefix(readings.weight)
            top = readings.per_prefix(readings.outputs.top)
            confidence = readings.per_prefix(readings.outputs.scores.max(axis=1))
            state_confidence, error = automaton.scores.max(axis=1), 0.0
            for prefixes, states in distributions(automaton, readings.inputs):
                loss = (states @ automaton.final).argmax(axis=1) != top[prefixes]
                if automaton.kind == "wfa":
                    loss = loss + SCORE_WEIGHT * abs(
                        states @ state_confidence - confidence[prefixes]
                    )
                error += float(weight[prefixes] @ loss)
            log.info("%d states by %s: error %.4f", automaton.states, draft.learner, error)
            self._errors[draft] = error
        return self._errors[draft]


def most_states(job: Job, pool: Pool) -> int:
    tokens = len(job.network.alphabet)
    if tokens > SMALL_ALPHABET:
        return job.states or LARGE_ALPHABET_CAP
    # Each row needs a node of its own.
    return min(job.states or SMALL_ALPHABET_CAP, max(RACE_FROM, 2 * pool.room // tokens))


def choose(job: Job, pool: Pool, judge: Judge, rng: np.random.Generator) -> tuple[Draft, str]:
    """The draft to keep, and why it has no more states."""
    small = len(job.network.alphabet) <= SMALL_ALPHABET
    cap = most_states(job, pool)
    learners: list[Learner] = [
        Splitting(job, pool, cap, rng) if small else Interpolation(job, pool, rng)
    ]
    race_at = min(RACE_FROM, cap) if small else 0
    earlier: list[Draft] = []
    size = min(cap, max(2, len(np.unique(pool.colour))))
    while True:
        # With a limit, smaller drafts serve only to compare learners or to keep to a time budget.
        if job.states and job.deadline == math.inf and len(learners) == 1:
            if size > race_at:
                size = cap
            elif job.kind == "wfa":
                size = race_at
        drafts = [learner.grow(size) for learner in learners]
        if drafts[0].closed:
            return drafts[0], "no tested input calls for another state"
        if 0 < race_at <= size:
            race_at = 0
            if not job.out_of_time and judge.error(drafts[0]) > RACE_ERROR:
                learners.append(Interpolation(job, pool, rng))
                drafts.append(learners[-1].grow(size))
        leader = min(drafts, key=judge.error) if len(drafts) > 1 else drafts[0]
        if reason := _reason_to_stop(job, judge, leader, earlier, size, cap):
            return _smallest_near_best(job, judge, leader, earlier, reason)
        if len(drafts) > 1:
            bound = RACE_MARGIN * judge.error(leader)
            pairs = zip(learners, drafts, strict=True)
            learners = [learner for learner, draft in pairs if judge.error(draft) <= bound]
        earlier.append(leader)
        one_by_one = small and job.kind == "moore" and size < 16
        size = min(cap, size + 1 if one_by_one else 1 << size.bit_length())


def _reason_to_stop(
    job: Job, judge: Judge, leader: Draft, earlier: list[Draft], size: int, cap: int
) -> str | None:
    if job.out_of_time:
        return "the time budget ran out"
    if size == cap:
        return f"the {'limit' if cap == job.states else 'cap'} of {cap:,} states was reached"
    may_stall = job.states is None and size > RACE_FROM and len(earlier) > 1
    if may_stall and _is_near(judge.error(earlier[-2]), judge.error(leader)):
        return f"growing to {size:,} states brought no gain"
    return None


def _smallest_near_best(
    job: Job, judge: Judge, leader: Draft, earlier: list[Draft], reason: str
) -> tuple[Draft, str]:
    if job.states is None:
        best = min(map(judge.error, [*earlier, leader]))
        good = [draft for draft in [*earlier, leader] if _is_near(judge.error(draft), best)]
    else:
        # A Moore machine can get worse as it grows, or gain only states that fit noise.
        rivals = earlier if job.kind == "moore" else []
        good = [leader, *(draft for draft in rivals if judge.error(draft) <= judge.error(leader))]
    chosen = min(good, key=lambda draft: draft.automaton.states)
    if chosen.automaton.states < leader.automaton.states:
        reason += f"; {chosen.automaton.states:,} did about as well on unseen sequences"
    return chosen, reason


def _is_near(error: float, best: float) -> bool:
    return error <= NEAR_BEST_RATIO * best + NEAR_BEST_GAP
