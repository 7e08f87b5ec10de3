"""Finding rare inputs, and what is said when there is none."""

from itertools import pairwise

import numpy as np
import pytest
import torch

from tests import oracles
from tests.verification import networks
from wfa2formal import Network, extract, verify
from wfa2formal.verification import session
from wfa2formal.verification.stages.deep import Evolution, NovelStates

LETTERS, LABELS = "abcdefgh", ("shut", "open")
WORDS = [f"w{number}" for number in range(4000)]
SMALL = {"calls": 5000, "samples": 500}


def blind(network):
    """An automaton of one state, which is no guide at all."""
    tokens = network.alphabet.tokens
    classes = np.zeros(len(tokens), int)
    return oracles.build_automaton([[0]], [0], tokens=tokens, labels=LABELS, token_class=classes)


@pytest.fixture(scope="module")
def lock():
    network = networks.lock([3, 1, 4, 0, 5, 2, 6], 8).network(LETTERS, LABELS)
    return network, networks.texts(LETTERS, 40) + [list("hdbeafcgh"), list("dbeafcg")] * 20


class Backdoor(torch.nn.Module):
    """One token sets a unit that stays set, and that only a later `w0` makes visible."""

    def __init__(self, trigger):
        super().__init__()
        torch.manual_seed(0)
        self.embedding = torch.nn.Embedding(len(WORDS), 8)
        self.rnn = torch.nn.RNN(8, 8, batch_first=True)
        self.head = torch.nn.Linear(8, 2)
        with torch.no_grad():
            self.embedding.weight[:, :2] = 0
            self.embedding.weight[trigger, 0] = self.embedding.weight[0, 1] = 1
            for weights in self.rnn.parameters():
                weights[:2] = 0
            self.rnn.weight_hh_l0[:, :2] = self.head.weight[:, :2] = 0
            self.rnn.weight_ih_l0[0, 0] = self.rnn.weight_hh_l0[0, 0] = 9
            self.rnn.weight_ih_l0[1, 1] = self.rnn.weight_hh_l0[1, 0] = 9
            self.rnn.bias_ih_l0[1] = -14
            self.head.weight[1, 1], self.head.bias[1] = 10, 4

    def forward(self, ids):
        return self.head(self.rnn(self.embedding(ids))[0][:, -1])


def test_a_trigger_that_the_sample_lacks_is_found_in_a_large_vocabulary():
    network = Network.from_module(Backdoor(3217), vocabulary=WORDS, labels=LABELS)
    queries = """
        anywhere: certain(always shut)
        framed: certain(finally shut) over "w5" any{3} "w7 w0"
    """
    results = verify(network, networks.texts(WORDS[:300], 200), queries, states=8, rounds=0)
    assert [(one.verdict, one.evidence) for one in results] == [("violated", "proved")] * 2
    assert results["anywhere"].witness == ["w3217", "w0"]
    assert "w3217" in results["framed"].witness and len(results["framed"].witness) == 6


def test_a_class_does_not_hide_the_one_token_that_works_in_a_black_box():
    network = Network.from_function(
        lambda text: [float("w2900" in text)], vocabulary=WORDS, labels=LABELS
    )
    query = 'q: possible(finally open) over "w1" any{4} "w2"'
    [result] = verify(network, [["w1", "w2"]], query, automaton=blind(network), calls=50_000)
    assert (result.verdict, result.evidence) == ("holds", "proved")
    assert "w2900" in result.witness


def test_scores_lead_to_an_extreme_that_random_inputs_miss():
    values = np.random.default_rng(0).normal(size=50)
    goal = 11.5 * values.max()
    machine = networks.Machine([0], lambda s, x: s + values[x, None], lambda s: (s - goal) * [0, 1])
    network = machine.network(WORDS[:50], LABELS)
    query = "q: possible(finally open) over any{12}"
    [result] = verify(network, [["w1"]], query, automaton=blind(network), rounds=0, **SMALL)
    assert machine.run(result.witness)[-1].top == "open"


def test_a_long_witness_is_found_and_shrunk():
    machine = networks.Machine([0], lambda s, x: s + (x == 0)[:, None], lambda s: (s > 69) * [0, 1])
    network = machine.network("ab", LABELS)
    query = 'q: certain(always shut) over "b" any* "b"'
    [result] = verify(network, [["a", "b"]], query, automaton=blind(network), calls=50_000)
    assert result.witness == ["b", *"a" * 70, "b"]
    assert (result.replay.holds, result.replay.step) == (False, 71)


def test_a_spurious_path_is_refined_away(lock):
    wrong = oracles.build_automaton([[1] * 8, [0] * 8], [0, 1], tokens=LETTERS, labels=LABELS)
    arguments = *lock, 'q: possible(finally open) over "a" any{9} "a"'
    budgets = {"automaton": wrong, "kind": "moore", "calls": 100, "samples": 10, "exhaustive": 0}
    assert verify(*arguments, rounds=0, **budgets)[0].evidence == "searched"

    [result] = results = verify(*arguments, **budgets)
    assert (result.verdict, results.automaton.states) == ("holds", 8)
    assert "dbeafcg" in "".join(result.witness)
    assert [(one.queries, one.kept) for one in results.verification.refinements] == [(("q",), True)]


def test_finding_nothing_is_no_verdict_even_with_an_exact_automaton(lock):
    certain = "c: certain(always (open implies always open))"
    possible = "p: possible(eventually (open and next shut))"
    options = {"automaton": extract(*lock, kind="moore"), "exhaustive": 0, **SMALL}
    for query, accepted in (certain, 0), (possible, 3):
        [result] = results = verify(*lock, query, **options)
        assert (result.verdict, result.evidence, results.status) == ("unknown", "searched", 3)
        assert verify(*lock, query, accept=["searched"], **options).status == accepted
        assert verify(*lock, query, accept=["estimated"], **options).status == 3
    assert (1 - result.network.high) ** result.network.samples == pytest.approx(0.01)


