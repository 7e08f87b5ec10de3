import itertools

import numpy as np
import pytest

import wfa2formal as w2f
from wfa2formal.errors import UsageError

# Every input has six tokens, and half of them hold "a" an odd number of times.
SAMPLE = [list(word) for word in itertools.product("ab", repeat=6)] * 40
QUERY = "q: probability(eventually odd within 4)"
FREQUENCY = 15 / 16


@pytest.fixture(scope="module")
def parity():
    def answer(tokens):
        return np.eye(2)[tokens.count("a") % 2]

    return w2f.Network.from_function(answer, vocabulary=["a", "b"], labels=["even", "odd"])


def test_without_a_clock_the_early_ends_are_pointed_out(parity):
    automaton = w2f.extract(parity, SAMPLE)
    assert w2f.check(automaton, QUERY)["q"].value < FREQUENCY - 0.1
    assert any("reach step 6, against 100%" in note for note in automaton.provenance.notes)


@pytest.mark.parametrize("clock", [6, 9])
def test_a_clock_keeps_the_samples_lengths_and_the_predictions(parity, clock):
    automaton = w2f.extract(parity, SAMPLE, clock=clock, states=1 + 2 * clock)
    results = w2f.check(automaton, f"{QUERY}\nlength: expected_steps(false)")
    assert [result.value for result in results] == pytest.approx([FREQUENCY, 6])
    assert not any("reach step" in note for note in automaton.provenance.notes)
    assert automaton.predict([["a"] * n for n in range(1, 13)]) == ["odd", "even"] * 6


def test_verify_adds_a_clock_to_settle_a_dispute(parity):
    results = w2f.verify(parity, SAMPLE, f"{QUERY} >= 0.85")
    assert (results["q"].verdict, results["q"].evidence) == ("holds", "tested")
    assert results.automaton.provenance.settings["clock"] == 6


@pytest.mark.parametrize("options", [{"kind": "moore"}, {"states": 6}, {"method": "paper"}])
def test_a_clock_that_cannot_be_had_is_refused(parity, options):
    with pytest.raises(UsageError, match="clock"):
        w2f.extract(parity, SAMPLE, clock=6, **options)
