from collections import Counter

import numpy as np
import pytest

import wfa2formal as w2f
from wfa2formal.automata import RowSource
from wfa2formal.errors import LimitError, UsageError
from wfa2formal.extraction import tally, tracing
from wfa2formal.extraction.counting import count_steps
from wfa2formal.extraction.holdout import hold_out
from wfa2formal.extraction.zhang import method
from wfa2formal.extraction.zhang.context import Contexts
from wfa2formal.extraction.zhang.filling import transitions
from wfa2formal.extraction.zhang.patterns import choose_levels, choose_top_k, patterns
from wfa2formal.nearest import nearest
from wfa2formal.networks import Network, Outputs
from wfa2formal.sequences import Sequences


class Table:
    """A finite machine as a network: `successor` is (states, tokens), `scores` (states, labels)."""

    def __init__(self, successor, scores, hidden=None):
        self.successor, self.scores = np.array(successor), np.array(scores)
        self.places = np.arange(len(scores), dtype=float) if hidden is None else np.array(hidden)

    def _states(self, states):
        return np.abs(states - self.places).argmin(axis=1)

    def initial_state(self, count):
        return np.full((count, 1), self.places[0])

    def step(self, states, tokens):
        return self.places[self.successor[self._states(states), tokens], None]

    def output(self, states):
        return self.scores[self._states(states)]


class Random:
    def __init__(self, labels=3, sharpness=3.0):
        rng = np.random.default_rng(0)
        self.inputs, self.loop = rng.normal(size=(3, 6)), rng.normal(size=(6, 6)) / 2
        self.head = rng.normal(size=(6, labels)) * sharpness

    def initial_state(self, count):
        return np.zeros((count, 6))

    def step(self, states, tokens):
        return np.tanh(self.inputs[tokens] + states @ self.loop)

    def output(self, states):
        return states @ self.head


def random_network(labels=3, sharpness=3.0):
    names = [f"l{number}" for number in range(labels)]
    stepper = Random(labels, sharpness)
    return Network.from_stepper(stepper, vocabulary=list("abc"), labels=names, outputs="logits")


def random_sample(count=150):
    rng = np.random.default_rng(1)
    return [rng.choice(list("abc"), rng.integers(12)).tolist() for _ in range(count)]


def paper(network=None, sample=None, **options):
    network, sample = network or random_network(), sample or random_sample()
    return w2f.extract(network, sample, method="paper", **options)


def outputs(*rows):
    scores = np.array(rows, np.float32)
    return Outputs(scores, scores.argmax(axis=1))


def matrix(automaton, token):
    return automaton.rows[automaton.row_of[:, automaton.alphabet.ids[token]]].toarray()


@pytest.fixture
def merging():
    """Four states, of which the middle two lie so close that three clusters merge them."""
    scores = [[0.9, 0.1], [0.8, 0.2], [0.4, 0.6], [0.1, 0.9]]
    table = Table([[1, 2], [3, 0], [0, 0], [3, 3]], scores, hidden=[0, 10, 10.1, 20])
    return Network.from_stepper(table, vocabulary=["a", "b"], labels=["no", "yes"])


def test_top_k_is_the_least_that_covers_seven_tenths_on_average():
    assert choose_top_k(outputs([0.8, 0.1, 0.1], [0.2, 0.2, 0.6]).scores) == 1
    assert choose_top_k(outputs([0.8, 0.1, 0.1], [0.3, 0.2, 0.5]).scores) == 2
    assert choose_top_k(outputs([0.25] * 4).scores) == 3


def test_patterns_by_hand():
    seen = outputs([0.6, 0.3, 0.1], [0.6, 0.1, 0.3], [0.45, 0.4, 0.15], [1, 0, 0], [0.1, 0.9, 0])
    assert len(patterns(seen, 1, 1)) == 2  # labels 0 and 1
    assert len(patterns(seen, 2, 1)) == 3  # 0 1, 0 2 and 1 0
    assert len(patterns(seen, 1, 2)) == 3  # 0.45 is low; 1.0 is in the closed last interval
    assert len(patterns(seen, 2, 4)) == 5


def test_a_pattern_starts_with_the_networks_own_top_label():
    tied = np.full((2, 2), 0.5, np.float32)
    assert len(patterns(Outputs(tied, np.array([0, 1])), 1, 1)) == 2


def test_levels_rise_only_where_one_is_useless():
    second = np.linspace(0.001, 0.999, 500)
    assert choose_levels(outputs(*zip(1 - second, second, strict=True)), 1) == 30
    assert choose_levels(outputs(*np.eye(20)), 1) == 1


