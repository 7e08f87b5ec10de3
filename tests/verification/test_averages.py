"""Probabilities and means, estimated on the network."""

import math

import numpy as np
import pytest
import torch

from tests import oracles
from tests.verification import networks
from wfa2formal import Network, extract, verify
from wfa2formal.verification import generating, refining

LABELS = ("even", "odd")


@pytest.fixture(scope="module")
def parity():
    return networks.table([[1, 0], [0, 1]], [[2, 0], [0, 2]]).network("ab", LABELS)


def test_the_interval_comes_from_sequences_that_built_nothing(parity, monkeypatch):
    sample, built = [list(f"{n:b}".translate({48: "a", 49: "b"})) for n in range(1, 601)], []

    def spy(network, sequences, **options):
        built.extend(map(network.alphabet.decode, sequences))
        return extract(network, sequences, **options)

    monkeypatch.setattr(refining, "extract", spy)
    [result] = verify(parity, sample, "q: probability(finally odd) >= 0.2")
    unseen = [text.count("a") % 2 for text in sample if text not in built]
    assert (result.network.samples, result.network.estimate) == (300, np.mean(unseen))
    assert (result.verdict, result.evidence) == ("holds", "tested")


def test_a_bound_inside_the_interval_is_unknown(parity):
    [result] = verify(parity, networks.texts("ab", 20), "q: probability(finally odd) >= 0.5")
    assert (result.verdict, result.evidence) == ("unknown", "inconclusive")
    assert "10 inputs are too few" in result.notes[0]


def test_no_estimate_without_an_input_that_counts(parity):
    [lone] = verify(parity, [["a", "b"]], "q: probability(finally odd) >= 0.5")
    [never] = verify(parity, networks.texts("ab", 20), "q: probability(odd given odd and even)")
    assert (lone.verdict, lone.evidence, lone.network) == ("unknown", "inconclusive", None)
    assert (never.verdict, never.evidence, never.network) == (None, "inconclusive", None)


def test_a_wrong_number_is_refined_or_else_disputed(parity):
    sample, query = networks.texts("ab", 600), "q: probability(finally odd) >= 0.1"
    constant = extract(parity, sample, states=1)
    kept = verify(parity, sample, query, automaton=constant, states=1)
    assert (kept[0].verdict, kept[0].evidence, kept.status) == ("unknown", "disputed", 3)
    assert kept.automaton is constant and "given automaton saw" in kept.notes[1]

    refined = verify(parity, sample, query, automaton=constant)
    assert (refined[0].verdict, refined[0].evidence) == ("holds", "tested")
    assert refined[0].value == pytest.approx(0.5, abs=0.05) and len(refined.notes) == 1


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
        unfound: certain(always (odd or even)) over any{40}
    """
    results = verify(parity, networks.texts("ab", 20), queries, calls=2000)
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
    assert some.evidence == wait.evidence == "tested"


def test_texts_that_are_cut_decide_nothing(monkeypatch):
    monkeypatch.setattr(generating, "LONGEST_TEXT", 20)
    queries = """
        some: probability(eventually token("a")) over generated <= 0.5
        wait: expected_steps(token("a")) over generated <= 100
    """
    some, wait = verify(language_model([1, 999], ["a", "b"]), [["b"]], queries, samples=200)
    assert some.verdict == wait.verdict == "unknown"
    assert (some.network.high, wait.network.high) == (1, math.inf)


class Signal(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.rnn = torch.nn.RNN(2, 2, batch_first=True, bias=False)

    def forward(self, vectors):
        return self.rnn(vectors)[0][:, -1] * 4


def test_a_network_of_vectors_ranges_over_its_codebook():
    module, sample = Signal(), np.random.default_rng(0).normal(size=(200, 4, 2)).astype("float32")
    network = Network.from_module(module, features=2, codebook=6, labels=LABELS)
    queries = "seen: probability(finally odd)\nsome: possible(finally odd) over any{3}"
    seen, some = results = verify(network, sample, queries, states=8, rounds=0)
    alphabet = results.automaton.alphabet
    vectors = alphabet.codebook[[alphabet.ids[token] for token in some.witness]]
    assert module(torch.tensor(vectors[None], dtype=torch.float32)).argmax() == 1
    share = module(torch.tensor(sample)).argmax(1).float().mean()
    assert seen.network.low < share < seen.network.high and results.calls > 0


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
    assert result.attempts[0].calls == 1 + read
