"""Random queries on small networks, against every input run one at a time."""

import random
from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy.stats import binom

from tests import oracles
from tests.verification import networks
from wfa2formal import extract, verify
from wfa2formal.verification.tally import Tally

TOKENS, LABELS = "abc", ("x", "y", "z")
QUESTIONS = ("possible", "certain", "probability", "expected_steps")


class Case:
    def __init__(self, rng, run, question):
        self.question, self.run = question, run
        pattern = ("chain", oracles.short_pattern(rng, TOKENS, 3)[0], ("set", list(TOKENS)))
        pattern = ("chain", ("repeat", ("set", list(TOKENS)), 0, rng.randrange(4)), pattern)
        self.inputs = sorted(oracles.language(pattern))
        self.formula = oracles.random_formula(rng, LABELS, TOKENS)
        runs = [(run(text), 1) for text in self.inputs]
        given, self.bound = ("true",), None
        if question == "expected_steps":
            self.formula = oracles.random_condition(rng, LABELS, TOKENS)
            self.truth = np.mean([oracles.steps_until(self.formula, steps) for steps, _ in runs])
        else:
            if question == "probability" and rng.random() < 0.3:
                given = oracles.random_formula(rng, LABELS, TOKENS, 1)
            self.truth = oracles.probability(runs, self.formula, given)
        asked = oracles.formula_text(self.formula)
        if given != ("true",):
            asked = f"({asked}) given ({oracles.formula_text(given)})"
        self.text = f"{question}({asked}) over {oracles.pattern_text(pattern)}"
        if question in ("probability", "expected_steps"):
            self.bound = rng.choice([0.25, 0.5, 0.75] if question == "probability" else [1.5, 3])
            self.text += f" >= {self.bound}"

    @property
    def verdict(self):
        if self.truth is None:
            return "unknown"
        if self.bound:
            return "holds" if self.truth >= self.bound else "violated"
        met = self.truth > 0 if self.question == "possible" else self.truth == 1
        return "holds" if met else "violated"


def answered(seed, count, *, poor, **options):
    rng, machine = random.Random(seed), networks.elman(seed)
    if seed % 2:
        draws = np.random.default_rng(seed)
        machine = networks.table(draws.integers(6, size=(6, 3)), draws.normal(size=(6, 3)))
    network, sample = machine.network(TOKENS, LABELS), networks.texts(TOKENS, 30)
    run = cache(machine.run)
    cases = [Case(rng, run, QUESTIONS[number % 4]) for number in range(count)]
    text = "\n".join(f"q{number}: {case.text}" for number, case in enumerate(cases))
    if poor:  # of two states, or unrelated to the network
        options["rounds"] = 0
        options["automaton"] = (
            oracles.random_automaton(rng, kind=rng.choice(["wfa", "moore"]))
            if seed % 3
            else extract(network, sample, kind="moore", states=2)
        )
    return zip(cases, verify(network, sample, text, seed=seed, **options), strict=True)


def check_witness(case, result):
    if result.witness is not None:
        assert tuple(result.witness) in case.inputs
        holds = oracles.holds(case.formula, case.run(tuple(result.witness)))
        assert holds == (case.question == "possible") == result.replay.holds


@pytest.mark.parametrize("seed", range(2))
def test_exhaustive_answers_are_exact(seed):
    for case, result in answered(seed, 40, poor=True):
        assert result.verdict == case.verdict, case.text
        check_witness(case, result)
        if case.truth is not None:
            found = result.network
            assert result.evidence == "proved"
            assert found.low == found.estimate == found.high == pytest.approx(case.truth)


def test_without_exhaustive_runs_nothing_is_overclaimed():
    budgets = {"exhaustive": 0, "calls": 400, "samples": 200}
    outcomes = [pair for seed in range(6) for pair in answered(seed, 40, poor=True, **budgets)]
    budgets |= {"kind": "moore", "states": 24, "rounds": 1}
    outcomes += [pair for seed in (6, 7) for pair in answered(seed, 40, poor=False, **budgets)]
    missed = intervals = 0
    for case, result in outcomes:
        check_witness(case, result)
        covered = True
        if result.network is not None:
            covered = result.network.low <= case.truth <= result.network.high
            intervals, missed = intervals + 1, missed + (not covered)
        if result.evidence == "proved":
            assert result.verdict == case.verdict and result.witness is not None, case.text
        elif result.evidence != "tested":
            assert result.verdict == "unknown"
        elif case.bound and covered:
            assert result.verdict == case.verdict, case.text
    assert intervals > 150 and missed <= binom.ppf(0.99, intervals, 0.01)

    counts = Counter(result.evidence for _, result in outcomes)
    wrong = sum(one.evidence == "tested" and one.verdict != case.verdict for case, one in outcomes)
    print(f"{dict(counts)}; {missed} of {intervals} intervals missed; {wrong} tested were wrong")
    assert min(counts[level] for level in ("proved", "tested", "disputed", "inconclusive")) >= 10


@pytest.mark.parametrize("size", [1, 10, 200])
def test_the_interval_of_a_share_covers_at_every_rate(size):
    intervals = [Tally(size, size, hits).share() for hits in range(size + 1)]
    for rate in np.linspace(0, 1, 201):
        covers = [interval.low <= rate <= interval.high for interval in intervals]
        assert binom.pmf(np.arange(size + 1), size, rate) @ covers >= 0.99


def test_the_interval_of_a_mean_covers_a_skewed_distribution():
    rng, missed = np.random.default_rng(0), 0
    for _ in range(300):
        tally = Tally()
        tally.add(np.ones((100, 1), bool), np.where(rng.random(100) < 0.01, 100, 1))
        interval = tally.mean_steps(100)
        missed += not interval.low <= 1.99 <= interval.high
    assert missed <= 3
