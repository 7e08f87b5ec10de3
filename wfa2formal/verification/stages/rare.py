"""Probabilities that plain testing cannot pin down: sound bounds, and weighted estimates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from wfa2formal.results import Doubt, Estimate, LikelyInput
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import LIKELIEST_SHOWN, Covered, Finding, Interval, Tried
from wfa2formal.verification.stages.stage import Stage
from wfa2formal.verification.statistics.chances import chances_of
from wfa2formal.verification.statistics.outcomes import HIT, MISS
from wfa2formal.verification.statistics.planning import Plan, refined, steered
from wfa2formal.verification.statistics.sweep import Sums
from wfa2formal.verification.statistics.weights import sound_bounds, weighted_estimate

FEW_HITS = 400  # with fewer, plain testing has a standard error of over 5%
RARE = 0.02  # of the inputs drawn; a commoner outcome with few hits only needs more `samples`
TIGHT = 1.03  # bounds within this factor on the odds are narrower than any estimate
SWEEPS = 16  # independent ones, for their spread
LEAST_CALLS = 64 * SWEEPS  # fewer give only degenerate weights
PROOF_SHARE = 0.15  # of the calls for an estimate, kept to unfold with what was learned


class RareEvents(Stage):
    needs_automaton = True

    def applies(self, case: Case) -> bool:
        query = case.query
        if not query.averages or query.question.counts_steps or not chances_of(query.inputs):
            return False
        return not case.findings.of(Covered) and bool(case.findings.of(Tried))


class Unfolding(RareEvents):
    """Sums the chances of the inputs that matter most. The others make the bounds' width."""

    name, share = "the likeliest inputs", 0.15

    def applies(self, case: Case) -> bool:
        if not super().applies(case):
            return False
        if not _decided(case, "tested"):
            return _is_rare(case) or case.query.bound is not None
        # A claim that is decided gains a proof if one is required, and the inputs behind few hits.
        tested = _latest(case, "tested")
        few = tested is not None and 0 < tested.estimate < RARE and _is_rare(case)
        return few or case.options.require == "proved"

    def run(self, case: Case) -> Iterator[Finding]:
        sweeper = steered(case.runner, case.query, case.surrogate.automaton, _sought(case))
        plan = Plan.piloted(sweeper, case.budget.left, None)
        yield from _bounds(case, plan, plan.pilot)
        if not _tight(case) and not plan.fruitless:
            yield from _bounds(case, plan, plan.sweep(case.budget.left, None))


class SteeredTesting(RareEvents):
    name, share = "steered inputs", 0.6

    def applies(self, case: Case) -> bool:
        if not super().applies(case) or not _is_rare(case) or _tight(case):
            return False
        if Doubt.CUT_TEXTS in case.findings:  # sweeps would be cut too
            return False
        return _decided(case, "proved") or not _decided(case, "tested")  # or it is not shown

    def run(self, case: Case) -> Iterator[Finding]:
        if case.budget.left < LEAST_CALLS:
            return
        sweeper = steered(case.runner, case.query, case.surrogate.automaton, _sought(case))
        plan = refined(sweeper, case.options.rounds, case.budget.left, case.rng)
        if plan.fruitless:
            yield from _seen(case, [plan.pilot])
            return
        unproved = case.query.bound is not None and not _decided(case, "proved")
        kept = int(PROOF_SHARE * case.budget.left) * unproved
        calls = (case.budget.left - kept) // SWEEPS
        # All sweeps or none: those that happen to end before a deadline are no fair sample.
        sweeps = [plan.sweep(calls, case.rng) for _ in range(SWEEPS)]
        yield from _seen(case, sweeps)
        if kept:
            yield from _bounds(case, plan, plan.sweep(kept, None))
        estimate = weighted_estimate(sweeps, sweeper.sought, sweeper.chances)
        if estimate and not any(_apart(estimate, it.estimate) for it in case.findings.intervals):
            if proved := _latest(case, "proved"):
                estimate = _within(estimate, proved)
                yield Interval(replace(proved, estimate=estimate.estimate), "proved")
            yield Interval(estimate, "estimated")
        elif all(any(sums.weight[outcome] for sums in sweeps) for outcome in sweeper.sought):
            yield Doubt.DEGENERATE_WEIGHTS


def _bounds(case: Case, plan: Plan, unfolded: Sums) -> Iterator[Finding]:
    yield from _seen(case, [unfolded])
    if (bounds := sound_bounds(unfolded, plan.sweeper.chances)) is None:
        return
    if earlier := _latest(case, "proved"):
        bounds = _within(bounds, earlier)
    if (tested := _latest(case, "tested")) and not _narrow(bounds):
        bounds = _within(replace(bounds, estimate=tested.estimate), bounds)
        if not tested.estimate and not _apart(tested, bounds):  # it may be known not to be 0
            yield Interval(_within(tested, bounds), "tested")
    yield Interval(bounds, "proved")


def _seen(case: Case, sweeps: Sequence[Sums]) -> Iterator[Finding]:
    yield Tried(int(sum(sums.inputs.sum() for sums in sweeps)))
    tested, alphabet = _latest(case, "tested"), case.runner.network.alphabet
    if _is_rare(case) and (case.query.given or tested is None or tested.estimate < RARE):
        for sums in sweeps:
            for chance, tokens in sorted(sums.likeliest, key=lambda it: -it[0])[:LIKELIEST_SHOWN]:
                yield LikelyInput(alphabet.decode(tokens), chance)


def _latest(case: Case, evidence: str) -> Estimate | None:
    return next((it.estimate for it in case.findings.intervals if it.evidence == evidence), None)


def _decided(case: Case, evidence: str) -> bool:
    bound, found = case.query.bound, _latest(case, evidence)
    return bool(bound and found and bound.decide(found.low, found.high) is not None)


def _sought(case: Case) -> tuple[int, ...]:
    """The rarer outcome. Under `given` both may be rare."""
    if case.query.given or (tested := _latest(case, "tested")) is None:
        return HIT, MISS
    return (HIT,) if tested.estimate <= 0.5 else (MISS,)


def _is_rare(case: Case) -> bool:
    """Whether plain testing saw too few hits, or too few misses."""
    if (tested := _latest(case, "tested")) is None:
        return True
    drawn = max(tested.samples, case.options.samples) if case.query.given else tested.samples
    return min(tested.estimate, 1 - tested.estimate) * tested.samples < min(FEW_HITS, RARE * drawn)


def _tight(case: Case) -> bool:
    return (proved := _latest(case, "proved")) is not None and _narrow(proved)


def _narrow(bounds: Estimate) -> bool:
    """Or as narrow as underflow and a float's step near 1 allow."""
    low, high = bounds.low, bounds.high
    return high * (1 - low) <= TIGHT * low * (1 - high) or high - low < 1e-33 + 1e-15 * high


def _apart(one: Estimate, other: Estimate) -> bool:
    return one.high < other.low or other.high < one.low


def _within(estimate: Estimate, bounds: Estimate) -> Estimate:
    numbers = np.clip([estimate.estimate, estimate.low, estimate.high], bounds.low, bounds.high)
    middle, low, high = numbers.tolist()
    return replace(estimate, estimate=middle, low=low, high=high)
