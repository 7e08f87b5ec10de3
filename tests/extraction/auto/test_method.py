import itertools
import re
import zlib
from collections import Counter

import numpy as np
import pytest
import torch
from torch import nn

import wfa2formal as w2f
from wfa2formal.automata import COVERING, HELD_OUT, LONGER
from wfa2formal.automata.running import single_path
from wfa2formal.errors import LimitError, SampleError, UsageError
from wfa2formal.extraction import Focus
from wfa2formal.sequences import Sequences

# Tomita's languages, with the size of each one's minimal machine.
TOMITA = {
    1: (lambda word: "0" not in word, 2),
    2: (lambda word: bool(re.fullmatch("(10)*", word)), 3),
    4: (lambda word: "000" not in word, 4),
    7: (lambda word: bool(re.fullmatch("0*1*0*1*", word)), 5),
}


def words(longest, letters="01"):
    lengths = range(1, longest + 1)
    return ["".join(word) for n in lengths for word in itertools.product(letters, repeat=n)]


def rule_network(accepts, letters="01"):
    def answer(tokens):
        return [0.0, 1.0] if accepts("".join(tokens)) else [1.0, 0.0]

    return w2f.Network.from_function(answer, vocabulary=list(letters), labels=["no", "yes"])


def spelled(texts):
    return [list(text) for text in texts]