def test_clusters_are_as_many_as_patterns():
    network, sample = random_network(), random_sample()
    building, _ = hold_out(network.alphabet.encode(sample), 0)
    found = {
        tuple((label, min(int(row[label] * 4), 3)) for label in np.argsort(-row, kind="stable")[:2])
        for row in network.answers(building, every_prefix=True).scores
    }
    assert paper(network, sample, top_k=2, levels=4).states == len(found)


def test_useless_counts_are_mended_and_reported(monkeypatch):
    few = paper(random_network(labels=2))
    assert few.states >= 30
    assert "too few patterns (2)" in few.provenance.notes[0]
    monkeypatch.setattr(method, "MOST_CHOSEN_CLUSTERS", 50)
    many = paper(random_network(labels=40, sharpness=0.1))
    assert many.states == 50
    assert "50 clusters are used instead" in many.provenance.notes[0]


def test_counts_and_final_matrix_by_hand(merging):
    # Paths: 0 1 3 | 0 2 0 | 0 1 3 | 0 1 0, with 1 and 2 merged.
    automaton = paper(merging, ["a a", "b a", "a a", "a b"], clusters=3)
    assert automaton.start == 0
    assert matrix(automaton, "a") == pytest.approx(
        np.array([[0, 1, 0], [1 / 3, 0, 2 / 3], [1 / 3] * 3])
    )
    assert matrix(automaton, "b") == pytest.approx(np.array([[0, 1, 0], [1, 0, 0], [1 / 3] * 3]))
    assert automaton.final.tolist() == [[1, 0], [0.75, 0.25], [0, 1]]
    assert automaton.scores[1] == pytest.approx([0.7, 0.3])
    assert (automaton.row_source == RowSource.GUESSED).tolist() == [[0, 0], [0, 0], [1, 1]]
    assert np.bincount(automaton.observed.state, automaton.observed.ends).tolist() == [2, 0, 2]
    assert [example.tolist() for example in automaton.examples] == [[], [0], [0, 0]]


def test_ndcg_by_hand(merging):
    automaton = paper(merging, ["a a", "b a", "a a", "a b"], clusters=3)
    # After "a" and "b" it ranks no, yes; the network gives (0.8, 0.2) and (0.4, 0.6).
    fidelity = w2f.score(automaton, merging, ["a", "b"])
    second = 1 / np.log2(3)
    assert fidelity.consistency_rate == 0.5
    assert fidelity.ndcg == pytest.approx((1 + (0.4 + 0.6 * second) / (0.6 + 0.4 * second)) / 2)


def test_context_states_by_hand():
    sequences, path = Sequences.of([[0] * 4, [0]]), np.array([2, 0, 1, 0, 1, 2, 1])
    pairs = Contexts.of(sequences, path, clusters=3, length=2, most=None)
    assert pairs.tuples.tolist() == [[2, 2], [2, 0], [0, 1], [1, 0], [2, 1]]
    assert pairs.states(sequences, path).tolist() == [0, 1, 2, 3, 2, 0, 4]
    # (1, 1) never occurred, and joins (0, 1), the commonest that ends in 1.
    assert pairs.states(Sequences.of([[0, 0]]), np.array([2, 1, 1])).tolist() == [0, 4, 2]

    triples = Contexts.of(sequences, path, clusters=3, length=3, most=None)
    assert triples.tuples[[0, 1, 2, -1]].tolist() == [[2, 2, 2], [2, 2, 0], [2, 0, 1], [2, 2, 1]]
    capped = Contexts.of(sequences, path, clusters=3, length=2, most=3)
    assert capped.states(sequences, path).tolist() == [0, 1, 2, 1, 2, 0, 2]


def test_fill_by_hand():
    # State 0 saw token 0 (to 1) and token 2 (to 2). State 1 saw token 1 (to 0). State 2 saw none.
    steps = count_steps(Sequences.of([[0, 1, 2]]), np.array([0, 1, 0, 2]), 3)
    embeddings = np.array([[0.0], [1.0], [5.0], [4.0]])  # token 3 is absent from the sample
    third = [1 / 3] * 3

    rows, row_of, row_source = transitions(steps, 4, embeddings)
    assert rows.shape[0] == 4  # filled rows point to these
    assert rows.toarray()[row_of].tolist() == [
        [[0, 1, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1]],
        [[1, 0, 0]] * 4,
        [third] * 4,
    ]
    assert np.argwhere(row_source == RowSource.OBSERVED).tolist() == [[0, 0], [0, 2], [1, 1]]

    rows, row_of, _ = transitions(steps, 4, None)
    assert rows.toarray()[row_of[0]].tolist() == [[0, 1, 0], third, [0, 0, 1], third]


