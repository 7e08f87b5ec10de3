"""Probabilities and means, estimated on the network."""

import math

import numpy as np
import pytest

from tests import oracles
from tests.verification import networks
from wfa2formal import extract, verify
from wfa2formal.errors import QueryError
from wfa2formal.verification.statistics.chances import TextChances

LABELS = ("even", "odd")


@pytest.fixture(scope="module")
def parity():
    return networks.table([[1, 0], [0, 1]], [[2, 0], [0, 2]]).network("ab", LABELS)


def test_the_interval_comes_from_the_whole_sample(parity):
    sample = [list(f"{n:b}".translate({48: "a", 49: "b"})) for n in range(1, 601)]
    [result] = verify(parity, sample, "q: probability(finally odd) >= 0.2")
    share = np.mean([text.count("a") % 2 for text in sample])
    assert (result.network.samples, result.network.estimate) == (600, share)
    assert (result.verdict, result.evidence) == ("holds", "tested")


def test_a_large_sample_is_read_in_part(parity):
    sample = networks.texts("ab", 1000)
    far, close = verify(
        parity, sample, "a: probability(odd) <= 0.95\nb: probability(odd) >= 0.5", samples=40
    )
    assert (far.network.samples, close.network.samples) in ((40, 400), (400, 400))


def test_a_bound_inside_the_interval_is_unknown(parity):
    [result] = verify(parity, networks.texts("ab", 20), "q: probability(finally odd) >= 0.5")
    assert (result.verdict, result.evidence) == ("unknown", "inconclusive")
    assert "20 inputs are too few" in result.notes[0]


def test_no_estimate_without_an_input_that_counts(parity):
    [never] = verify(parity, networks.texts("ab", 20), "q: probability(odd given odd and even)")
    assert (never.verdict, never.evidence, never.network) == (None, "inconclusive", None)
    assert "probability 0" in never.notes[0]


def test_an_estimate_has_an_automaton_only_if_an_option_asks_for_one(parity):
    sample, query = networks.texts("ab", 200), "q: probability(finally odd) >= 0.1"
    [alone] = results = verify(parity, sample, query)
    [beside] = verify(parity, sample, query, states=4)
    assert (alone.value, results.surrogate) == (None, None) and "automaton" not in str(results)
    assert alone.network == beside.network and beside.value == pytest.approx(0.5, abs=0.1)


def test_a_poor_automaton_has_no_veto(parity):
    sample, query = networks.texts("ab", 600), "q: probability(finally odd) over any{30} >= 0.1"
    constant = extract(parity, sample, states=1)
    [result] = results = verify(parity, sample, query, automaton=constant)
    assert (result.verdict, result.evidence, results.status) == ("holds", "tested", 0)
    assert result.value in (0, 1) and "Go by the network's number" in result.notes[0]


def test_a_given_automaton_without_a_sample_only_lacks_its_number(parity):
    constant = oracles.build_automaton([[0, 0]], [0], labels=LABELS)
    query = "q: probability(finally odd) >= 0.1"
    [result] = verify(parity, networks.texts("ab", 200), query, automaton=constant)
    assert (result.verdict, result.value) == ("holds", None)


def test_an_exact_number_overrules_the_automaton(parity):
    constant = oracles.build_automaton([[0, 0]], [0], labels=LABELS)
    query = "q: probability(finally odd) over any{3} >= 1/2"
    [result] = verify(parity, [["a"]], query, automaton=constant)
    assert (result.verdict, result.evidence, result.value) == ("holds", "proved", 0)


def test_a_model_too_large_for_storm_still_gets_the_networks_answer(parity, monkeypatch):
    monkeypatch.setattr("wfa2formal.markov.product.MAX_TRANSITIONS", 20)
    queries = """
        big: probability(finally odd) over any{12} >= 0.5
        small: probability(odd) over any
        found: possible(finally odd) over any{40}
        tested: probability(finally odd) over any{40} >= 0.5
    """
    results = verify(parity, networks.texts("ab", 20), queries, calls=2000, states=64)
    assert [one.value for one in results] == [None, 0.5, None, None]
    assert [one.verdict for one in results] == ["holds", None, "holds", "unknown"]


def language_model(weights, labels, **options):
    """Its next token does not depend on the text so far."""
    machine = networks.table([[0] * len(labels)], [np.log(weights)])
    return machine.network(labels, labels, task="language-model", **options)


def test_generated_texts_come_from_the_network():
    markers = {"end": "</s>", "padding": "<pad>"}
    network = language_model([1, 2, 1, 4], ["a", "b", "</s>", "<pad>"], **markers)
    queries = """
        some: probability(eventually token("a")) over generated
        wait: expected_steps(token("a")) over generated
    """
    some, wait = verify(network, [["a"] * 5], queries, samples=4000)
    assert some.network.low < 0.5 < some.network.high < some.network.low + 0.05
    assert wait.network.low < 1.5 < wait.network.high < wait.network.low + 0.3
    assert (some.evidence, wait.evidence) == ("tested", "estimated")


def test_a_rare_endless_text_is_not_ruled_out():
    """One text in a million never ends, so the mean length is infinite."""
    machine = networks.table([[0, 1, 0], [1, 1, 1]], [[0, np.log(1e-6), 0], [0, 0, -1e9]])
    network = machine.network("abz", "abz", task="language-model", end="z")
    query = "q: expected_steps(false) over generated {}"
    short, long = (verify(network, ["a"], query.format(it)) for it in ("<= 10", ">= 0.5"))
    assert (short[0].verdict, short[0].evidence, short.status) == ("unknown", "estimated", 3)
    assert (long[0].verdict, long[0].evidence) == ("holds", "tested")
    assert verify(network, ["a"], query.format("<= 10"), accept=["estimated"]).status == 0


def test_generated_needs_a_language_model(parity):
    with pytest.raises(QueryError, match=r"line 1, query 'q'.*needs a language model"):
        verify(parity, ["a"], "q: probability(odd) over generated")


def test_texts_that_are_cut_decide_nothing(monkeypatch):
    monkeypatch.setattr(TextChances, "longest", 20)
    queries = """
        some: probability(eventually token("a")) over generated <= 0.5
        wait: expected_steps(token("a")) over generated <= 100
    """
    some, wait = verify(language_model([1, 999], ["a", "b"]), [["b"]], queries, samples=200)
    assert some.verdict == wait.verdict == "unknown"
    assert (some.network.high, wait.network.high) == (1, math.inf)


@pytest.mark.parametrize(
    ("formula", "share", "read"),
    [
        ("finally odd", 1 / 2, 4),
        ("finally odd given not finally (even and token(['b']))", 1, 4),
        ("odd and finally odd", 1 / 4, 2 + 2 + 3 * 2),
        ("finally always odd", 1 / 2, 2 + 4 + 3 * 4),
    ],
)
def test_a_formula_about_the_last_step_reads_no_other_output(parity, formula, share, read):
    query = f"q: probability({formula}) over any{{2}} 'b b b'".replace("'", '"')
    [result] = verify(parity, networks.texts("ab", 20), query)
    assert (result.evidence, result.network.estimate) == ("proved", share)
    rounding = 2 * 4 * 9  # the four longest sequences, in a batch and by plain calls
    assert read < result.attempts[0].calls <= 1 + read + rounding
