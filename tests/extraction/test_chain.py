"""`observed` against the network's own frequencies on the sample."""

import itertools

import numpy as np
import pytest

import wfa2formal as w2f
from wfa2formal.deadline import Deadline
from wfa2formal.extraction import chain, observing
from wfa2formal.sequences import Sequences

# Every input has six tokens, and half of them hold "a" an odd number of times.
SAMPLE = [list(word) for word in itertools.product("ab", repeat=6)] * 4
QUERIES = "soon: probability(eventually odd within 4)\nlength: expected_steps(false)"


@pytest.fixture(scope="module")
def parity():
    def answer(tokens):
        return np.eye(2)[tokens.count("a") % 2]

    return w2f.Network.from_function(answer, vocabulary=["a", "b"], labels=["even", "odd"])


def worst_gap(network, sample, automaton):
    """Over every label: eventually, eventually within some bounds, and finally."""
    sequences = network.alphabet.encode(sample)
    top = network.answers(sequences, every_prefix=True).top
    runs = [run[1:].tolist() for run in np.split(top, sequences.empty_prefixes[1:])]
    wanted = {}
    for number, label in enumerate(network.labels):
        wanted[f'finally label("{label}")'] = np.mean([run[-1:] == [number] for run in runs])
        for k in 2, 5, 10, None:
            formula = f'eventually label("{label}")' + (f" within {k}" if k else "")
            wanted[formula] = np.mean([number in run[:k] for run in runs])
    results = w2f.check(
        automaton, "\n".join(f"q{n}: probability({it})" for n, it in enumerate(wanted))
    )
    assert not any(result.doubts for result in results)
    return max(abs(it.value - share) for it, share in zip(results, wanted.values(), strict=True))


@pytest.mark.parametrize(
    "options",
    [{}, {"states": 1}, {"kind": "moore", "states": 5}, {"method": "paper"}, {"method": "corners"}],
    ids=str,
)
def test_every_method_and_kind_keeps_the_networks_frequencies(word_classifier, options):
    network, sample = word_classifier(6, 200)
    automaton = w2f.extract(network, [*sample, []], **{"states": 12} | options)
    assert worst_gap(network, [*sample, []], automaton) < 1e-6


def test_a_minimal_machine_keeps_the_lengths_and_its_two_states(parity):
    machine = w2f.extract(parity, SAMPLE, kind="moore")
    assert [result.value for result in w2f.check(machine, QUERIES)] == pytest.approx([15 / 16, 6])
    assert (machine.states, machine.visits.sum()) == (2, 7 * len(SAMPLE))
    table = w2f.reach_probabilities(machine, "odd", steps=7)
    assert table[:, machine.start] == pytest.approx(1 - 0.5 ** np.minimum(np.arange(8), 6))
    # Of the visits to the odd state, a sixth are at the end, and half of the rest stay odd.
    assert table[1, 1 - machine.start] == pytest.approx(5 / 12)


def test_the_clock_is_the_steps_that_are_counted_one_by_one(parity):
    machine = w2f.extract(parity, SAMPLE, kind="moore", clock=1)
    soon, length = (result.value for result in w2f.check(machine, QUERIES))
    assert (machine.provenance.settings["clock"], length) == (1, pytest.approx(6))
    assert 1e-3 < abs(soon - 15 / 16) < 0.1


def test_long_inputs_make_a_small_chain_of_about_their_length():
    sample = Sequences.from_matrix(np.zeros((30, 5000), int))
    path = np.random.default_rng(0).integers(20, size=sample.prefix_count) * (sample.depths > 0)
    observed, _ = chain.observed_chain(sample, path, path % 2, None, Deadline())
    assert len(observed.ends) < 1.1 * chain.LENGTH_NODES
    shape = (len(observed.ends),) * 2
    shares = observed.count / observed.visits[observed.source]
    onward = chain.pair_counts(observed.target, observed.source, shape, shares)
    weights, alive = np.eye(1, shape[0])[0], []
    for _ in range(5500):
        weights = onward @ weights
        weights[weights < 1e-30] = 0
        alive.append(weights.sum())
    assert alive[4500] > 0.98 > 0.02 > alive[-1]


def test_a_sample_in_parts_gives_the_same_chain(parity, monkeypatch):
    monkeypatch.setattr(chain, "SURVEYED_PREFIXES", 700)
    assert worst_gap(parity, SAMPLE, w2f.extract(parity, SAMPLE)) < 1e-6


def test_a_black_box_that_reads_part_of_the_sample_vouches_for_no_range(parity, monkeypatch):
    monkeypatch.setattr(observing, "CHEAP_TOKENS", 100)
    monkeypatch.setattr(observing, "AUDITED", 10)
    query = "r: certain(always (odd implies score(odd) > 0.5))"
    automaton = w2f.extract(parity, SAMPLE)
    assert automaton.observed.ends.sum() == len(SAMPLE)
    assert w2f.check(automaton, query)["r"].verdict == "unknown"
    assert w2f.check(w2f.extract(parity, SAMPLE, queries=query), query)["r"].verdict == "holds"


def test_a_black_box_that_skips_prefixes_still_labels_every_whole_input(
    word_classifier, monkeypatch
):
    monkeypatch.setattr(observing, "REREAD_TOKENS", 100)
    network, sample = word_classifier(300, 300, pooled=True)
    automaton = w2f.extract(network, sample, states=4)
    assert not automaton.ranges.known
    top = network.answers(network.alphabet.encode(sample), every_prefix=False).top
    assert w2f.check(automaton, "q: probability(finally c0)")["q"].value == pytest.approx(
        np.mean(top == 0)
    )


def test_the_chunker_gives_the_networks_own_frequencies(zoo):
    network = w2f.Network.from_card(zoo / "chunker/network.toml")
    sample = network.alphabet.encode(w2f.read_sequences(zoo / "chunker/train.txt"))
    assert worst_gap(network, sample, w2f.extract(network, sample, kind="moore", states=32)) < 0.02