class Acceptor(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(2, 4)
        self.gru = nn.GRU(4, 16, batch_first=True)
        self.head = nn.Linear(16, 2)

    def steps(self, ids):
        return self.head(self.gru(self.embedding(ids))[0])

    def forward(self, ids):
        return self.steps(ids)[:, -1]


def trained_acceptor(accepts, length=10):
    """Trained on every prefix of every word of that length, until it makes no mistake."""
    texts = words(length)[-(2**length) :]
    ids = torch.tensor([[int(letter) for letter in text] for text in texts])
    wanted = torch.tensor(
        [[accepts(text[: n + 1]) for n in range(length)] for text in texts]
    ).long()
    torch.manual_seed(1)
    model = Acceptor()
    optimiser = torch.optim.Adam(model.parameters(), lr=0.04)
    balance = 1 / torch.bincount(wanted.ravel()).float().sqrt()
    for _ in range(400):
        logits = model.steps(ids)
        loss = nn.functional.cross_entropy(logits.transpose(1, 2), wanted, balance)
        if loss < 0.002 and (logits.argmax(-1) == wanted).all():
            return model
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    pytest.fail("the network did not learn its language")


@pytest.mark.parametrize("number", TOMITA)
def test_a_network_that_learned_a_tomita_language_gives_its_minimal_machine(number):
    accepts, size = TOMITA[number]
    network = w2f.Network.from_module(
        trained_acceptor(accepts), vocabulary=["0", "1"], labels=["no", "yes"]
    )
    machine = w2f.extract(network, spelled(words(8)), kind="moore")
    assert machine.states == size
    texts = words(12)
    assert machine.predict(spelled(texts)) == ["yes" if accepts(text) else "no" for text in texts]


@pytest.mark.parametrize("seed", range(12))
def test_a_random_machine_behind_a_black_box_is_recovered(seed):
    rng = np.random.default_rng(seed)
    table, accepting = rng.integers(9, size=(9, 3)), rng.random(9) < 0.5

    def run(text, state=0):
        for letter in text:
            state = table[state, "abc".index(letter)]
        return state

    texts = words(6, "abc")
    network = rule_network(lambda text: accepting[run(text)], "abc")
    machine = w2f.extract(network, spelled(texts[::3]), kind="moore", seed=seed)
    reachable = {run(text) for text in ["", *texts]}
    behaviours = {
        tuple(accepting[run(text, state)] for text in ["", *texts]) for state in reachable
    }
    assert machine.states <= len(behaviours)
    assert machine.predict(spelled(texts)) == [("no", "yes")[int(accepting[run(t)])] for t in texts]
    assert single_path(machine, machine.examples)[machine.examples.whole_prefixes].tolist() == list(
        range(machine.states)
    )


@pytest.mark.parametrize(
    ("longest", "options"),
    [(20, {"kind": "moore"}), (12, {"kind": "moore"}), (12, {}), (20, {"states": 64})],
)
def test_a_few_flipped_outputs_do_not_inflate_the_machine(longest, options):
    def noisy_parity(text):
        flipped = len(text) > 0 and zlib.crc32(text.encode()) % 100 == 0
        return (text.count("1") % 2 == 1) != flipped

    rng = np.random.default_rng(0)
    sample = [list(rng.choice(["0", "1"], rng.integers(1, longest))) for _ in range(400)]
    assert w2f.extract(rule_network(noisy_parity), sample, **options).states == 2


def test_a_rare_rule_is_not_taken_for_noise():
    def accepts(text):
        noise = len(text) > 9 and zlib.crc32(text.encode()) % 500 == 0
        return ("0" * 9 in text) != noise

    rng = np.random.default_rng(0)
    sample = [list(rng.choice(["0", "1"], rng.integers(10, 20))) for _ in range(1500)]
    machine = w2f.extract(rule_network(accepts), sample, kind="moore", states=64)
    assert machine.predict(spelled(["1" + "0" * 9 + "11", "1" + "0" * 8 + "111"])) == ["yes", "no"]


def test_a_black_box_is_not_reread_for_the_rarest_exceptions():
    def accepts(text):  # rare exceptions, with no end of states behind them
        return (text[-1:] in "abcd") != (zlib.crc32(text.encode()) % 3000 == 0)

    rng, letters = np.random.default_rng(0), "abcdefgh"
    network, sample = rule_network(accepts, letters), rng.choice(list(letters), (4000, 20)).tolist()
    machine = w2f.extract(network, sample, kind="moore")
    assert "99.9%" in machine.provenance.stopped
    assert network.meter.tokens < 5 * 4000 * 20  # every prefix once would be twice that
    wanted = ["yes" if accepts("".join(text)) else "no" for text in sample]
    assert np.mean(np.array(machine.predict(sample)) == wanted) > 0.998


@pytest.mark.parametrize(
    ("tokens", "options", "least"),
    [(6, {}, 0.9), (2500, {}, 0.85), (500, {"pooled": True}, 0.8)],
    ids=["small alphabet", "token classes", "black box"],
)
def test_a_weighted_automaton_follows_the_network(word_classifier, tokens, options, least):
    network, sample = word_classifier(tokens, 900, **options)
    automaton = w2f.extract(network, sample[:600], states=30)
    assert automaton.states <= 30
    assert automaton.classes < tokens or tokens == 6
    answers = network.answers(network.alphabet.encode(sample[600:]), every_prefix=False)
    wanted = [network.labels[label] for label in answers.top]
    rate = np.mean(np.array(automaton.predict(sample[600:])) == wanted)
    assert rate > least > max(Counter(wanted).values()) / len(wanted)
    assert w2f.score(automaton, network, sample[600:]).consistency_rate == pytest.approx(rate)
    assert set(automaton.provenance.fidelity) == {HELD_OUT, LONGER, COVERING}
    assert automaton.provenance.black_box == bool(options)


def test_steps_share_rows_and_the_file_and_the_checker_keep_them(word_classifier, tmp_path):
    network, sample = word_classifier(2500, 300)
    w2f.extract(network, sample, states=48).save(tmp_path / "shared.wfa")
    automaton = w2f.load(tmp_path / "shared.wfa")
    assert automaton.rows.shape[0] < automaton.row_of.size * 0.6
    weights = np.eye(automaton.states)[automaton.start]
    for token in 5, 2400, 77:
        weights = weights @ automaton.rows[automaton.row_of[:, automaton.token_class[token]]]
    result = w2f.check(automaton, 'q: probability(finally c0) over "w5 w2400 w77"')["q"]
    assert result.value == pytest.approx(weights[automaton.top == 0].sum())


@pytest.mark.parametrize("tokens", [6, 400])
def test_states_are_pure_so_the_counts_keep_the_networks_labels(word_classifier, tokens):
    network, sample = word_classifier(tokens)
    automaton = w2f.extract(network, sample, states=12)
    sequences, observed = network.alphabet.encode(sample), automaton.observed
    top = network.answers(sequences, every_prefix=True).top[sequences.steps]
    counted = Counter()
    for token, target, count in zip(observed.token, observed.target, observed.count, strict=True):
        counted[token, automaton.top[observed.state[target]]] += count
    assert counted == Counter(zip(sequences.tokens, top, strict=True))
    assert observed.ends.sum() == len(sample)


@pytest.mark.parametrize("kind", ["wfa", "moore"])
@pytest.mark.parametrize("tokens", [4, 300])
@pytest.mark.parametrize("states", [1, 2, 7])
def test_the_limit_counts_every_state_even_with_more_labels(word_classifier, kind, tokens, states):
    network, sample = word_classifier(tokens, 30, labels=6)
    assert w2f.extract(network, sample, kind=kind, states=states).states <= states


@pytest.mark.parametrize("states", range(2, 19))
def test_a_moore_machine_that_outgrows_its_limit_falls_back(states):
    network = rule_network(lambda text: int(text or "0", 2) % 23 < 9)
    assert w2f.extract(network, spelled(words(8)), kind="moore", states=states).states <= states


def test_the_empty_input_is_not_observed_where_inputs_return_to_the_start():
    automaton = w2f.extract(rule_network(lambda text: text.count("1") % 2), spelled(words(6)))
    assert w2f.check(automaton, "q: probability(no or yes)")["q"].value == 1


@pytest.mark.parametrize(("tokens", "kind"), [(5, "wfa"), (5, "moore"), (2000, "wfa")])
def test_the_same_seed_gives_the_same_file(word_classifier, tmp_path, tokens, kind):
    network, sample = word_classifier(tokens, 200)
    for name, seed in ("first", 3), ("again", 3), ("other", 4):
        w2f.extract(network, sample, kind=kind, states=9, seed=seed).save(tmp_path / name)
    first, again, other = ((tmp_path / name).read_bytes() for name in ("first", "again", "other"))
    assert first == again != other


@pytest.mark.parametrize("tokens", [5, 2000])
def test_focus_keeps_conditions_and_tokens_apart(word_classifier, tokens):
    network, sample = word_classifier(tokens, 300)
    focus = Focus((tokens - 1,), lambda scores, top: scores[:, :1] >= 0.6, Sequences.of([[3, 2]]))
    automaton = w2f.extract(network, sample, states=16, focus=focus)
    sequences, observed = network.alphabet.encode(sample), automaton.observed
    sure = network.answers(sequences, every_prefix=True).scores[sequences.steps, 0] >= 0.6
    assert (
        0
        < sure.sum()
        == observed.count[automaton.scores[observed.state[observed.target], 0] >= 0.6].sum()
    )
    assert np.sum(automaton.token_class == automaton.token_class[-1]) == 1


def test_extracting_with_the_queries_settles_them(word_classifier, tmp_path):
    network, sample = word_classifier(2000, 1500)
    scores = network.answers(network.alphabet.encode(sample), every_prefix=True).scores[:, 0]
    claim = f'certain(always score(c0) < {np.sort(scores)[-4]:.9f}) over any* | "w1999"'
    (tmp_path / "q.wq").write_text(f"q: {claim}")
    automaton = w2f.extract(network, sample, states=8, queries=tmp_path / "q.wq")
    assert w2f.check(automaton, tmp_path / "q.wq")["q"].verdict == "violated"
    assert np.sum(automaton.token_class == automaton.token_class[-1]) == 1


def test_a_weighted_automaton_tells_scores_apart_under_one_label():
    def fading(tokens):
        chance = 0.05 + 0.1 * min(tokens.count("a"), 4)
        return [1 - chance, chance]

    network = w2f.Network.from_function(fading, vocabulary=["a", "b"], labels=["no", "yes"])
    automaton = w2f.extract(network, spelled(words(7, "ab")))
    assert sorted({*automaton.scores[:, 1].round(3).tolist()}) == pytest.approx(
        [0.05, 0.15, 0.25, 0.35, 0.45]
    )
    assert "no better than a constant" in automaton.provenance.warnings[0]


@pytest.mark.parametrize("sample", [[["1"]], [[], ["0", "1"]], [[]] * 30 + [["1", "1"]] * 5])
@pytest.mark.parametrize("kind", ["wfa", "moore"])
def test_the_smallest_samples_will_do(sample, kind):
    automaton = w2f.extract(rule_network(lambda text: text.count("1") % 2), sample, kind=kind)
    assert automaton.predict(spelled(["1", "11", "0100"])) == ["yes", "no", "yes"]


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"states": 0}, UsageError, "at least 1"),
        ({"states": 10**6}, LimitError, "past the limit"),
        ({"seed": -1}, UsageError, "seed"),
        ({"kind": "dfa"}, UsageError, "'wfa' or 'moore'"),
        ({"method": "lstar"}, UsageError, "'auto' or 'paper' or 'corners'"),
        ({"method": "corners", "kind": "wfa"}, UsageError, "does not make the kind 'wfa'"),
        ({"top_k": 2}, UsageError, "top-k belongs to the method 'paper'"),
        ({"time_budget": 0}, UsageError, "above 0"),
    ],
)
def test_bad_options_are_named(options, error, cause):
    with pytest.raises(error, match=cause):
        w2f.extract(rule_network(bool), [["1"]], **options)


def test_an_empty_sample_is_refused():
    with pytest.raises(SampleError, match="empty"):
        w2f.extract(rule_network(bool), [])
