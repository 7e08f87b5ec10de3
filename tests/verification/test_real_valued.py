"""Balls, features and sets of real vectors, judged against the module itself."""

import json
from functools import cache

import numpy as np
import pytest
import torch
from torch import nn

import wfa2formal as w2f
from tests.vector_models import LABELS, WIDTH, Layers, hard_points, made, network_of, scores
from wfa2formal.alphabet import Alphabet
from wfa2formal.errors import NetworkError, QueryError, SampleError
from wfa2formal.networks.bounds import leads
from wfa2formal.query import judge, parse
from wfa2formal.query.margins import margins
from wfa2formal.sequences import Sequences
from wfa2formal.verification.stages import vectors

pytestmark = pytest.mark.usefixtures("one_thread")
ROWS = np.random.default_rng(0).normal(size=(12, 3, WIDTH)).astype("float32")
NAMES = ["heat", "<b>load</b>", "speed"]
READINGS = np.random.default_rng(1).uniform([20, 0], [100, 1], (30, 3, 2)).astype("float32")


@cache
def subject(style="lstm cell"):
    module = made(style, gain=3)
    return module, network_of(module, features=NAMES, task="tagger" if "cell" in style else None)


class Thermostat(nn.Module):
    """The alarm's logit is tanh((heat - 70) / 10 + h / 2), so memory is worth under 5 degrees."""

    def __init__(self):
        super().__init__()
        self.rnn = nn.RNN(2, 1, batch_first=True).requires_grad_(False)
        for weights, value in zip(self.rnn.parameters(), ([[0.1, 0]], 0.5, -7, 0), strict=True):
            weights.copy_(torch.tensor(value))

    def forward(self, x):
        return 4 * self.rnn(x)[0][:, -1]


@cache
def thermostat(**limits):
    return w2f.Network.from_module(
        Thermostat(), features=["heat", "load"], labels=["off", "alarm"], codebook=8, **limits
    )


@cache
def small_automaton():
    return w2f.extract(thermostat(), READINGS, states=4)


def ask(text, network=None):
    queries = text if "q:" in text else f"q: {text}"
    network = network or thermostat()
    return w2f.verify(network, READINGS, queries, automaton=small_automaton(), calls=2000)[0]


def satisfied(module, network, text, points, label):
    """By the monitor that judges token runs, on the module's own scores."""
    [query] = parse(f"q: certain({text}) for row in sample", network.bind(ROWS)[0].alphabet, LABELS)
    steps = [scores(module, points[:, :end]).detach().numpy() for end in (1, 1, 2, 3)]
    flat, lengths = np.stack(steps, 1).reshape(-1, 3), np.full(len(points), 3)
    runs = Sequences.from_lengths(np.zeros(3 * len(points)), lengths, points.reshape(-1, WIDTH))
    reference = np.full((len(points), 1), label)
    return judge(query.formula, runs, flat, flat.argmax(1), reference=reference).holds


@pytest.mark.parametrize(
    "formula",
    [
        "finally unchanged",
        "always not b",
        "(rank(c) >= 2) until dominant(b, margin=0.1)",
        "eventually (score(a) > 0.45 and next score(b) < score(a))",
        'always (feature("heat") > -0.2 implies not b)',
    ],
)
def test_verdicts_on_balls_agree_with_the_module(formula):
    (module, network), rng = subject(), np.random.default_rng(0)
    text = f"q: certain({formula}) over ball(row, radius=0.1) for row in sample"
    [result] = w2f.verify(network, ROWS, text, calls=2000)
    assert {"holds", "violated"} <= {row.verdict for row in result.rows}
    assert sum(row.verdict == "unknown" for row in result.rows) <= 1
    for row, centre in zip(result.rows, ROWS.astype(float), strict=True):
        label = int(scores(module, centre[None]).argmax())
        assert row.label == LABELS[label]
        assert (row.verdict == "holds") == ((row.certified_radius or 0) >= 0.1)
        if row.witness:
            assert abs(row.witness - centre).max() <= 0.1
            assert not satisfied(module, network, formula, np.array([row.witness]), label)
        if radius := row.certified_radius:
            points = hard_points(module, centre - radius, centre + radius, rng, 12)
            assert satisfied(module, network, formula, points, label).all()


