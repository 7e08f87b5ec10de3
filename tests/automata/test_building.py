import itertools

import numpy as np
import pytest

from wfa2formal.automata import load
from wfa2formal.automata.building import from_arrays
from wfa2formal.errors import AutomatonError

NAMES = {"tokens": ["a", "b"], "labels": ["no", "yes"]}
FAIR = [[[0.5, 0.5]] * 2] * 2


def test_a_weighted_automaton_predicts_as_its_matrices_do(tmp_path):
    rng = np.random.default_rng(0)
    weights = rng.dirichlet([0.3] * 5, (5, 3)).astype(np.float32)
    weights[:, 2] = weights[:, 0]
    scores = rng.dirichlet([1] * 4, 5)
    from_arrays(weights, scores, tokens=range(3), labels="wxyz", start=3).save(tmp_path / "a.wfa")
    automaton = load(tmp_path / "a.wfa")
    assert (automaton.kind, automaton.token_class.tolist()) == ("wfa", [0, 1, 0])
    for text in itertools.product(range(3), repeat=3):
        mass = np.linalg.multi_dot([np.eye(5)[3], *(weights[:, token] for token in text), scores])
        assert automaton.predict([list(map(str, text))]) == ["wxyz"[mass.argmax()]]


@pytest.mark.parametrize("outputs", [[0, 1], ["no", "yes"], [False, True], [[0.9, 0.1], [0, 1]]])
def test_outputs_by_number_name_or_score(outputs):
    parity = from_arrays([[0, 1], [1, 0]], outputs, **NAMES)
    assert (parity.kind, parity.predict(["a b", "b a b", ""])) == ("moore", ["yes", "no", "no"])


def test_later_changes_to_the_arrays_do_not_reach_the_automaton():
    table, scores = np.array([[0, 1], [1, 0]]), np.eye(2)
    parity = from_arrays(table, scores, **NAMES)
    table[:], scores[:] = 0, 0
    assert parity.predict(["b"]) == ["yes"]


@pytest.mark.parametrize(
    ("row", "total"),
    [([0.5, 0.4], "0.9"), ([np.nan, 1], "nan"), ([1.5, -0.5], "1, and one is -0.5"), ([0, 0], "0")],
)
def test_a_row_that_is_no_distribution_is_named(row, total):
    table = np.array(FAIR)
    table[1, 1] = row
    with pytest.raises(AutomatonError, match=f"from state q1 on the token 'b' sum to {total}"):
        from_arrays(table, [0, 1], **NAMES)


@pytest.mark.parametrize(
    ("table", "outputs", "options", "message"),
    [
        ([[0, 1], [2, 0]], [0, 1], {}, "From state 1 the token 'a' leads to 2"),
        ([[0, 0.5], [1, 0]], [0, 1], {}, "leads to 0.5"),
        ([[0, 1], [1]], [0, 1], {}, "no rectangular array"),
        ([[0], [1]], [0, 1], {}, r"shape \(states, 2\)"),
        (None, [0, 1], {}, r"has shape \(\)"),
        (FAIR, ["no", "yess"], {}, "Did you mean 'yes'"),
        (FAIR, [0, 2], {}, "output 2 of state 1"),
        (FAIR, [1, 2], {"labels": [1, 2]}, "one label's name and another's number"),
        (FAIR, [0], {}, "each of the 2 states"),
        (FAIR, [[2.5, -1], [0, 1]], {}, "softmax"),
        (FAIR, [0, 1], {"tokens": [1, "1"]}, "Two tokens are called '1'"),
        (FAIR, [0, 1], {"tokens": {"a", "b"}}, "in order"),
        (FAIR, [0, 1], {"start": 2}, "`start`"),
    ],
)
def test_mistakes_are_named(table, outputs, options, message):
    with pytest.raises(AutomatonError, match=message):
        from_arrays(table, outputs, **NAMES | options)
