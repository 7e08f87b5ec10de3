import json
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import wfa2formal as w2f
from tests.oracles import build_automaton
from wfa2formal.alphabet import Alphabet
from wfa2formal.checking import reach_probabilities
from wfa2formal.errors import QueryError, UsageError
from wfa2formal.markov import layout
from wfa2formal.storm import solver

# `yes` while the last token was b or c, which share a class. No state says `never`.
LAST = build_automaton(
    [[0, 1], [0, 1]],
    [0, 1],
    tokens="abc",
    labels=("no", "yes", "never"),
    token_class=np.array([0, 1, 1]),
    sample=[[(1, 1)], [(2, 1)], [(2, 1), (0, 0)], [(0, 0)], []],
)


def slow(rare):
    """Loops between two states, and leaves for `yes` or for a sink, each with the chance `rare`."""
    return build_automaton(
        [[{1: 1 - 2 * rare, 2: rare, 3: rare}], [0], [2], [3]], [0, 0, 1, 0], tokens="a"
    )


def writer(scores):
    """A language model whose state is its last token, a or b. It starts as after a."""
    return build_automaton(
        [[0, 1], [0, 1]],
        [0, 1],
        labels=("a", "b", "<s>", "</s>"),
        scores=scores,
        task="language-model",
        alphabet=Alphabet(("a", "b"), markers=("<s>", "</s>")),
        stop_label="</s>",
    )


def one(ask, automaton, query, **options):
    return ask(automaton, f"q: {query}", **options)["q"]


def test_a_named_token_keeps_its_counts_and_identity(ask):
    assert one(ask, LAST, 'probability(token("b"))').value == pytest.approx(1 / 7)
    assert one(ask, LAST, 'probability(token("c"))').value == pytest.approx(2 / 7)
    assert one(ask, LAST, "possible(yes)").witness == ["c"]
    assert one(ask, LAST, 'possible(yes and not token("c"))').witness == ["b"]


def test_a_chain_with_cycles_against_linear_algebra(ask):
    # From state 0: stay 1/7, go 3/7, end 3/7. From state 1: go back 1/3, end 2/3.
    moves, ends = np.array([[1 / 7, 3 / 7], [1 / 3, 0]]), np.array([3 / 7, 2 / 3])
    visits = np.linalg.inv(np.eye(2) - moves)[0]
    assert one(ask, LAST, "probability(finally yes)").value == pytest.approx(visits[1] * ends[1])
    assert one(ask, LAST, "expected_steps(false)").value == pytest.approx(visits.sum() - 1)
    assert one(ask, LAST, "probability(eventually yes) >= 1/2").verdict == "holds"
    assert one(ask, LAST, "probability(eventually yes) > 1/2").verdict == "violated"


def test_only_inputs_that_end_count(ask):
    assert one(ask, LAST, "min_probability(finally (yes or no))").value == 1
    assert one(ask, LAST, "max_probability(always next true)").value == 0
    empty = one(ask, LAST, "certain(finally (yes or no)) over any*")
    assert (empty.verdict, empty.value, empty.witness) == ("violated", 0, [])


def test_no_probability_is_too_small_to_count(ask):
    assert one(ask, LAST, "probability(always no) over any{1000} > 0").verdict == "holds"
    assert one(ask, LAST, "probability(eventually yes) over any{1000} < 1").verdict == "holds"
    almost = "probability(eventually yes given true) over any{100} < 1"
    assert one(ask, LAST, almost).verdict == "holds"
    rare = one(ask, slow(1e-30), "certain(always no) over any{1,3}")
    assert (rare.verdict, rare.witness_probability) == (
        "violated",
        pytest.approx(1e-30, rel=1e-9, abs=0),
    )


def test_a_rare_condition(ask):
    query = "probability(finally yes given always no within 40) over any{41}"
    assert one(ask, LAST, query).value == pytest.approx(2 / 3)


def test_a_threshold_inside_the_bounds_is_unknown_without_fractions(ask, monkeypatch):
    monkeypatch.setattr(layout, "MAX_EXACT_BRANCHES", 0)
    results = ask(LAST, "q: probability(eventually yes) <= 0.5")
    assert (results["q"].verdict, results.status) == ("unknown", 3)
    assert "between Storm's bounds" in results["q"].notes[0]


def test_slow_loops_are_solved_in_fractions(ask, monkeypatch):
    monkeypatch.setattr(solver, "SLOW_SECONDS", 0.2)
    sticky = build_automaton([[{0: 1, 1: 1e-20, 2: 3e-20}], [1], [2]], [0, 1, 0], tokens="a")
    assert one(ask, slow(1e-14), "max_probability(eventually yes)").value == pytest.approx(0.5)
    assert one(ask, sticky, "max_probability(eventually yes)").value == pytest.approx(0.25)


def test_a_timeout_gives_no_number(ask):
    text = "n: max_probability(eventually yes)  p: possible(eventually yes)"
    number, possible = results = ask(slow(1e-14), text, timeout=0.05)
    assert (number.verdict, number.value, results.status) == ("unknown", None, 3)
    assert (possible.verdict, possible.value, possible.witness) == ("holds", None, ["a"])
    with pytest.raises(UsageError, match="timeout"):
        ask(LAST, text, timeout=0)