def test_margins_mean_what_monitors_mean():
    rng, alphabet = np.random.default_rng(0), Alphabet(("x",))
    top = rng.integers(3, size=(200, 6))
    runs, flat = Sequences.from_matrix(np.zeros((200, 5))), top.ravel()
    for text in [
        "a until b within 2",
        "always (a implies next (b or finally c))",
        "eventually (always not a within 2) within 3",
        "(not a until (b and true)) or next next false",
        "always (eventually c within 9)",
    ]:
        [query] = parse(f"q: certain({text})", alphabet, LABELS)
        signs = margins(query.formula, lambda it: 2.0 * (top[:, 1:] == it.label) - 1, (200, 5))
        assert ((signs[:, 0] > 0) == judge(query.formula, runs, np.eye(3)[flat], flat).holds).all()


def test_a_black_box_is_attacked_and_never_certified():
    weights = np.random.default_rng(0).choice([-1, 1], (3, WIDTH))
    sums = (ROWS * weights).sum(axis=(1, 2))
    network = w2f.Network.from_function(
        lambda rows: [
            [0, (np.array(it) * weights[: len(it) % 4]).sum() if 0 < len(it) < 4 else -2]
            for it in rows
        ],
        batched=True,
        features=WIDTH,
        labels=["no", "yes"],
        codebook=4,
    )
    text = "q: certain(finally unchanged) over ball(row, radius=0.25) for row in sample"
    [result] = w2f.verify(network, ROWS, text, calls=2000)
    expected = np.where(abs(sums) < 0.25 * weights.size, "violated", "unknown")
    assert [row.verdict for row in result.rows] == expected.tolist() and len({*expected}) == 2
    assert "no PyTorch module" in result.notes[0]


def test_a_layer_without_bounds_is_named_and_a_plain_row_is_still_decided():
    network = network_of(made(lambda: Layers(nn.GRU, nn.LayerNorm(WIDTH))))
    ball, plain = w2f.verify(
        network,
        [ROWS[0], ROWS[1, :2]],
        """ball: certain(finally unchanged) over ball(row, radius=1e-4) for row in sample
        plain: certain(finally unchanged) over row for row in sample""",
        calls=500,
    )
    assert (ball.verdict, ball.evidence, plain.verdict) == ("unknown", "searched", "holds")
    assert "`before` (LayerNorm)" in ball.notes[0]


def test_two_networks_are_attacked_together():
    first, other = (network_of(made("lstm", seed, gain=4)) for seed in (0, 1))
    text = "q: certain(finally agree) over ball(row, radius=1) for row in sample"
    [result] = w2f.verify(first, ROWS[:3], text, against=other, calls=500)
    broken = [row for row in result.rows if row.witness]
    assert broken and all(row.witness_label != row.other_label for row in broken)
    assert "holds" not in {row.verdict for row in result.rows}


def test_limits_and_radii_go_feature_by_feature():
    row = np.array([[[66, 0.5]]], "float32")  # the alarm starts at 70

    def verdict(settings, network=None):
        text = f"q: certain(finally off) over ball(row, {settings}) for row in sample"
        return w2f.verify(network or thermostat(), row, text)[0].rows[0]

    assert verdict("radius=5").witness[0][0] >= 70
    assert verdict("radius=5, low=-3, high=[69, 1]").verdict == "holds"
    assert verdict("radius=5", thermostat(high=69)).verdict == "holds"
    heat, load = verdict("radius=[1, 9]").certified_radius
    assert 3.6 < heat < 4 and load == pytest.approx(9 * heat)