def test_nearest_agrees_with_brute_force_far_from_the_origin():
    points, candidates = 1000 + np.random.default_rng(0).normal(size=(2, 700, 5))
    distances = np.linalg.norm(points[:, None] - candidates, axis=2)
    assert nearest(points, candidates).tolist() == distances.argmin(axis=1).tolist()


def test_the_default_fill_follows_the_size_of_the_vocabulary(monkeypatch):
    network = random_network()
    assert paper(network, clusters=3).provenance.settings["fill"] == "uniform"
    network.embeddings = np.eye(3)
    assert paper(network, clusters=3).provenance.settings["fill"] == "uniform"
    monkeypatch.setattr(method, "WORD_SIZED_VOCABULARY", 3)
    assert paper(network, clusters=3).provenance.settings["fill"] == "synonym"


@pytest.mark.parametrize("states", [1, 2, 9])
@pytest.mark.parametrize("context", [1, 3])
def test_states_caps_everything_and_counts_cover_the_whole_sample(states, context):
    sample = random_sample()
    automaton = paper(sample=sample, states=states, context=context, clusters=4)
    assert automaton.states == min(states, 4 if context == 1 else states)
    assert automaton.observed.ends.sum() == len(sample)
    counts = Counter(token for row in sample for token in row)
    assert automaton.token_counts.tolist() == [counts[token] for token in "abc"]


def test_held_out_sequences_shape_no_prediction():
    sample = random_sample()
    _, held_out = hold_out(Sequences.from_matrix(np.arange(len(sample))[:, None]), 0)
    changed = [["c"] * 9 if index in held_out.tokens else row for index, row in enumerate(sample)]
    one, other = (paper(sample=rows, context=2) for rows in (sample, changed))
    assert np.array_equal(one.final, other.final)
    assert all(np.array_equal(matrix(one, token), matrix(other, token)) for token in "abc")


def test_the_same_seed_gives_the_same_bytes(tmp_path):
    for name, seed in ("one", 3), ("again", 3), ("other", 4):
        paper(seed=seed, context=2).save(tmp_path / name)
    one, again, other = ((tmp_path / name).read_bytes() for name in ("one", "again", "other"))
    assert one == again != other


def test_small_parts_give_the_same_automaton(merging, monkeypatch):
    sample = [[token for token in row if token != "c"] for row in random_sample()]
    whole = paper(merging, sample, top_k=1, levels=10)
    monkeypatch.setattr(tracing, "NUMBERS_PER_TRACE", 128 * 100)
    monkeypatch.setattr(tally, "NUMBERS_PER_TRACE", 0)
    parts = paper(merging, sample, top_k=1, levels=10)
    assert parts.scores == pytest.approx(whole.scores)
    assert np.array_equal(matrix(parts, "a"), matrix(whole, "a"))


def test_a_black_box_without_an_empty_answer_is_clustered_by_its_outputs():
    def last_is_a(tokens):
        return [0.1, 0.9] if tokens[-1] == "a" else [0.9, 0.1]

    network = Network.from_function(last_is_a, vocabulary=list("abc"), labels=["no", "yes"])
    automaton = paper(network)
    assert automaton.states == 3
    assert automaton.predict(["b a", "a b", "c c a"]) == ["yes", "no", "yes"]
    with pytest.raises(UsageError, match="--features output"):
        paper(network, features="hidden")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"fill": "nearest"}, UsageError, "`fill` must be"),
        ({"features": "cells"}, UsageError, "`features` must be"),
        ({"fill": "synonym"}, UsageError, "needs token embeddings"),
        ({"top_k": 4}, UsageError, "has 3 labels"),
        ({"levels": 10**12}, LimitError, "`levels`"),
        ({"clusters": 10**6}, LimitError, "--clusters"),
        ({"context": 10**6}, LimitError, "`context`"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        paper(**options)


def test_too_many_states_for_the_vocabulary_are_refused(monkeypatch):
    monkeypatch.setattr(method, "MAX_TABLE_ENTRIES", 30)
    with pytest.raises(LimitError, match="--states 10"):
        paper(clusters=8, context=2)
    assert paper(clusters=8, context=2, states=10).states == 10


def test_synonyms_beat_uniform_rows_on_news(zoo):
    network = Network.from_card(zoo / "news/network.toml")
    train, test = (w2f.read_sequences(zoo / f"news/{part}.txt") for part in ("train", "test"))
    synonym, uniform = (
        w2f.score(paper(network, train, fill=fill), network, test).consistency_rate
        for fill in (None, "uniform")
    )
    assert synonym >= max(0.77, uniform + 0.1)
