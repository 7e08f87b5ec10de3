"""Reweighting a restarting chain keeps its value, however loose the bound that it rests on."""

import numpy as np
import pytest

from tests.oracles import build_automaton
from wfa2formal.markov import compile_queries, conditioning
from wfa2formal.query import parse

AUTOMATON = build_automaton(
    [[row, row] for row in ({0: 0.999, 1: 0.001}, {0: 0.6, 1: 0.3, 2: 0.1}, {0: 0.5, 2: 0.5})],
    [0, 1, 2],
    labels="xyz",
)


def chain(given):
    text = f"q: probability(eventually z given {given}) over any{{1,12}}"
    queries = parse(text, AUTOMATON.alphabet, AUTOMATON.labels)
    return next(compile_queries(AUTOMATON, queries)).model


def outcomes(model):
    """The chances of the goal and of failing, before any restart."""
    going = len(model.labels["goal"]) - 3
    rows = model.transitions.toarray()[:going]
    return np.linalg.solve(np.eye(going) - rows[:, :going], rows[:, going : going + 2])[0]


@pytest.mark.parametrize("rounds", [3, 6, 100])
def test_the_value_stays_and_restarts_become_rarer(monkeypatch, rounds):
    monkeypatch.setattr(conditioning, "MOST_ROUNDS", rounds)
    model = chain("y and finally y")
    before, after = outcomes(model), outcomes(conditioning.conditioned(model))
    assert after / after.sum() == pytest.approx(before / before.sum(), rel=1e-12)
    assert before.sum() < 1e-3
    assert after.sum() > (0.999 if rounds == 100 else 100 * before.sum())


@pytest.mark.parametrize("given", ["x", "x and y"])
def test_a_common_or_impossible_condition_leaves_the_chain_alone(given):
    model = chain(given)
    assert conditioning.conditioned(model) is model