@pytest.mark.parametrize(
    ("query", "verdict"),
    [
        ('possible(eventually (off and feature("heat") > 76)) over any{1,5}', "violated"),
        ('possible(eventually (off and feature("heat") > 74)) over any{1,5}', "holds"),
        ("certain(finally alarm) over any{2} vectors(feature(0) >= 76)", "holds"),
        ("certain(finally alarm) over any{2} vectors(feature(0) >= 74)", "violated"),
        ("certain(always off) over vectors(feature(0) < 69 or feature(1) < -1){4}", "holds"),
        ("tokens t = any - vectors(feature(0) > 69)  q: certain(always off) over t{0,2}", "holds"),
        ("tokens t = any - vectors(feature(0) > 71)  q: certain(always off) over t", "violated"),
        ("let hot = feature(0) > 99  q: possible(finally off) over vectors(hot)", "violated"),
        ("possible(always off) over vectors(feature(0) > 90)?", "holds"),
    ],
)
def test_claims_about_all_vectors(query, verdict):
    result = ask(query)
    assert (result.verdict, result.evidence) == (verdict, "proved")
    assert not result.exhaustive
    if result.witness:
        witness = np.array(result.witness, "float32")
        assert (READINGS.min((0, 1)) <= witness).all() and (witness <= READINGS.max((0, 1))).all()


def test_an_endless_set_is_proved_only_to_a_length(monkeypatch):
    monkeypatch.setattr(vectors, "LONGEST_BOUNDED", 4)
    monkeypatch.setattr(vectors, "LONGEST_ATTACKED", 2)
    result = ask("certain(always (feature(0) > 76 implies alarm))")
    assert result.verdict == "unknown" and result.proved_to_length == 5
    assert "heat from 2" in result.notes[0]


def test_the_cards_range_replaces_the_samples():
    query = "possible(finally feature(0) > 150) over any"
    assert ask(query).verdict == "violated"
    assert 150 < ask(query, thermostat(high=200)).witness[0][0] <= 200
    narrow = ask("possible(eventually alarm) over any{2}", thermostat(low=0, high=60))
    assert (narrow.verdict, narrow.evidence) == ("violated", "proved")


def test_a_number_reads_the_raw_features():
    result = ask('probability(finally feature("heat") > 61)')
    assert result.network.estimate == np.mean(READINGS[:, -1, 0] > 61)


def test_a_saved_automaton_checks_and_exports_features(tmp_path):
    small_automaton().save(tmp_path / "a.wfa")
    automaton = w2f.load(tmp_path / "a.wfa")
    text = 'q: probability(finally feature("heat") > 61) over any'
    share = np.mean(automaton.alphabet.codebook[:, 0] > 61)
    assert 0 < share < 1 and w2f.check(automaton, text)[0].value == pytest.approx(share)
    w2f.export(automaton, tmp_path / "out", queries=text)
    assert any((tmp_path / "out").iterdir())


def test_a_users_own_names_win():
    text = """tokens vectors = ["x"]  tokens ball = ["y"]
        q: certain(finally feature) over vectors (ball) ball (vectors | ball)"""
    [query] = parse(text, Alphabet(("x", "y")), ["feature", "other"])
    assert query.inputs.pattern.count == 2


