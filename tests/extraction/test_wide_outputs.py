"""With thousands of labels, heads are deferred, scores are reread and work goes in blocks."""

import numpy as np
import pytest
import torch
from torch import nn

import wfa2formal as w2f
from wfa2formal.automata.running import single_path
from wfa2formal.extraction.auto import observation_tree
from wfa2formal.extraction.auto.outcomes import Outcomes
from wfa2formal.extraction.job import Focus
from wfa2formal.extraction.tally import Extremes
from wfa2formal.networks import Capability

TOKENS, LABELS = list("abc"), [f"label{number}" for number in range(1000)]
TEXTS = [np.random.default_rng(seed).integers(3, size=1 + seed % 9) for seed in range(60)]


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(3, 4), nn.Linear(4, len(LABELS))
        self.second, self.first = nn.GRU(4, 4, batch_first=True), nn.LSTM(4, 4, batch_first=True)

    def forward(self, ids):
        return 5 * self.head(self.second(self.first(self.embedding(ids))[0])[0])


@pytest.fixture(scope="module")
def tagger():
    torch.manual_seed(0)
    module = Tagger()
    with torch.no_grad():
        scores = [module(torch.tensor(text)[None])[0].softmax(1).numpy() for text in TEXTS]
    network = w2f.Network.from_module(module, vocabulary=TOKENS, labels=LABELS, task="tagger")
    sample = network.alphabet.encode([[TOKENS[token] for token in text] for text in TEXTS])
    return network, sample, np.concatenate(scores)


def test_states_hold_no_output_and_give_the_modules_scores(tagger):
    network, sample, scores = tagger
    assert network.offers(Capability.RESUME)
    assert network.start().size < len(LABELS)
    traced = network.read(network.trace(sample)).scores
    np.testing.assert_allclose(traced[sample.steps], scores, rtol=1e-4)
    whole = network.read(network.run(sample)).scores
    np.testing.assert_allclose(whole, scores[sample.offsets[1:] - 1], rtol=1e-4)


def test_reread_scores_give_ranges_and_fidelity_that_fit_the_module(tagger, monkeypatch):
    network, sample, scores = tagger
    monkeypatch.setattr(observation_tree, "MOST_NUMBERS", 500 * network.start().size)
    monkeypatch.setattr(observation_tree, "SCORES_AT_ONCE", 200 * len(LABELS))
    automaton = w2f.extract(network, sample, states=4, kind="moore")
    path = single_path(automaton, sample)[sample.steps]
    low, high = (end[path, :-1] for end in automaton.ranges)
    assert ((low <= scores * 1.0001) & (scores <= high * 1.0001)).all()
    np.testing.assert_allclose(automaton.scores.sum(axis=1), 1, atol=0.01)

    order = np.argsort(-automaton.final[path], axis=1, kind="stable")[:, :5]
    discounts = 1 / np.log2(np.arange(2, 7))
    ideal = np.sort(scores)[:, :-6:-1] @ discounts
    ndcg = np.take_along_axis(scores, order, axis=1) @ discounts / ideal
    fidelity = w2f.score(automaton, network, sample, ndcg_at=5)
    assert fidelity.ndcg == pytest.approx(ndcg.mean(), rel=1e-4)
    assert fidelity.consistency_rate == np.mean(order[:, 0] == scores.argmax(axis=1))


@pytest.mark.parametrize("labels", [3, 1000])
def test_extremes_are_those_of_each_states_members(labels):
    rng = np.random.default_rng(0)
    states, scores = rng.integers(3, size=900), rng.random((900, labels), np.float32)
    extremes = Extremes(3, labels)
    for part in np.split(np.arange(900), [0, 700]):
        extremes.add(states[part], scores[part])
    low, high = extremes.around(scores[:3])
    values = np.column_stack([scores, np.diff(np.sort(scores)[:, -2:])])
    for state in range(3):
        assert (low[state] == values[states == state].min(axis=0)).all()
        assert (high[state] == values[states == state].max(axis=0)).all()


@pytest.mark.parametrize(("most", "wanted"), [(8, 8), (100, 41), (300, 300)])
def test_a_long_tail_of_labels_shares_a_group_unless_all_fit(most, wanted):
    weights = np.append(np.full(40, 0.91 / 40), np.full(260, 0.09 / 260))
    groups = Outcomes(Focus(), 300).groups(np.arange(300), weights, most)
    assert [groups[label] for label in range(300)] == np.minimum(range(300), wanted - 1).tolist()
