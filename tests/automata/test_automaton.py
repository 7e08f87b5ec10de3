import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

from tests.automata.outputs import step_outputs
from tests.oracles import build_automaton, paths, random_automaton
from wfa2formal.automata.minimisation import equivalent_states
from wfa2formal.errors import AutomatonError

TEXTS = [list(text) for n in (3, 0, 1, 4) for text in itertools.product("abc", repeat=n)][::2]


@pytest.mark.parametrize("kind", ["wfa", "moore"])
@pytest.mark.parametrize("seed", range(5))
def test_a_prediction_is_the_average_over_all_paths(kind, seed):
    automaton = random_automaton(random.Random(seed), kind=kind)
    automaton = replace(automaton, final=np.random.default_rng(seed).random(automaton.final.shape))
    wanted = np.array(
        [
            sum(float(weight) * automaton.final[path[-1]] for path, weight in runs)
            for runs in (paths(automaton, text) for text in TEXTS)
        ]
    )
    sequences = automaton.alphabet.encode(TEXTS)
    assert step_outputs(automaton, sequences)[sequences.whole_prefixes] == pytest.approx(wanted)
    assert automaton.predict(TEXTS) == [automaton.labels[label] for label in wanted.argmax(axis=1)]


def test_a_language_model_predicts_before_the_first_token():
    table, top = [[1, 0], [1, 1]], [0, 1]
    assert build_automaton(table, top).predict_steps(["b a", ""]) == [["no", "yes"], []]
    model = build_automaton(table, top, task="language-model")
    assert model.predict_steps(["b a", ""]) == [["no", "no", "yes"], ["no"]]


@pytest.mark.parametrize("weight", [0.9, np.nan, -1.0, 0.0])
def test_a_bad_row_is_named_by_state_token_and_sum(weight):
    automaton = build_automaton([[1, 0], [1, 1]], [0, 1])
    rows = automaton.rows.copy()
    rows.data[automaton.row_of[0, 1]] = weight
    with pytest.raises(AutomatonError, match=f"state q0 on the token 'b' sum to {weight:g}"):
        replace(automaton, rows=rows)


@pytest.mark.parametrize("free_start", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_minimisation_keeps_the_outputs_and_leaves_no_twins(seed, free_start):
    rng = np.random.default_rng(seed)
    table, output = rng.integers(6, size=(6, 2)), rng.integers(2, size=6)
    words = [word for n in range(7) for word in itertools.product((0, 1), repeat=n)]

    def outputs(successor, labels, start):
        ends = []
        for word in words:
            state = start
            for token in word:
                state = successor[state, token]
            ends.append(labels[state])
        return tuple(ends)

    merged, kept = equivalent_states(table, output, 0, free_start=free_start)
    behaviours = [outputs(merged[table[kept]], output[kept], state) for state in range(len(kept))]
    assert behaviours[0][free_start:] == outputs(table, output, 0)[free_start:]
    assert len(set(behaviours)) == len(kept)


def test_a_start_state_without_an_output_merges_with_its_twin():
    table, output = np.array([[1, 2], [1, 2], [2, 2]]), np.array([0, 1, 0])
    assert len(equivalent_states(table, output, 0, free_start=False)[1]) == 3
    assert equivalent_states(table, output, 0, free_start=True)[0].tolist() == [0, 0, 1]
