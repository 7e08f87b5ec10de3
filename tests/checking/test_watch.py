import random

import pytest

import wfa2formal as w2f
from tests import oracles
from wfa2formal.api.automata import InteractiveAutomaton
from wfa2formal.errors import SampleError


@pytest.mark.parametrize("seed", range(5))
def test_statuses_are_the_formulas_truth_so_far_and_settled_ones_stay(seed):
    rng = random.Random(seed)
    automaton = InteractiveAutomaton.of(oracles.random_automaton(rng, kind="moore"))
    scores = automaton.scores + 0.125 * (automaton.top[:, None] == range(3)) * 6
    automaton = w2f.from_arrays(
        automaton.rows.indices[automaton.row_of[:, automaton.token_class]],
        scores / 2,
        tokens="abc",
        labels="xyz",
    )
    formulas = {f"q{n}": oracles.random_formula(rng, "xyz", "abc") for n in range(10)}
    watch = automaton.monitor(
        "\n".join(f"{name}: certain({oracles.formula_text(it)})" for name, it in formulas.items())
    )
    for _ in range(5):
        text, settled = rng.choices("abc", k=6), {}
        [(path, _)] = oracles.paths(automaton, text)
        run = oracles.run_of(automaton, text, path)
        for length, token in enumerate(text, 1):
            label, status = watch.step(token)
            assert label == run[length - 1].top and settled.items() <= status.items()
            for name, formula in formulas.items():
                assert status[name].startswith("holds") == oracles.holds(formula, run[:length])
            settled = {name: word for name, word in status.items() if "so far" not in word}
        watch.reset()


def test_a_weighted_automaton_gives_the_labels_of_predict():
    rng = random.Random(0)
    automaton = InteractiveAutomaton.of(oracles.random_automaton(rng))
    watch, text = automaton.monitor("q: possible(eventually x)"), rng.choices("abc", k=30)
    with pytest.raises(SampleError, match="'d' is not in the vocabulary"):
        watch.step("d")
    assert [watch.step(token).label for token in text] == automaton.predict_steps([text])[0]
