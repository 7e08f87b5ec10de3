"""Claims about scores, where a state's members differ."""

import itertools
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import wfa2formal as w2f
from tests import oracles
from wfa2formal.automata import ScoreRanges
from wfa2formal.results import Doubt

SAMPLE = [list(word) for n in range(1, 7) for word in itertools.product("ab", repeat=n)]


@pytest.fixture
def ask(ask):
    return lambda automaton, text: ask(automaton, f"q: {text}")[0]


def function(chance):
    keys = {"vocabulary": ["a", "b"], "labels": ["no", "yes"]}
    return w2f.Network.from_function(lambda tokens: [1 - chance(tokens), chance(tokens)], **keys)


def spike(tokens):
    """One prefix in hundreds scores high."""
    return 0.95 if tokens == list("abaabb") else 0.6 if tokens[-1:] == ["a"] else 0.1


@pytest.mark.parametrize("options", [{}, {"kind": "moore"}, {"method": "paper"}], ids=str)
@pytest.mark.parametrize(
    "claim",
    [
        "certain(always score(yes) < 0.9)",
        "certain(not eventually dominant(yes, margin=0.5))",
        "certain(always (score(yes) >= 0.9 implies no))",
        "probability(eventually score(yes) >= 0.9) <= 0",
        "possible(finally score(yes) > 0.9)",
    ],
)
def test_a_claim_that_a_member_overturns_is_unknown(ask, options, claim):
    automaton = w2f.extract(function(spike), SAMPLE, states=2, **options)
    result = ask(automaton, claim)
    assert (result.verdict, result.doubts, result.witness) == ("unknown", Doubt.MIXED_STATES, None)
    assert ask(automaton, "certain(always score(yes) <= 0.95)").verdict == "holds"


def test_a_label_without_a_state_is_not_ruled_out(ask):
    automaton = w2f.extract(function(spike), SAMPLE, states=1)
    only = automaton.labels[automaton.top[0]]
    assert ask(automaton, f"certain(always {only})").verdict == "unknown"
    assert ask(automaton, f"probability(always {only}) >= 0.9").verdict == "violated"


@pytest.mark.parametrize("high", [0.6, 0.7, 0.8, 0.9, 0.95])
def test_a_score_or_margin_that_equals_its_threshold_meets_it(ask, high):
    keys = {"tokens": "ab", "labels": ["no", "yes"]}
    margin = f"dominant(yes, margin={2 * high - 1:.1f})"
    equal = f"score(yes) <= {high} and score(yes) >= {high} and {margin}"
    claim = f"certain(always ({equal} and not (score(yes) < {high} or score(yes) > {high})))"
    network = function(lambda _: high)
    for automaton in (
        w2f.extract(network, SAMPLE),
        w2f.extract(network, SAMPLE, method="paper"),
        w2f.from_arrays([[0, 0]], [[1 - high, high]], **keys),
        w2f.from_arrays([[0, 0]], np.float32([[1 - high, high]]), **keys),
    ):
        assert ask(automaton, claim).verdict == "holds"


def test_a_verdict_is_right_for_any_scores_within_the_ranges(ask):
    """Each step draws its own scores, as the members of a state have theirs."""
    rng, inputs = random.Random(0), list(itertools.product("abc", repeat=2))
    verdicts = []
    for _ in range(60):
        machine = oracles.random_automaton(rng, kind="moore")
        low = np.pad(machine.scores, ((0, 0), (0, 1)))
        machine = replace(machine, ranges=ScoreRanges(low, low + 1 / 8))

        def blur(formula):
            if formula[0] in ("label", "margin"):
                return (
                    "score",
                    formula[1],
                    rng.choice(list(oracles.RELATIONS)),
                    rng.randrange(6) / 8,
                )
            return tuple(blur(part) if isinstance(part, tuple) else part for part in formula)

        formula, given = (blur(oracles.random_formula(rng, "xyz", "abc", 2)) for _ in range(2))
        given, relation = rng.choice([given, ("true",)]), rng.choice(["<=", ">="])
        texts = map(oracles.formula_text, (formula, given))
        claim = "probability(({}) given ({})) over any{{2}} {} 0.4".format(*texts, relation)
        verdicts.append(verdict := ask(machine, claim).verdict)
        for _ in range(20 * (verdict != "unknown")):
            runs = oracles.uniform_runs(machine, inputs)
            for step in itertools.chain(*(run for run, _ in runs)):
                step.scores.update({k: v + rng.choice([0, 1 / 8]) for k, v in step.scores.items()})
            if (truth := oracles.probability(runs, formula, given)) is not None:
                assert oracles.RELATIONS[relation](truth, 0.4) == (verdict == "holds"), claim
    assert min(map(verdicts.count, ["holds", "violated", "unknown"])) >= 8


@pytest.mark.parametrize(
    ("query", "verdict", "doubts"),
    [
        ("certain(always score(x) < 0.99)", "unknown", Doubt.NO_RANGES),
        ("probability(eventually x) <= 1", "unknown", Doubt.NO_LENGTHS),
        ("expected_steps(x)", None, Doubt.NO_LENGTHS),
        ("probability(finally x) <= 1", "holds", Doubt.NONE),
        ("certain(always (x or y or z))", "holds", Doubt.NONE),
    ],
)
def test_a_file_of_version_1_settles_only_what_it_knows(ask, query, verdict, doubts):
    result = ask(w2f.load(Path(__file__).parents[1] / "automata/version-1.wfa"), query)
    assert (result.verdict, result.doubts) == (verdict, doubts)