def test_a_search_still_decides_when_the_model_is_too_large(ask, monkeypatch):
    monkeypatch.setattr(layout, "MAX_TRANSITIONS", 3)
    result = one(ask, LAST, "certain(finally no) over any{3}")
    assert (result.verdict, result.value, len(result.witness)) == ("violated", None, 3)


@pytest.mark.parametrize(
    ("query", "verdict", "value", "note"),
    [
        ("probability(eventually never) <= 0.1", "holds", 0, '"never" is on top'),
        ("certain(always (never implies next yes))", "holds", 1, '"never" is on top'),
        ("possible(eventually (yes and no))", "violated", 0, "No state"),
        ("possible(token([]))", "violated", 0, "is empty"),
        ("certain(yes) over any []", "holds", 1, "no input"),
        ("possible(true) over []", "violated", 0, "no input"),
        ("probability(yes) over [] <= 0.5", "unknown", None, "no input"),
        ("expected_steps(yes) over []", None, None, "no input"),
        ('probability(no given yes) over "a" >= 0.5', "unknown", None, "probability 0"),
    ],
)
def test_empty_reasons_are_told(ask, query, verdict, value, note):
    result = one(ask, LAST, query)
    assert (result.verdict, result.value) == (verdict, value)
    assert note in " ".join(result.notes)


def test_generated_texts_leave_out_markers(ask):
    model = writer([[0.2, 0.2, 0.2, 0.4], [0.5, 0, 0, 0.5]])
    for query, value in [
        ('probability(token("b"))', 1 / 4),
        ("probability(eventually b)", 1 / 3),
        ("probability(not finally b)", 4 / 5),
        ('probability(next a given token("b"))', 1 / 2),
        ("expected_steps(false)", 1),
    ]:
        assert one(ask, model, f"{query} over generated").value == pytest.approx(value), query


def test_generated_texts_that_never_end(ask):
    model = writer([[0.5, 0.25, 0, 0.25], [0, 1, 0, 0]])  # half of them repeat b forever
    for query, value in [
        ("probability(finally true)", 1 / 4),
        ("probability(not finally a)", 3 / 4),
        ("probability(always b)", 1 / 2),
        ("probability(always (b implies next b))", 1),
        ("probability(eventually (b and next a))", 0),
        ("probability(a given always (a or b))", 1 / 2),
        ("expected_steps(b)", 3 / 2),
        ("expected_steps(false)", math.inf),
    ]:
        assert one(ask, model, f"{query} over generated").value == pytest.approx(value), query
    assert one(ask, model, "expected_steps(false) over generated <= 100").verdict == "violated"
    with pytest.raises(QueryError, match="never end"):
        one(ask, model, "probability(always eventually b) over generated")


def test_inputs_that_the_automaton_lacks(ask):
    with pytest.raises(QueryError, match="needs a language model"):
        one(ask, LAST, "probability(yes) over generated")
    with pytest.raises(QueryError, match="no `observed` inputs"):
        one(ask, replace(LAST, observed=None), "probability(yes)")


@pytest.mark.parametrize("condition", ["yes", 'token("a")'])
def test_curves_agree_with_storm(ask, condition):
    text = "".join(f"k{k}: probability(eventually {condition} within {k})\n" for k in (1, 2, 3))
    for start in (1, 0):
        results = ask(
            replace(LAST, start=start), f"{text} all: probability(eventually {condition})"
        )
        values = [result.value for result in results][:3]
        assert reach_probabilities(LAST, condition)[1:4, start] == pytest.approx(values)
        assert results["all"].curve[:3] == pytest.approx(values)
        assert results["k3"].curve[:3] == pytest.approx(values)


def test_results_by_name():
    results = w2f.check(LAST, "reach: probability(yes)")
    assert "reach" in results and results["reach"] is results[0]
    with pytest.raises(KeyError, match="Did you mean 'reach'"):
        results["raech"]


@pytest.mark.parametrize(
    ("text", "status", "shown"),
    [
        ("q: probability(yes) < 0.5", 0, "0.428571"),
        ("q: certain(no)\nr: probability(no given never) > 0", 1, "counterexample: c"),
        ("q: probability(no given never) > 0", 3, "probability 0"),
        ("q: probability(yess)", 2, "Did you mean 'yes'"),
    ],
)
def test_command(cli, tmp_path, text, status, shown):
    LAST.save(tmp_path / "a.wfa")
    (tmp_path / "q.wq").write_text(text)
    outcome = cli("check", tmp_path / "a.wfa", tmp_path / "q.wq")
    assert outcome.status == status
    assert shown in (outcome.err if status == 2 else outcome.out)


def test_json_from_an_unguarded_script_that_never_loads_torch(tmp_path):
    LAST.save(tmp_path / "a.wfa")
    (tmp_path / "q.wq").write_text("q: possible(finally yes)")
    (tmp_path / "script.py").write_text(
        "import sys, wfa2formal.cli\n"
        "sys.modules['torch'] = None\n"
        "wfa2formal.cli.main(['check', 'a.wfa', 'q.wq', '--json'])\n"
    )
    run = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, check=True
    )
    (record,) = json.loads(run.stdout)["results"]
    wanted = {
        "name": "q",
        "verdict": "holds",
        "value": 1,
        "evidence": "automaton",
        "witness": ["c"],
    }
    assert record | wanted | {"network": None} == record
