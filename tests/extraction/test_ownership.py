import itertools
from dataclasses import replace

import numpy as np
import pytest

import wfa2formal as w2f
from wfa2formal.errors import AutomatonError
from wfa2formal.extraction import require_own

SAMPLE = [list(word) for n in range(1, 7) for word in itertools.product("ab", repeat=n)]


def counter(modulus=3, high=0.9, calls=None, **keys):
    """All of these have one digest, as code with the same weights has."""

    def answer(tokens):
        if calls is not None:
            calls.append(tokens)
        return [high, 1 - high] if tokens.count("a") % modulus else [1 - high, high]

    keys = {"vocabulary": ["a", "b"], "labels": ["no", "yes"]} | keys
    network = w2f.Network.from_function(answer, **keys)
    network.digest = "1" * 64
    return network


@pytest.fixture(scope="module")
def automaton():
    return w2f.extract(counter(), SAMPLE)


@pytest.mark.parametrize("old", [False, True])
def test_its_own_network_is_accepted_despite_rounding_and_in_few_calls(automaton, old):
    network = counter(high=0.90001, calls=(calls := []))
    calls.clear()
    require_own(replace(automaton, fingerprint=None) if old else automaton, network)
    assert 0 < len(calls) <= 30


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (counter(modulus=4), "code or its card has changed"),
        (counter(high=0.88), "scored 0.9 and now scores 0.88|scored 0.1 and now scores 0.12"),
        (counter(labels=["yes", "no"]), "labels"),
        (counter(task="tagger"), "task"),
        (counter(vocabulary=["b", "a"]), "different inputs"),
    ],
)
def test_another_network_is_refused(automaton, network, cause):
    with pytest.raises(AutomatonError, match=cause):
        require_own(automaton, network)


def test_other_weights_are_refused(automaton):
    other = replace(automaton, provenance=replace(automaton.provenance, network_digest="0" * 64))
    with pytest.raises(AutomatonError, match="other weights"):
        require_own(other, counter())


@pytest.mark.parametrize("options", [{}, {"kind": "moore"}, {"method": "paper"}], ids=str)
def test_an_old_file_is_judged_by_its_examples_or_its_fidelity(word_classifier, options):
    network, sample = word_classifier(30, 200)
    old = replace(w2f.extract(network, sample, states=12, **options), fingerprint=None)
    require_own(old, network)
    with pytest.raises(AutomatonError, match="behaves differently"):
        require_own(replace(old, top=(old.top + 1) % 3, final=np.roll(old.final, 1, 1)), network)


def test_a_hand_made_automaton_needs_only_to_fit():
    require_own(w2f.from_arrays([[0, 0]], [0], tokens="ab", labels=["no", "yes"]), counter())
    with pytest.raises(AutomatonError, match="labels"):
        require_own(w2f.from_arrays([[0, 0]], [0], tokens="ab", labels="xy"), counter())
