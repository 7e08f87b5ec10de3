"""The interface itself, on each kind of network."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.networks.styles import HIDDEN, LABELS, NAMES, VOCABULARY, Bidirectional, Plain
from wfa2formal.alphabet import Alphabet
from wfa2formal.errors import AutomatonError, NetworkError, SampleError
from wfa2formal.networks import Capability, Network, batching
from wfa2formal.sequences import Sequences

MOD = {"vocabulary": ["a", "b"], "labels": ["0", "1", "2"]}


def count_mod_3(tokens):
    return np.eye(3)[tokens.count("b") % 3]


class Counter:
    def initial_state(self, count):
        return np.zeros(count, int)

    def step(self, states, tokens):
        states += tokens  # in place, which must harm nobody
        return states % 3

    def output(self, states):
        return np.eye(3)[states]


BUILDERS = {
    "stepper": lambda: Network.from_stepper(Counter(), **MOD),
    "function": lambda: Network.from_function(count_mod_3, **MOD),
    "batched": lambda: Network.from_function(
        lambda rows: [*map(count_mod_3, rows)], batched=True, **MOD
    ),
}


@pytest.fixture(params=BUILDERS)
def counter(request, monkeypatch):
    for name in ("_BATCH_VALUES", "_CALL_VALUES"):
        monkeypatch.setattr(batching, name, 1 << 12)
    return BUILDERS[request.param]()


def test_large_batches_match_arithmetic(counter):
    random = np.random.default_rng(0)
    sequences = Sequences.of(random.integers(2, size=n) for n in random.integers(9, size=700))
    prefixes = np.concatenate([np.cumsum([0, *ids]) for ids in sequences]) % 3
    whole = prefixes[sequences.whole_prefixes]
    states = counter.run(sequences)
    kept, tokens = states.copy(), random.integers(2, size=(700, 5))

    assert counter.answers_empty
    np.testing.assert_array_equal(counter.answers(sequences, every_prefix=True).top, prefixes)
    assert counter.calls == len(prefixes)
    for outputs, expected in [
        (counter.read(counter.trace(sequences)), prefixes),
        (counter.answers(sequences, every_prefix=False), whole),
        (counter.read(counter.run(sequences, states)), 2 * whole),
        (counter.read(counter.advance(states, tokens)), whole + tokens.sum(axis=1)),
        (counter.read(counter.advance(states, tokens[:, 0])), whole + tokens[:, 0]),
        (counter.read(counter.advance(states, tokens[:, :0])), whole),
    ]:
        np.testing.assert_array_equal(outputs.top, expected % 3)
        np.testing.assert_array_equal(outputs.scores, np.eye(3)[expected % 3])
    np.testing.assert_array_equal(states, kept)


def test_an_empty_batch(counter):
    nothing = Sequences.of([])
    for states in (
        counter.advance(counter.start(0), []),
        counter.run(nothing),
        counter.trace(nothing),
    ):
        assert counter.read(states).scores.shape == (0, 3)
    assert counter.answers(nothing, every_prefix=True).top.shape == (0,)


@pytest.mark.parametrize("style", [Plain, Bidirectional])
def test_markers_are_fed_but_are_no_tokens(style):
    module = style().eval()
    network = Network.from_module(
        module, vocabulary=VOCABULARY, labels=NAMES, padding="a", start="c", end="e"
    )
    _, sequences = network.bind([["c", "f", "b", "e", "a"]])
    framed = [[2, 4], [2, 5, 4], [2, 5, 1, 4]]
    expected = torch.stack([module.answer(torch.tensor(ids)) for ids in framed]).detach()

    assert network.alphabet.tokens == ("b", "d", "f") and network.answers_empty
    np.testing.assert_array_equal(network.embeddings, module.embed.weight.detach()[[1, 3, 5]])
    for outputs in network.read(network.trace(sequences)), network.replay(sequences[0]):
        np.testing.assert_allclose(outputs.scores, expected, atol=1e-6)


def test_a_black_box_says_why_it_has_no_hidden_state():
    network = Network.from_module(Bidirectional(), vocabulary=VOCABULARY, labels=NAMES)
    assert not network.answers_empty
    with pytest.raises(NetworkError, match="because it is bidirectional"):
        network.hidden(network.start())


class Overflows(Counter):
    def initial_state(self, count):
        return np.zeros(count)

    def step(self, states, tokens):
        return np.where(states >= 400, np.nan, states + tokens)

    def output(self, states):
        return states[:, None] * [1, -1, 0]


@pytest.mark.parametrize("stepped", [True, False])
def test_nan_is_refused_with_the_input(stepped):
    network = (
        Network.from_stepper(Overflows(), **MOD)
        if stepped
        else Network.from_function(lambda row: [np.nan if len(row) > 400 else -1, 0, 0], **MOD)
    )
    sequences = Sequences.of([[0], [1] * 400 + [0]])
    for ask in (
        lambda: network.answers(sequences, every_prefix=False),
        lambda: network.read(network.run(sequences)),
        lambda: network.read(network.trace(sequences)),
        lambda: network.read(network.advance(network.start(), sequences[1][None])),
    ):
        with pytest.raises(NetworkError, match=r"NaN.*401 tokens.*'b', 'a'\]"):
            ask()


def test_nan_weights_are_refused_at_once():
    module = Plain()
    module.embed.weight.data[4] = np.nan
    with pytest.raises(NetworkError, match=r"NaN.*'e'"):
        Network.from_module(module, vocabulary=VOCABULARY, labels=NAMES)


def test_bind_refuses_what_does_not_fit():
    network = Network.from_function(count_mod_3, **MOD, unknown="a")
    for sample, message in ([], "empty"), ([[]], "empty"), (["x y"], "100% of the tokens"):
        with pytest.raises(SampleError, match=message):
            network.bind(sample)
    with pytest.raises(AutomatonError, match="different inputs"):
        network.bind(["a"], alphabet=Alphabet(("b", "a")))


class Sensor(nn.Module):
    def __init__(self, bidirectional):
        super().__init__()
        self.rnn = nn.GRU(2, HIDDEN, batch_first=True, bidirectional=bidirectional)
        self.out = nn.Linear(HIDDEN * (1 + bidirectional), LABELS)

    def forward(self, x):
        return self.out(self.rnn(x)[0].mean(1))


@pytest.mark.parametrize("bidirectional", [False, True])
def test_vectors_become_codebook_tokens(bidirectional):
    module, sample = Sensor(bidirectional), torch.randn(50, 6, 2)
    unbound = Network.from_module(module, features=2, codebook=8, labels=NAMES)
    network, sequences = unbound.bind(sample.numpy(), seed=3)
    codebook = network.alphabet.codebook
    rounded = torch.from_numpy(codebook[sequences.tokens]).view(50, 6, 2)

    assert codebook.shape == (8, 2) and network.offers(Capability.RESUME) != bidirectional
    on_raw = network.answers(sequences, every_prefix=False).scores
    on_tokens = network.read(network.run(sequences)).scores
    np.testing.assert_allclose(on_raw, module(sample).softmax(1).detach(), atol=1e-6)
    np.testing.assert_allclose(on_tokens, module(rounded).softmax(1).detach(), atol=1e-6)
    np.testing.assert_array_equal(unbound.bind(sample, seed=3)[0].alphabet.codebook, codebook)
    again, part = unbound.bind(sample[:2], alphabet=network.alphabet)
    assert again.alphabet is network.alphabet and again.digest == unbound.digest
    np.testing.assert_array_equal(part.tokens, sequences.tokens[:12])
    with pytest.raises(AutomatonError, match="different inputs"):
        unbound.bind(sample, alphabet=Alphabet(("a",)))
