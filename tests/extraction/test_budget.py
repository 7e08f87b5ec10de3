"""The time budget, on a clock that only the network's calls move."""

import random
import time

import numpy as np
import pytest

import wfa2formal as w2f
from wfa2formal.automata import HELD_OUT, RowSource
from wfa2formal.errors import LimitError


@pytest.fixture
def slow(monkeypatch):
    """Makes a function that takes 2 ms a call, and a sample for it."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def answer(tokens):
        now[0] += 0.002
        return np.eye(2)[sum(token.endswith("0") for token in tokens) % 2]

    def make(tokens, length=12):
        words = [f"w{number}" for number in range(tokens)]
        network = w2f.Network.from_function(answer, vocabulary=words, labels=["even", "odd"])
        now[0] = 0
        return network, [random.Random(seed).choices(words, k=length) for seed in range(200)]

    return make


@pytest.mark.parametrize("kind", ["wfa", "moore"])
def test_a_slow_black_box_is_learned_within_the_budget(slow, kind):
    network, sample = slow(300)
    automaton = w2f.extract(network, sample, kind=kind, time_budget=5)
    assert time.monotonic() < 5.05
    assert automaton.predict(["w10 w7 w290", "w3 w20"]) == ["even", "odd"]
    assert automaton.provenance.fidelity[HELD_OUT].consistency_rate == 1
    assert automaton.observed.ends.sum() == len(sample)


@pytest.mark.parametrize("budget", [0.1, 0.4, 2])
@pytest.mark.parametrize(
    ("tokens", "length", "options"),
    [
        (5, 12, {}),
        (5, 400, {"kind": "moore"}),
        (3000, 12, {"states": 4}),
        (300, 12, {"method": "paper"}),
    ],
)
def test_any_budget_binds(slow, tokens, length, options, budget):
    automaton = w2f.extract(*slow(tokens, length), time_budget=budget, **options)
    assert time.monotonic() < budget + 0.05
    assert automaton.states <= options.get("states", 1024)


def test_rows_that_there_was_no_time_for_are_marked_as_guessed(slow):
    automaton = w2f.extract(*slow(3000), time_budget=1)
    assert np.mean(automaton.row_source == RowSource.GUESSED) > 0.8
    assert automaton.provenance.stopped == "the time budget ran out"


def test_a_budget_too_short_for_any_automaton_is_refused(slow):
    with pytest.raises(LimitError, match=r"time budget of 0\.001 s.*smallest automaton"):
        w2f.extract(*slow(5), time_budget=0.001)
