"""Growing the learners side by side, and choosing among their drafts on unseen sequences."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.automata.running import distributions
from wfa2formal.extraction.auto.draft import Draft, Learner
from wfa2formal.extraction.auto.interpolation import Interpolation
from wfa2formal.extraction.auto.pool import Pool
from wfa2formal.extraction.auto.splitting import SCORE_WEIGHT, Splitting
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.tracing import subsample
from wfa2formal.sequences import Sequences

log = logging.getLogger(__name__)

SMALL_ALPHABET = 256
SMALL_ALPHABET_CAP, LARGE_ALPHABET_CAP = 1024, 256
RACE_FROM = 64  # states; the learners' order is not reliable below this
RACE_MARGIN = 1.15
NEAR_ENOUGH = 0.01  # an error that is not worth a second learner
NEAR_BEST_RATIO, NEAR_BEST_GAP = 1.05, 0.001
VALIDATION_PREFIXES = 30_000
BLACK_BOX_READINGS = 4000


class Validation:
    """The network's answers on sequences that no learner sees, padded out with variants."""

    def __init__(self, pool: Pool, unseen: Sequences, rng: np.random.Generator) -> None:
        self._pool, self._unseen, self._rng = pool, unseen, rng

    @cached_property
    def _answers(self) -> tuple[Sequences, np.ndarray, np.ndarray, np.ndarray]:
        """The inputs, and for each of their prefixes its weight, top label and that label's score."""
        network, rng = self._pool.network, self._rng
        inputs = subsample(self._unseen, VALIDATION_PREFIXES, rng)
        if (missing := VALIDATION_PREFIXES - inputs.prefix_count) > 0:
            inputs = Sequences.chain(inputs, self._pool.supply.variants(missing))
        steps, weight = inputs.steps, np.zeros(inputs.prefix_count)
        if network.black_box:
            count = min(BLACK_BOX_READINGS, len(steps), 8 * len(inputs))
            steps = rng.choice(steps, count, replace=False)
        weight[steps] = 1 / len(steps)
        if network.task == "classifier":
            # Fidelity counts whole inputs, and queries read every step.
            weight[inputs.whole_prefixes[inputs.lengths > 0]] += 1 / len(inputs)
        read = np.flatnonzero(weight)
        if network.black_box:
            scores, labels = network.answers(inputs.prefixes(read), every_prefix=False)
        else:
            scores, labels = (part[read] for part in network.answers(inputs, every_prefix=True))
        top, confidence = np.zeros(len(weight), np.int64), np.zeros(len(weight))
        top[read], confidence[read] = labels, scores.max(axis=1)
        return inputs, weight / weight.sum(), top, confidence

    def error(self, automaton: Automaton) -> float:
        """The share of wrong top labels and, for a weighted automaton, a little for wrong scores."""
        inputs, weight, top, confidence = self._answers
        error = 0.0
        for prefixes, states in distributions(automaton, inputs):
            wrong = (states @ automaton.final).argmax(axis=1) != top[prefixes]
            if automaton.kind == "wfa":
                given = states @ automaton.scores.max(axis=1)
                wrong = wrong + SCORE_WEIGHT * np.abs(given - confidence[prefixes])
            error += weight[prefixes] @ wrong
        return float(error)


@dataclass(frozen=True)
class Choice:
    draft: Draft
    reason: str


def choose(job: Job, pool: Pool, validation: Validation, rng: np.random.Generator) -> Choice:
    small = len(job.network.alphabet) <= SMALL_ALPHABET
    cap = job.states or (SMALL_ALPHABET_CAP if small else LARGE_ALPHABET_CAP)
    learners: list[Learner] = [
        Splitting(job, pool, cap, rng) if small else Interpolation(job, pool, rng)
    ]
    rival_pending = small
    pool.fill(1000)
    size = min(cap, len(np.unique(pool.colour)) + (0 if small else 4))
    tried: list[tuple[float, Draft]] = []
    while True:
        if job.states and not rival_pending and len(learners) == 1 and job.deadline == np.inf:
            size = cap
        drafts = [learner.grow(size) for learner in learners]
        if drafts[0].closed:
            return Choice(drafts[0], "no tested input calls for another state")
        if job.states and size == cap and not tried and not rival_pending:
            return Choice(drafts[0], f"at the limit of {cap:,} states")
        errors = [validation.error(draft.automaton) for draft in drafts]
        if rival_pending and size >= min(RACE_FROM, cap):
            rival_pending = False
            if errors[0] > NEAR_ENOUGH and not job.out_of_time:
                learners.append(Interpolation(job, pool, rng))
                drafts.append(learners[-1].grow(size))
                errors.append(validation.error(drafts[-1].automaton))
        log.info("%d states: error %.4f on unseen sequences", size, min(errors))
        log.debug(
            "%s", [(d.learner, d.automaton.states, round(e, 4)) for d, e in zip(drafts, errors)]
        )
        tried += zip(errors, drafts, strict=True)
        learners = [
            learner
            for learner, error in zip(learners, errors, strict=True)
            if error <= RACE_MARGIN * min(errors)
        ]
        if size == cap or job.out_of_time:
            break
        size = min(cap, _next_size(size, job, small))
    return _pick(job, tried, drafts, errors, cap)


def _next_size(size: int, job: Job, small: bool) -> int:
    if small and size < 16 and job.kind == "moore":
        return size + 1
    if small and job.states and job.kind == "wfa":
        return max(RACE_FROM, 2 * size)
    return 1 << size.bit_length()


def _pick(job, tried, drafts, errors, cap) -> Choice:
    best = min(error for error, _ in tried)
    if job.states:
        return Choice(drafts[int(np.argmin(errors))], f"at the limit of {cap:,} states")
    near = [draft for error, draft in tried if error <= NEAR_BEST_RATIO * best + NEAR_BEST_GAP]
    return Choice(min(near, key=lambda draft: draft.automaton.states), "smallest near the best")