def test_reports_show_radii_and_witnesses(tmp_path):
    text = "q: certain(finally unchanged) over ball(row, radius=0.2) for row in sample"
    [result] = results = w2f.verify(subject()[1], ROWS, text, calls=2000)
    for ending in "html", "md", "xml", "json":
        results.write(tmp_path / f"r.{ending}")
    rows = json.loads((tmp_path / "r.json").read_text())["results"][0]["rows"]
    assert [it["certified_radius"] for it in rows] == [it.certified_radius for it in result.rows]
    assert [it["witness"] for it in rows] == [it.witness for it in result.rows]
    page, share = (tmp_path / "r.html").read_text(), f"{result.network.low:.1%}"
    assert 'class="original"' in page and "&lt;b&gt;load" in page and "<b>load" not in page
    assert f"| 0.2 | {share} |" in (tmp_path / "r.md").read_text()
    assert f"{share} at 0.2" in str(results)


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ("ball(row, radius=-1)", QueryError, "column 47: A radius cannot be negative"),
        ("ball(row, radius=nan)", QueryError, "Expected a number"),
        ("ball(row, radius=1e99)", QueryError, "finite float32"),
        ("ball(row, radius=[1, 2, 3])", QueryError, "3 numbers, and the network reads 2"),
        ("ball(row, radius=1, low=[0, 2], high=1)", QueryError, 'above `high`.* feature "load"'),
        ("ball(row, low=0)", QueryError, "needs a radius"),
        ("ball(row, radios=1)", QueryError, "'radius'"),
        ("ball(row, radius=1) any", QueryError, "For rows of vectors"),
        ("ball(row, radius=1, high=1)", SampleError, 'step 1, feature "heat" .* is empty'),
    ],
)
def test_a_bad_ball_is_explained(inputs, error, message):
    with pytest.raises(error, match=message):
        ask(f"certain(finally off) over {inputs} for row in sample")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ('possible(finally feature("hate") > 1)', "no feature 'hate'.*heat"),
        ("possible(finally feature(2) > 1)", "numbered from 0 to 1"),
        ("possible(finally off) over vectors(alarm)", "on features alone"),
        ("possible(finally off) over vectors(feature(0) > 500)", "widen them"),
        ("possible(finally off) over ball(row, radius=1)", "for row in sample"),
        ("possible(finally token(any - vectors(feature(0) > 80)))", "nearest codebook vector"),
        ("possible(finally ends_with(vectors(feature(0) > 80){2}))", "nearest codebook vector"),
    ],
)
def test_a_bad_condition_is_explained(query, message):
    with pytest.raises(QueryError, match=message):
        ask(query)


def test_an_automaton_alone_cannot_answer_about_balls():
    text = "q: certain(finally unchanged) over ball(row, radius=1) for row in sample"
    with pytest.raises(QueryError, match="Ask it with `verify`"):
        w2f.check(small_automaton(), text)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"low": float("nan")}, "`low` holds nan"),
        ({"high": [1, 2, 3]}, "3 numbers"),
        ({"low": 2, "high": [3, 1]}, "above `high` at 1, for feature 1"),
        ({"features": ["x", "x"]}, "different names"),
    ],
)
def test_bad_keys_are_explained(keys, message):
    with pytest.raises(NetworkError, match=message):
        w2f.Network.from_module(Thermostat(), labels=["a", "b"], **{"features": 2} | keys)


def test_a_card_names_features_and_counterexamples_read_back(cli, tmp_path):
    card, sample, queries, found = (tmp_path / it for it in ("c.toml", "s.npy", "q.wq", "f.csv"))
    (tmp_path / "code.py").write_text(
        "def make():\n    return lambda x: [0, x[-1][0] - 70 if len(x) else -1]"
    )
    keys = 'features = ["heat", "load"]\nlow = [0, -0.5]\nhigh = 100\ncodebook = 2'
    card.write_text(f'module = "code.py:make"\nlabels = ["off", "alarm"]\n{keys}')
    np.save(sample, np.array([[[69, 0]], [[20, 0]]], "float32"))
    queries.write_text("q: certain(finally off) over ball(row, radius=2) for row in sample")
    outcome = cli("verify", card, sample, queries, "--calls", 100, "--counterexamples", found)
    assert outcome.status == 1 and "(off to alarm)" in outcome.out
    [[[heat, load]]] = w2f.read_sequences(found)
    assert 70 < heat <= 71 and -0.5 <= load <= 2


def test_tuning_certifies_an_image_that_one_pass_cannot(zoo, monkeypatch):
    network = w2f.Network.from_card(zoo / "mnist-4x32x1" / "network.toml")
    images = np.load(zoo / "mnist-4x32x1" / "train.npz")["arr_0"][:4]
    ball = "ball(row, radius=0.02, low=0, high=1)"
    text = f"q: certain(finally unchanged) over {ball} for row in sample"
    tuned = w2f.verify(network, images, text, calls=1)[0].network.low
    monkeypatch.setattr(leads, "MOST_TUNED", 0)
    assert tuned > w2f.verify(network, images, text, calls=1)[0].network.low
