import io
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from tests.oracles import build_automaton
from wfa2formal import check, from_arrays
from wfa2formal.errors import AutomatonError, LimitError
from wfa2formal.markov import (
    END,
    NONE,
    compile_queries,
    input_layout,
    input_model,
    layout,
    write_umb,
)
from wfa2formal.markov.graph import can_ensure, can_reach
from wfa2formal.query import parse

# State 1 is unreachable, and the tokens b and c act alike.
AUTOMATON = build_automaton(
    [[0, 0], [0, 2], [2, 2], [{0: 1 / 3, 3: 2 / 3}, 2]],
    [1, 1, 0, 0],
    tokens="abc",
    token_class=np.array([0, 1, 1]),
    start=3,
    sample=[[(0, 0)], [(2, 2), (2, 2)], []],
)


def problems(text):
    queries = parse(text, AUTOMATON.alphabet, AUTOMATON.labels)
    return {problem.query.name: problem for problem in compile_queries(AUTOMATON, queries)}


def test_the_observed_chain_maps_back_to_the_automaton():
    model = input_model(input_layout(AUTOMATON, "observed"))
    assert model.automaton_state.tolist() == [3, 0, 2, NONE, 0, 2]
    assert model.transitions.toarray()[0] == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3, 0, 0])
    assert {name: np.flatnonzero(states).tolist() for name, states in model.labels.items()} == {
        "end": [3, 4, 5],
        "top_0": [2, 5],
        "top_1": [1, 4],
    }
    assert model.rewards["steps"] == pytest.approx([2 / 3, 0, 1 / 2, 0, 0, 0])


def test_choices_name_their_commonest_token():
    model = input_model(input_layout(AUTOMATON, "any"))
    first = model.choice_state == model.initial
    tokens = AUTOMATON.alphabet.decode(model.choice_token[first])
    assert sorted(tokens) == ["a", "c"]
    assert (model.choice_token == END).sum() == model.labels["end"].sum() == 3
    assert ((model.choice_token >= 0) == (model.rewards["steps"] == 1)).all()


def test_queries_over_the_same_inputs_share_a_model():
    text = "".join(f"q{k}: probability(eventually yes within {k})\n" for k in range(1, 19))
    found = problems(
        f"{text} other: possible(yes) wait: expected_steps(no) é: probability(finally no)"
    )
    assert len({id(problem.model) for problem in found.values()}) == 2
    assert str(found["q5"].property) == 'P=? [F<=5 "goal_q5"]'
    assert str(found["é"].property) == 'P=? [F "goal_21"]'
    assert str(found["wait"].property) == 'R{"steps"}=? [F "goal_wait"]'


def test_a_large_model_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(layout, "MAX_TRANSITIONS", 10)
    with pytest.raises(LimitError, match=r"line 1, query 'big': .* \d+ transitions.*limit.*fewer"):
        problems("big: max_probability(finally yes) over any{9}")


@pytest.mark.parametrize("row", [[0.5, 0.4], [np.nan, 1], [1.5, -0.5], [0, 0]])
def test_rows_that_are_no_distribution_are_refused(row):
    model = input_model(input_layout(AUTOMATON, "observed"))
    rows = model.transitions.toarray()
    rows[2] = [*row, 0, 0, 0, 0]
    with pytest.raises(AutomatonError, match="state 2"):
        replace(model, transitions=csr_array(rows))


def test_sure_in_the_limit_is_not_sure_within_a_bound():
    model = input_model(input_layout(AUTOMATON, "any"))
    yes, no = model.labels["top_1"], model.labels["top_0"]
    assert can_reach(model, yes, 1) and can_ensure(model, yes) and can_ensure(model, no, 1)
    assert not can_ensure(model, yes, 50)
    assert not can_reach(model, yes & no)


def test_the_same_automaton_gives_the_same_bytes():
    first, second = io.BytesIO(), io.BytesIO()
    write_umb(input_model(input_layout(AUTOMATON, "any")), first)
    write_umb(input_model(input_layout(replace(AUTOMATON), "any")), second)
    assert first.getvalue() == second.getvalue()


def test_ranking_too_many_tokens_is_refused(monkeypatch):
    monkeypatch.setattr("wfa2formal.markov.compiling.MAX_COMPARISONS", 1)
    model = from_arrays([[0, 1], [1, 0]], [0, 1], tokens="ab", labels="ab", task="language-model")
    query = "q: certain(always foreseen(top=1))"
    with pytest.raises(LimitError, match="would rank 2 tokens in each of 2 states"):
        check(model, query)
