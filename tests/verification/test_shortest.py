"""Proofs up to a length, and for every length where the states close."""

import random

import numpy as np
import pytest
import torch

from tests import oracles
from tests.verification import networks
from tests.verification.random_claims import answered
from tests.verification.test_against_brute_force import check_witness
from wfa2formal import Network, verify
from wfa2formal.verification import session
from wfa2formal.verification.stages.shortest import TESTED_LENGTH, ShortestFirst

LABELS = ("shut", "open")
NEVER = "q: certain(always shut)"


@pytest.fixture(autouse=True)
def only_this_stage(monkeypatch):
    monkeypatch.setattr(session, "STAGES", [ShortestFirst()])


def ask(network, query=NEVER, **options):
    blind = oracles.build_automaton([[0, 0]], [0], labels=LABELS)
    return verify(network, [["a", "b"]], query, automaton=blind, **options)


def numerals(opens):
    """The state is the input as a numeral, so that no two prefixes share one."""
    machine = networks.Machine(
        [1], lambda s, x: 2 * s + x[:, None], lambda s: (s == opens) * [0, 2] + [1, 0]
    )
    return machine.network("ab", LABELS)


def test_a_proof_reaches_as_far_as_the_calls_allow():
    [result] = results = ask(numerals(opens=2**11), exhaustive=2**11 - 2)
    assert (result.verdict, result.evidence, result.proved_to_length) == ("unknown", "searched", 10)
    assert "no counterexample of up to 10 tokens" in str(results)


@pytest.mark.parametrize("stepped", [True, False])
def test_the_witness_is_a_shortest_one(stepped):
    def function(text):
        return [float("".join(text) == "abbab")]

    black_box = Network.from_function(function, vocabulary=["a", "b"], labels=LABELS)
    [result] = ask(numerals(0b101101) if stepped else black_box, "q: certain(finally shut)")
    assert (result.witness, result.shortest, result.proved_to_length) == (list("abbab"), True, 4)


@pytest.mark.parametrize("inputs", ["any*", "any{300}"])
@pytest.mark.parametrize("shut", [[4, 0], [0, 0]], ids=["clear", "tied"])
def test_a_stepper_with_finitely_many_states_is_proved_for_every_length(inputs, shut):
    network = networks.table([[1, 0], [2, 0], [2, 2]], [shut, shut, [0, 4]]).network("ab", LABELS)
    query = f"q: certain(always (open implies always open)) over {inputs}"
    [result] = results = ask(network, query)
    assert (result.verdict, result.evidence) == ("holds", "proved")
    assert " tried fail" in str(results)


def test_prefixes_that_a_formula_rules_out_are_not_run():
    [result] = ask(numerals(opens=2), "q: possible(always open) over any{60}")
    assert (result.verdict, result.evidence) == ("violated", "proved")
    assert result.attempts[0].calls < 50


def test_states_that_coincide_only_in_a_batch_prove_nothing_of_long_inputs():
    """A plain call drifts by a hair at each step, and opens after a thousand."""
    machine = networks.Machine(
        [0], lambda s, x: s + 1e-9 * (len(s) == 1), lambda s: (s > 1e-6) * [0, 2] + [1, 0]
    )
    [result] = ask(machine.network("ab", LABELS))
    assert machine.run("a" * 1100)[-1].top == "open"
    assert (result.evidence, result.proved_to_length) == ("searched", TESTED_LENGTH)


def test_a_near_tie_is_not_settled_for_a_prefix_that_was_merged_away():
    """In a batch the labels tie and all states coincide. A plain call opens on `b a a` alone."""

    def step(states, tokens):
        alone = len(states) == 1
        return np.column_stack([states[:, 0] + 1, (2 * states[:, 1] + tokens) * alone])

    def output(states):
        return np.where(states[:, :1] == 3, (states[:, 1:] == 4) * [0, 1e-7], [3, 0])

    network = networks.Machine([0, 0], step, output).network("ab", LABELS)
    for query in "any{3}", '("b" "a" | "b" "b") "a"':
        assert ask(network, f"{NEVER} over {query}")[0].witness == list("baa")


class Latecomer(torch.nn.Module):
    """Its state never changes, and it opens on inputs longer than stepping is tested on."""

    def __init__(self):
        super().__init__()
        self.embedding, self.rnn = torch.nn.Embedding(2, 2), torch.nn.RNN(2, 2, batch_first=True)
        for weights in self.rnn.parameters():
            torch.nn.init.zeros_(weights)

    def forward(self, ids):
        last = self.rnn(self.embedding(ids))[0][:, -1]
        return last + torch.tensor([2.0, 4.0 * (ids.shape[1] > 5000)])


def test_a_module_whose_states_close_is_proved_only_as_far_as_stepping_was_tested():
    network = Network.from_module(
        Latecomer(), vocabulary=["a", "b"], labels=LABELS, outputs="logits"
    )
    [result] = ask(network)
    assert (result.evidence, result.proved_to_length) == ("searched", TESTED_LENGTH)


@pytest.mark.parametrize("seed", range(4))
def test_random_claims_on_finite_sets(seed):
    """The small limit stops most of these runs part of the way."""
    proofs = 0
    for case, result in answered(seed, 48, poor=True, exhaustive=(12, 500)[seed // 2]):
        check_witness(case, result)
        assert result.verdict in ("unknown", case.verdict), case.text
        proofs += result.proved_to_length is not None
    assert proofs >= 4


@pytest.mark.parametrize("seed", range(2))
def test_random_claims_on_all_inputs(seed):
    rng, draws = random.Random(seed), np.random.default_rng(seed)
    machine = networks.table(draws.integers(5, size=(5, 2)), draws.normal(size=(5, 2)))
    network = machine.network("ab", LABELS)
    texts = sorted(oracles.language(("repeat", ("set", ["a", "b"]), 1, 7)), key=len)
    runs = [machine.run(text) for text in texts]
    formulas = [oracles.random_formula(rng, LABELS, "ab") for _ in range(30)]
    queries = (f"q{at}: possible({oracles.formula_text(it)})" for at, it in enumerate(formulas))
    results = ask(network, "\n".join(queries))
    for formula, result in zip(formulas, results, strict=True):
        shortest = next((len(run) for run in runs if oracles.holds(formula, run)), None)
        assert result.evidence == "proved"
        assert (result.witness and len(result.witness)) == shortest
    assert {result.verdict for result in results} == {"holds", "violated"}
