"""`ends_with`, `rank`, score against score and `foreseen`, on automata and on networks."""

import random
from itertools import product

import numpy as np
import pytest
import stormpy

import wfa2formal as w2f
from tests import oracles
from tests.verification import networks
from wfa2formal.errors import QueryError

TOKENS = "abc"
INPUTS = [text for length in range(5) for text in product(TOKENS, repeat=length)]


def formulas(rng, first, count):
    """`first` is the output before any token."""

    def leaf(rng, labels, tokens):
        relation, (label, rival) = rng.choice(list(oracles.RELATIONS)), rng.choices(labels, k=2)
        return rng.choice(
            [
                ("ends_with", oracles.random_pattern(rng, tokens, 1, finite=False)),
                ("ends_with", ("text", rng.choices(tokens, k=2))),
                ("versus", label, relation, rival),
                ("rank", label, relation, rng.randint(1, 3)),
                ("foreseen", rng.randint(1, 2), first),
            ]
        )

    return [oracles.random_formula(rng, TOKENS, TOKENS, 2, leaf) for _ in range(count)]


def asked(question, found, tail=""):
    texts = map(oracles.formula_text, found)
    return "\n".join(f"q{n}: {question}({it}) over any{{0,4}}{tail}" for n, it in enumerate(texts))


def language_model(seed):
    machine = networks.elman(seed)
    machine.start += 0.3
    network = machine.network(TOKENS, TOKENS, task="language-model")
    logits = machine.output(machine.initial_state(1))[0]
    first = oracles.Step("", TOKENS[logits.argmax()], dict(zip(TOKENS, logits, strict=True)))
    return machine, network, first


@pytest.mark.parametrize("seed", range(3))
def test_check_agrees_with_brute_force(seed):
    rng, draws = random.Random(seed), np.random.default_rng(seed)
    table = [
        [{rng.randrange(2): 0.25, rng.randrange(2, 4): 0.75} for _ in TOKENS] for _ in range(4)
    ]
    scores = draws.integers(4, size=(4, 3)) / 8  # with ties
    automaton = oracles.build_automaton(
        table,
        scores.argmax(axis=1),
        tokens=TOKENS,
        labels=TOKENS,
        scores=scores,
        task="language-model",
    )
    found = formulas(rng, oracles.step_of(automaton, "", 0), 25)
    runs = list(oracles.uniform_runs(automaton, INPUTS))
    for formula, result in zip(
        found, w2f.check(automaton, asked("probability", found)), strict=True
    ):
        assert result.value == pytest.approx(oracles.probability(runs, formula), abs=1e-6), formula


@pytest.mark.parametrize("options", [{}, {"exhaustive": 0, "calls": 300, "samples": 200}])
def test_verify_agrees_with_brute_force(options):
    machine, network, first = language_model(1)
    found, runs = formulas(random.Random(7), first, 30), list(map(machine.run, INPUTS))
    sample = networks.texts(TOKENS, 30)
    claims = w2f.verify(network, sample, asked("certain", found), states=8, **options)
    numbers = w2f.verify(network, sample, asked("probability", found), states=8, **options)
    for formula, claim, number in zip(found, claims, numbers, strict=True):
        share = np.mean([oracles.holds(formula, run) for run in runs])
        assert number.network.low - 1e-9 <= share <= number.network.high + 1e-9, formula
        right = "violated" if share < 1 else "unknown" if options else "holds"
        assert claim.verdict == right, formula


def test_a_verdict_on_an_extracted_automaton_holds_for_the_sample():
    machine, network, first = language_model(2)
    sample, found = networks.texts(TOKENS, 200, longest=5), formulas(random.Random(3), first, 40)
    text = asked("probability", found, " >= 1").replace("over any{0,4}", "")
    results = w2f.check(w2f.extract(network, sample, states=6), text)
    for formula, result in zip(found, results, strict=True):
        if result.verdict == "holds":
            assert all(oracles.holds(formula, machine.run(row)) for row in sample), formula
    assert {result.verdict for result in results} == {"holds", "violated", "unknown"}


def test_an_export_has_the_same_value(tmp_path):
    keys = {"tokens": "ab", "labels": "ab", "task": "language-model"}
    echo = w2f.from_arrays([[0, 1], [0, 1]], [[0.75, 0.25], [0.25, 0.75]], **keys)
    query = 'q: probability(always foreseen(top=1) or eventually ends_with("b a")) over any{3}'
    w2f.export(echo, tmp_path, queries=query, format="prism")
    program = stormpy.parse_prism_program(str(tmp_path / "q.prism"))
    [asked] = stormpy.parse_properties((tmp_path / "q.props").read_text(), program)
    model = stormpy.build_model(program, [asked])
    # aaa; and aba, baa, bab, bba
    assert stormpy.model_checking(model, asked).get_value(model.initial_states[0]) == pytest.approx(
        5 / 8
    )


def test_steps_until_an_ending():
    flat = w2f.from_arrays([[0, 0]], [0], tokens="ab", labels=["x"])
    [result] = w2f.check(flat, 'q: expected_steps(ends_with("a a")) over any{3}')
    assert result.value == pytest.approx(2 * 1 / 4 + 3 * 3 / 4)


def test_a_model_without_a_first_prediction_does_not_foresee_the_first_token():
    keys = {"tokens": "ab", "labels": "ab", "task": "language-model", "answers_empty": False}
    constant = oracles.build_automaton([[0, 0]], [0], **keys)
    results = w2f.check(
        constant,
        'p: certain(foreseen(top=2)) over "a a" q: certain(next foreseen(top=1)) over "a a"',
    )
    assert [result.verdict for result in results] == ["violated", "holds"]


def test_labels_and_sets_win_over_the_new_words():
    labels = ["agree", "unchanged", "rank", "other"]
    automaton = w2f.from_arrays([[1], [2], [3], [0]], [3, 0, 1, 2], tokens="a", labels=labels)
    text = """tokens row = any  tokens swaps = any
        q: certain(agree and next (unchanged and next (rank and next other)))
        over row swaps (any any)"""
    assert w2f.check(automaton, text)["q"].verdict == "holds"


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("certain(always foreseen(top=1))", "needs a language model"),
        ("certain(always agree)", "--against"),
        ("certain(always other(x))", "--against"),
        ("certain(finally unchanged)", "for row in sample"),
        ("certain(finally x) over row any", "for row in sample"),
        ("certain(finally x) over row for row in sample", "Ask it with `verify`"),
        ("certain(always rank(x) <= 0)", "at least 1"),
        ("probability(finally x) over row for row in sample", "goes with `certain`"),
    ],
)
def test_a_word_out_of_place_is_refused_with_the_remedy(query, cause):
    with pytest.raises(QueryError, match=cause):
        w2f.check(w2f.from_arrays([[0]], [0], tokens="a", labels=["x"]), f"q: {query}")
