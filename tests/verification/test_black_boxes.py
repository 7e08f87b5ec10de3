import random

import numpy as np
import pytest

from tests import oracles
from tests.verification import networks
from wfa2formal import Network, verify
from wfa2formal.query import judge, parse
from wfa2formal.verification import memory
from wfa2formal.verification.runner import Runner
from wfa2formal.verification.search.robustness import Robustness

TOKENS, LABELS = "abc", ("x", "y", "z")
TEXTS = networks.texts(TOKENS, 30)


@pytest.fixture
def twins():
    """A machine, as a stepped network and as a black box; and the inputs that the latter gets."""
    machine, asked = networks.elman(0), []
    stepped = machine.network(TOKENS, LABELS)

    def call(texts):
        asked.extend(map(tuple, texts))
        states = machine.initial_state(len(texts))
        for tokens in zip(*texts, strict=True):
            states = machine.step(states, np.array([*map(TOKENS.index, tokens)]))
        return machine.output(states)

    keys = {"vocabulary": [*TOKENS], "labels": LABELS, "outputs": "logits"}
    return machine, stepped, Network.from_function(call, batched=True, **keys), asked


def formula_of(text, network):
    [query] = parse(f"q: possible({text})", network.alphabet, LABELS)
    return query.goals[0]


def test_the_outputs_that_are_left_out_change_no_answer(twins):
    machine, stepped, box, _ = twins
    rng, inputs, runs = random.Random(0), box.alphabet.encode(TEXTS), [*map(machine.run, TEXTS)]
    runner = Runner(box, inputs)
    for _ in range(100):
        drawn = oracles.random_formula(rng, LABELS, TOKENS)
        goal = formula_of(oracles.formula_text(drawn), box)
        expected = [oracles.holds(drawn, run) for run in runs]
        assert judge(goal, inputs, *runner.exact_outputs([goal], inputs)).holds.tolist() == expected
        distances = Robustness(goal).distances(box, inputs)
        assert (distances == 0).tolist() == expected
        if len(Robustness(goal).follower.conditions) <= 4:  # so that every letter is known
            np.testing.assert_allclose(distances, Robustness(goal).distances(stepped, inputs), 1e-3)


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        ("finally x", {tuple(text) for text in TEXTS}),
        ("always next x within 2", {tuple(text[:end]) for text in TEXTS for end in (1, 2, 3)}),
    ],
)
def test_only_the_outputs_that_a_formula_needs_are_asked_for(twins, text, needed):
    *_, box, asked = twins
    goal, inputs = formula_of(text, box), box.alphabet.encode(TEXTS)
    runner = Runner(box, inputs)
    assert runner.score_error  # which is measured once, on every prefix of a few inputs
    for ask in (
        lambda: runner.exact_outputs([goal], inputs),
        lambda: Robustness(goal).distances(box, inputs),
    ):
        asked.clear()
        ask()
        assert {*asked} - {()} == needed


def test_a_counterexample_has_the_label_of_its_whole_input(twins):
    machine, _, box, _ = twins
    query = 'q: certain(eventually token("c") within 2) over "a b" any{3}'
    found = verify(box, TEXTS, query)["q"].counterexamples
    assert found
    assert [it.label for it in found] == [machine.run(it.input)[-1].top for it in found]


@pytest.mark.parametrize("room", [0, 200, 10**6])
def test_outputs_that_are_kept_of_the_sample_change_no_answer(twins, monkeypatch, room):
    machine, stepped, box, _ = twins
    monkeypatch.setattr(memory, "MOST_NUMBERS", room)
    rng, sample = random.Random(0), box.alphabet.encode(TEXTS)
    for runner in Runner(box, sample), Runner(stepped, sample, asks_steps=bool(room)):
        for _ in range(40):
            drawn, rows = oracles.random_formula(rng, LABELS, TOKENS), rng.sample(range(30), 5)
            texts = [TEXTS[row][: rng.randint(0, 12)] for row in rows]
            goal, batch = formula_of(oracles.formula_text(drawn), box), box.alphabet.encode(texts)
            outputs = runner.exact_outputs([goal], batch, rows=np.array(rows))
            expected = [oracles.holds(drawn, machine.run(text)) for text in texts]
            assert judge(goal, batch, *outputs).holds.tolist() == expected


def test_an_estimate_and_a_search_share_one_run_of_the_sample(twins):
    _, stepped, *_ = twins
    sample, claim = networks.texts(TOKENS, 1000), "c: certain(always x)"
    alone = verify(stepped, sample, claim).verification.calls
    both = verify(stepped, sample, f"p: probability(finally x)\nq: probability(next y)\n{claim}")
    assert both.verification.calls < alone + 500 < 2 * sum(map(len, sample))