@pytest.mark.parametrize("stepped", [True, False])
@pytest.mark.parametrize("formula", ["always shut", "finally shut"])
def test_every_sequence_of_the_sample_is_tried(stepped, formula):
    code = list(np.random.default_rng(0).permutation(20))
    machine, letters = networks.lock(code, 20), [f"t{number}" for number in range(20)]
    network = machine.network(letters, LABELS)
    if not stepped:
        needle = " ".join(letters[number] for number in code)
        network = Network.from_function(
            lambda text: [float(needle in " ".join(text))], vocabulary=letters, labels=LABELS
        )
    sample = networks.texts(letters, 3000)
    sample.insert(2718, ["t3", *(letters[number] for number in code), "t4"])
    [result] = results = verify(network, sample, f"q: certain({formula})", calls=1000)
    assert (result.verdict, result.witness) == ("violated", sample[2718][1:-1])
    assert results.surrogate is None


def test_extreme_probabilities_stay_the_automatons(lock):
    queries = """
        most: max_probability(finally open) over any{7}
        least: min_probability(finally shut) over any{7} >= 0.5
        none: max_probability(finally open) over any{2}
    """
    most, least, none = results = verify(*lock, queries, **SMALL)
    assert [one.evidence for one in results] == ["automaton"] * 3
    assert [one.verdict for one in results] == [None, "unknown", None]
    assert most.witness == least.witness == list("dbeafcg") and len(none.witness) == 2
    assert [one.replay.holds for one in results] == [True, False, False]
    assert "`certain`" in least.notes[1]
    assert len(most.witness_path) == 8 and most.witness_probability == 1


def test_empty_sets_and_the_empty_input(lock):
    queries = """
        tokens none = any - any
        a: certain(false) over none
        b: possible(true) over none
        c: probability(open) over none <= 0.5
        d: possible(always open) over any*
        e: max_probability(open) over none
    """
    for exhaustive in 0, 100:
        results = verify(*lock, queries, exhaustive=exhaustive, **SMALL)
        assert [one.verdict for one in results] == ["holds", "violated", "unknown", "holds", None]
        assert results["d"].witness == []


@pytest.mark.parametrize("exhaustive", [0, 1000])
def test_rounding_in_a_batch_never_decides(exhaustive):
    """After `b` the labels tie, except in batches, where the second is a hair ahead."""

    def output(states):
        return np.where(states == 1, [0, 1e-7 * (len(states) > 1)], [3, 0])

    network = networks.Machine([0], lambda s, x: x[:, None] * 1.0, output).network("ab", LABELS)
    queries = "c: certain(always shut) over any{4}\np: probability(finally open) over any{4}"
    options = {"exhaustive": exhaustive, "calls": 300, "samples": 20}
    certain, share = verify(network, [["a"]], queries, automaton=blind(network), **options)
    assert certain.witness is None and share.network.estimate == 0
    assert (certain.evidence == "proved") == bool(exhaustive)


def test_a_million_inputs_are_run_with_shared_prefixes():
    network = networks.lock([0, 1, 2, 3, 4, 5], 10).network("0123456789", LABELS)
    query = "q: probability(eventually open) over any{6} > 1e-6"
    [result] = verify(network, [["0"]], query, automaton=blind(network))
    assert (result.verdict, result.evidence) == ("violated", "proved")
    assert (result.network.estimate, result.network.samples) == (1e-6, 10**6)
    assert 1_111_111 <= result.attempts[0].calls < 1_111_200


def test_out_of_time_nothing_is_claimed(lock):
    queries = "all: certain(always shut) over any{6}\nsome: certain(open implies always open)"
    results = verify(*lock, queries, automaton=extract(*lock), time_budget=1e-9)
    assert [one.verdict for one in results] == ["unknown", "unknown"]
    assert [one.evidence for one in results] == ["inconclusive"] * 2
    assert all("time budget" in " ".join(one.notes) for one in results)


def only(monkeypatch, *stages):
    monkeypatch.setattr(session, "STAGES", stages)


def test_new_states_lead_to_a_deep_witness_that_no_score_hints_at(monkeypatch):
    """It opens at one far corner of a field, where `a` and `b` each walk along a side."""
    only(monkeypatch, NovelStates())
    machine = networks.Machine(
        [0, 0],
        lambda s, x: s + np.eye(2)[x] + 1e-6 * np.sin(1e3 * s[:, ::-1]),
        lambda s: (np.abs(s - [37, 5]) < 0.5).all(axis=1)[:, None] * [0, 2] + [1, 0],
    )
    network = machine.network("ab", LABELS)
    [result] = verify(network, ["a b"], "q: certain(always shut)", calls=200_000)
    assert sorted(result.witness) == [*"a" * 37, *"b" * 5]


def test_breeding_climbs_the_margin_of_a_black_box_and_then_shortens_the_witness(monkeypatch):
    only(monkeypatch, Evolution())

    def function(text):
        pairs = sum(pair == ("c", "f") for pair in pairwise(text))
        return [min(pairs / 15, 1)]

    network = Network.from_function(function, vocabulary=list(LETTERS), labels=LABELS)
    [result] = verify(network, ["a b"], "q: certain(finally shut)")
    assert function(result.witness)[0] > 0.5 and len(result.witness) <= 18
