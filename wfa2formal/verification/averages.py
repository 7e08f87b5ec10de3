"""`probability` and `expected_steps`: the network's own number, exact or with an interval.

A *pilot* sample steers refinement and sets the size of the final one. The final sample is drawn
once, after the last refinement, so its interval keeps its confidence.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.checking import Estimate, Result
from wfa2formal.query import Query, judge
from wfa2formal.sequences import Sequences
from wfa2formal.verification.agreement import mistakes
from wfa2formal.verification.exhaustive import fits, run_all
from wfa2formal.verification.generating import LONGEST_TEXT, generate
from wfa2formal.verification.inquiry import OUT_OF_TIME, PROGRESS, VERDICTS, Budget, Inquiry
from wfa2formal.verification.results import CONFIDENCE, Attempt, VerifiedResult
from wfa2formal.verification.subject import Subject
from wfa2formal.verification.tally import Tally, followed

TOLERANCE = 0.05  # between the automaton's value and the interval; a share of a mean above 1
PILOT_SHARE = 4  # the final sample is this many times the pilot
CLOSE_CALL = 10  # and this many times more, if the pilot's interval holds the bound
CALLS_PER_SAMPLE = 100  # longer inputs make a sample smaller
LEAST_SAMPLES = 200
FIRST_BATCH = 100


@dataclass
class _Sample:
    tally: Tally = field(default_factory=Tally)
    inputs: Sequences = field(default_factory=lambda: Sequences.of([]))  # some or all of them
    work: int = 0


class Average(Inquiry):
    def __init__(
        self, subject: Subject, query: Query, budget: Budget, seed: int, reserved: Sequences
    ) -> None:
        super().__init__(subject, query, budget, seed)
        self._reserved, self._pilot, self._piloted = reserved, _Sample(), False
        self._census: Tally | None = None
        self._last_misfit = np.inf
        self._attempts: list[Attempt] = []
        if query.inputs.is_set and fits(query.inputs.pattern, budget.exhaustive):
            before = subject.network.calls
            census = run_all(subject, query, query.inputs.pattern)
            self._census = census.tally if census.complete else None
            spent = subject.network.calls - before
            self._attempts.append(Attempt("inputs of the set in turn", census.tally.inputs, spent))

    def examine(
        self, automaton: Automaton, value: float | None, *, given: bool
    ) -> Sequences | None:
        if self._census is not None:
            return None
        if not self._piloted:
            self._piloted, count = True, max(self.budget.samples // PILOT_SHARE, 1)
            self._pilot = self._draw(count, self.subject.sample, "pilot inputs", pilot=True)
        misfit, earlier = self.misfit(value), self._last_misfit
        self._last_misfit = misfit
        if misfit <= 1 or misfit > PROGRESS * earlier:
            return None
        return mistakes(self.subject, automaton, self.query.formulas, self._pilot.inputs)

    def misfit(self, value: float | None) -> float:
        """The distance from a value to the pilot's. Above 1, it is likely to be disputed."""
        estimate = self._estimate(self._pilot)
        if estimate is None or value is None or estimate.high == value == np.inf:
            return 0.0
        room = (
            estimate.high - estimate.estimate
            if value > estimate.estimate
            else (estimate.estimate - estimate.low)
        )
        gap = abs(value - estimate.estimate)
        return 0.0 if gap <= room else gap / (_tolerance(estimate) + room / 2)

    def conclude(self, automaton: Automaton, checked: Result) -> VerifiedResult:
        if self._census is not None:
            return self._counted(checked, self._census)
        query = self.query
        sample = self._draw(self._final_count(), self._reserved, "independent inputs")
        estimate, notes = self._estimate(sample), self._caveats(sample)
        met = query.bound.decide(estimate.low, estimate.high) if estimate and query.bound else None
        evidence = "tested"
        if estimate is None:
            evidence = "inconclusive"
            notes.append(
                f"None of {sample.tally.inputs:,} inputs met the condition after `given`."
                if sample.tally.inputs
                else "There was no independent input to test on. Give a larger sample."
            )
        elif gap := _gap(checked.value, estimate):
            evidence, met = "disputed", None
            notes.append(gap)
        elif query.bound and met is None:
            evidence = "inconclusive"
            notes.append("" if sample.tally.cut else self._too_few(estimate))
        elif sample.tally.cut > sample.tally.relevant:
            evidence = "inconclusive"
        return self._result(
            checked,
            *notes,
            verdict=VERDICTS[met] if query.bound else None,
            evidence=evidence,
            network=estimate,
            distribution=self._distribution(),
            attempts=tuple(self._attempts),
        )

    def _counted(self, checked: Result, tally: Tally) -> VerifiedResult:
        query, estimate = self.query, tally.exact_estimate(self.query)
        met, note = None, "No input of the set counts, so there is no value."
        if estimate is not None:
            exact, note = tally.exact(query), _gap(checked.value, estimate)
            met = query.bound.decide(exact, exact) if query.bound else None
        return self._result(
            checked,
            note,
            verdict=VERDICTS[met] if query.bound else None,
            evidence="proved" if estimate else "inconclusive",
            network=estimate,
            distribution=self._distribution(),
            exhaustive=True,
            attempts=tuple(self._attempts),
        )

    def _final_count(self) -> int:
        """Decided by the pilot alone, before any of the final sample is read."""
        pilot, bound, count = self._pilot, self.query.bound, self.budget.samples
        cost = pilot.work / max(pilot.tally.inputs + pilot.tally.cut, 1)
        count = max(int(count * min(1, CALLS_PER_SAMPLE / max(cost, 1))), min(count, LEAST_SAMPLES))
        estimate = self._estimate(pilot)
        close = bound and (estimate is None or bound.decide(estimate.low, estimate.high) is None)
        return count * CLOSE_CALL if close and not pilot.tally.cut else count

    def _draw(self, count: int, observed: Sequences, name: str, *, pilot: bool = False) -> _Sample:
        """Run up to `count` inputs. A pilot also stops once it has cost what they may.

        `observed` is in random order, so that any start of it is a random sample.
        """
        subject, query, sample = self.subject, self.query, _Sample()
        calls, work = subject.network.calls, subject.work
        done = 0
        if query.inputs.text == "observed":
            count = min(count, len(observed))
        while done < count:
            # Batches start small, since nothing is known yet of what an input costs.
            size = min(count - done, subject.rows, max(FIRST_BATCH, done))
            if query.inputs.is_set:
                batch = self._judged(query.inputs.pattern.draw(size, self.rng), sample.tally)
            elif query.inputs.text == "observed":
                batch = self._judged(observed.select(done + np.arange(size)), sample.tally)
            else:
                batch = generate(subject, query, size, self.rng, sample.tally)
            if pilot:
                sample.inputs = Sequences.chain(sample.inputs, batch)
            done += size
            if subject.out_of_time or (pilot and subject.work - work > count * CALLS_PER_SAMPLE):
                break
        sample.work = subject.work - work
        self._attempts.append(Attempt(name, done, subject.network.calls - calls))
        return sample

    def _judged(self, inputs: Sequences, tally: Tally) -> Sequences:
        formulas, shared = followed(self.query), self.query.inputs.text == "observed"
        for batch in inputs.chunks(4 * self.subject.rows):
            outputs = self.subject.outputs(formulas, batch, shared=shared)
            judgements = [judge(formula, batch, *outputs) for formula in formulas]
            tally.add(np.column_stack([one.holds for one in judgements]), judgements[0].step)
        return inputs

    def _estimate(self, sample: _Sample) -> Estimate | None:
        tally = sample.tally
        if not tally.relevant + tally.cut:
            return None
        if self.query.question.takes_given:
            return tally.share()
        return tally.mean_steps(self._longest(tally))

    def _longest(self, tally: Tally) -> int:
        if self.query.inputs.is_set:
            return self.query.inputs.pattern.longest or 0
        if self.query.inputs.may_not_end:
            return tally.most_steps
        return int(np.append(self.subject.sample.lengths, self._reserved.lengths).max())

    def _caveats(self, sample: _Sample) -> list[str]:
        notes = [OUT_OF_TIME * self.subject.out_of_time]
        if sample.tally.cut:
            notes.append(
                f"{sample.tally.cut:,} texts were cut before the formula was settled, at "
                f"{LONGEST_TEXT:,} tokens or less. The interval allows for either outcome."
            )
        elif self.query.question.counts_steps and not self.query.inputs.is_set:
            notes.append(
                "The interval assumes that no input takes more steps than the longest seen "
                f"({self._longest(sample.tally):,})."
            )
        return notes

    def _too_few(self, estimate: Estimate) -> str:
        remedy = "A larger sample" if self.query.inputs.text == "observed" else "More `samples`"
        return (
            f"The bound lies inside the {CONFIDENCE:.0%} interval: {estimate.samples:,} inputs are "
            f"too few to decide it. {remedy} would narrow the interval."
        )

    def _distribution(self) -> str:
        if self.query.inputs.text == "observed":
            return "held-out sequences of the sample"
        if self.query.inputs.may_not_end:
            return "texts that the network drew itself"
        return f"{'' if self._census else 'uniform draws from '}{self.query.inputs.description}"


def _tolerance(estimate: Estimate) -> float:
    return TOLERANCE * max(estimate.estimate, 1)


def _gap(value: float | None, estimate: Estimate) -> str:
    """A sentence if the automaton's value is too far from the network's interval, or nothing."""
    tolerance = _tolerance(estimate)
    if value is None or estimate.low - tolerance <= value <= estimate.high + tolerance:
        return ""
    return (
        f"The automaton gives {value:.3g} and the network {estimate.estimate:.3g}, which is more "
        f"than the tolerance of {tolerance:.2g} apart. Go by the network's number."
    )
