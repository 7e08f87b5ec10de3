"""Sound bounds and weighted estimates, against sums that are worked out apart from them."""

import random
import re
from itertools import product

import numpy as np
import pytest

from tests import oracles
from tests.verification import networks
from tests.verification.random_claims import answered
from wfa2formal import extract, verify
from wfa2formal.deadline import OutOfTime
from wfa2formal.results import Doubt
from wfa2formal.verification import session
from wfa2formal.verification.stages import rare
from wfa2formal.verification.stages.sampling import TextTesting, UniformTesting
from wfa2formal.verification.statistics.outcomes import HIT
from wfa2formal.verification.statistics.sweep import Sweeper, drawn

LETTERS, LABELS = "abcdefgh", ("shut", "open")
SMALL = {"calls": 40_000, "samples": 400}
OPENS = 6 / 8**7  # the code has six places among twelve tokens, and cannot occur twice


@pytest.fixture(scope="module")
def lock():
    network = networks.lock([3, 1, 4, 0, 5, 2, 6], 8).network(LETTERS, LABELS)
    sample = networks.texts(LETTERS, 40) + [list("hdbeafcgh"), list("dbeafcg")] * 20
    automaton = extract(network, sample, kind="moore")

    def ask(query, **options):
        return verify(
            network, sample, f"q: {query}", **{"automaton": automaton, **SMALL, **options}
        )

    return ask


def writer(machine):
    """A language model over `a` and `b`, whose third label ends the text."""
    return machine.network("abz", "abz", task="language-model", end="z")


def test_a_rare_label_is_estimated_with_its_likeliest_inputs(lock):
    [result] = results = lock("probability(eventually open) over any{12}")
    found = result.network
    assert result.evidence == "estimated" and found.estimate == pytest.approx(OPENS, rel=0.1)
    assert 0.7 * OPENS < found.low < OPENS < found.high < 1.3 * OPENS
    assert 100 < found.effective_samples <= found.samples
    first = result.likeliest[0]
    assert (first.tokens, first.probability) == (list("dbeafcg"), pytest.approx(8**-7))
    assert "effective sample size" in str(results) and "e-06" in str(results)


def test_only_sound_bounds_give_a_verdict(lock):
    query = "probability(eventually open) over any{12}"
    [low], [high] = lock(f"{query} <= 1e-6"), lock(f"{query} <= 1e-5")
    assert (low.verdict, low.evidence) == ("violated", "proved")
    assert 1e-6 < low.network.low <= OPENS == pytest.approx(low.network.estimate, rel=0.1)
    assert (high.verdict, high.evidence) == ("unknown", "estimated")
    assert lock(f"{query} <= 1e-5", accept=["estimated"]).status == 0


def test_a_formula_that_is_rarely_false(lock):
    [result] = lock("probability(always shut) over any{12}")
    assert 1 - result.network.estimate == pytest.approx(OPENS, rel=0.1)
    assert result.network.low < 1 - OPENS < result.network.high < 1 and not result.likeliest


def test_a_rare_condition_after_given(lock):
    [result] = lock("probability(eventually open within 8 given eventually open) over any{12}")
    assert result.network.low < 1 / 3 < result.network.high < result.network.low + 0.25
    assert not result.doubts


def test_a_common_event_is_only_tested(lock):
    [result] = lock('probability(eventually token("a")) over any{12}')
    assert [one.method for one in result.attempts] == ["independent inputs"]


def test_a_required_proof_comes_from_unfolding(lock):
    query = 'probability(eventually token("a") within 2) over any{12} <= 0.5'
    assert lock(query)[0].evidence == "tested"
    [result] = lock(query, require="proved")
    assert (result.evidence, result.network.estimate) == ("proved", pytest.approx(15 / 64))


def test_a_blind_automaton_gives_no_false_interval(lock):
    blind = oracles.build_automaton([[0] * 8], [0], tokens=LETTERS, labels=LABELS)
    for seed in range(3):
        [result] = lock("probability(eventually open) over any{12}", automaton=blind, seed=seed)
        assert result.network.low <= OPENS <= result.network.high


def test_a_deadline_leaves_no_estimate_from_some_of_the_sweeps(lock, monkeypatch):
    sweep, sweeps = Sweeper.sweep, iter(range(12))

    def limited(*arguments):
        if next(sweeps, None) is None:
            raise OutOfTime
        return sweep(*arguments)

    monkeypatch.setattr(Sweeper, "sweep", limited)
    [result] = lock("probability(eventually open) over any{12}")
    assert result.evidence == "tested" and Doubt.OUT_OF_TIME in result.doubts
    assert 0 < result.network.low <= OPENS <= result.network.high


def test_degenerate_weights_give_no_estimate(lock, monkeypatch):
    sweep = Sweeper.sweep

    def lopsided(self, width, calls, rng=None, keeps=0):
        sums = sweep(self, width, calls, rng, keeps)
        sums.weight[HIT] *= rng.lognormal(sigma=4) if rng else 1
        return sums

    monkeypatch.setattr(Sweeper, "sweep", lopsided)
    [result] = lock("probability(eventually open) over any{12}")
    assert result.evidence == "tested" and Doubt.DEGENERATE_WEIGHTS in result.doubts


def test_a_chance_of_one_in_ten_to_the_sixteen_in_texts_of_any_length():
    """Each step is `a` with a chance of 1e-4. The sum is that of a chain on the run's length."""
    network = writer(networks.table([[0, 0, 0]], [np.log([1e-4, 0.7, 0.2999])]))
    steps = np.diag([1e-4] * 3, 1) + np.outer(np.ones(4), [0.7, 0, 0, 0])
    truth = np.linalg.solve(np.eye(4) - steps, [0, 0, 0, 1e-4])[0]
    run = 'token("a") and next (' * 3 + 'token("a")' + ")" * 3
    [result] = verify(
        network, ["a b"], f"q: probability(eventually ({run})) over generated", **SMALL
    )
    assert result.network.low < truth < result.network.high < 1.1 * truth < 1e-15
    assert result.likeliest[0].tokens == list("aaaa")


def test_scores_lead_where_the_automaton_has_never_been():
    """Only forty tokens with at least 36 `a` among them open it."""
    machine = networks.Machine(
        [0], lambda s, x: s + (x == 0)[:, None], lambda s: (s - 35.5) * [0, 0.2]
    )
    truth = (1 + 40 + 780 + 9880 + 91390) / 2**40
    query = "q: probability(finally open) over any{40}"
    [result] = verify(machine.network("ab", LABELS), ["a b b"], query, calls=100_000, samples=400)
    assert result.network.low < truth < result.network.high
    assert result.network.estimate == pytest.approx(truth, rel=0.1)


@pytest.fixture
def always_unfolding(monkeypatch):
    """With so few draws that testing decides little."""
    monkeypatch.setattr(session, "STAGES", [UniformTesting(), TextTesting(), rare.Unfolding()])
    monkeypatch.setattr(
        session, "telling_interval", lambda _, found: next(iter(found.intervals), None)
    )
    return {"require": "proved", "samples": 4}


@pytest.mark.parametrize("seed", range(3))
def test_bounds_over_patterns_hold_the_exact_share(seed, always_unfolding):
    widths = []
    for case, result in answered(seed, 60, poor=True, calls=100, **always_unfolding):
        if case.question == "probability" and case.truth is not None and result.network:
            assert result.network.low <= case.truth <= result.network.high, case.text
            assert result.verdict in ("unknown", case.verdict), case.text
            widths.append(result.network.high - result.network.low)
    assert len(widths) > 10 and min(widths) < 1e-6


@pytest.mark.parametrize(("seed", "calls"), [(0, 60), (1, 200), (2, 5000)])
def test_bounds_over_texts_hold_the_exact_sum(seed, calls, always_unfolding):
    """A random model, which ends every text after six tokens at the latest."""
    inner, rng = networks.elman(seed), random.Random(seed)
    machine = networks.Machine(
        np.zeros(5),
        lambda s, x: np.column_stack([inner.step(s[:, :4], x), s[:, 4] + 1]),
        lambda s: inner.output(s[:, :4]) + (s[:, 4:] >= 6) * [-500, -500, 0],
    )
    network, runs = writer(machine), []
    for text in (text for length in range(7) for text in product("ab", repeat=length)):
        steps = machine.run(text)
        scores = [dict.fromkeys("abz", 1 / 3), *(step.scores for step in steps)]
        runs.append(
            (steps, np.prod([it[token] for it, token in zip(scores, [*text, "z"], strict=True)]))
        )
    pairs = [
        [oracles.random_formula(rng, "abz", "ab", depth) for depth in (2, 1)] for _ in range(16)
    ]
    pairs = [
        (formula, given if at % 3 == 0 else ("true",)) for at, (formula, given) in enumerate(pairs)
    ]
    texts = (" given ".join(f"({oracles.formula_text(it)})" for it in pair) for pair in pairs)
    queries = "\n".join(
        f"q{at}: probability({it}) over generated >= 0.5" for at, it in enumerate(texts)
    )
    results, checked = verify(network, ["a b"], queries, calls=calls, **always_unfolding), 0
    for pair, result in zip(pairs, results, strict=True):
        if (truth := oracles.probability(runs, *pair)) is not None and result.network:
            assert result.network.low - 1e-15 <= truth <= result.network.high + 1e-15
            checked += result.evidence == "proved"
    assert checked >= 8


@pytest.mark.parametrize("count", [0.8, 3, 7.5])
def test_each_place_is_drawn_as_often_as_its_odds_say(count):
    rng, merits = np.random.default_rng(0), np.array([0, 30, 4, 4, 5, 9, 6, 6, 4, 5.0])
    totals, sizes = np.zeros(len(merits)), 0
    for _ in range(3000):
        cells, odds = drawn(merits, count, rng)
        totals[cells] += 1 / odds
        sizes += len(cells)
    errors = np.sqrt(merits.sum() / np.maximum(merits, 1) / count / 3000)  # at most
    assert (np.abs(totals / 3000 - np.sign(merits)) <= 3.5 * errors).all()
    assert sizes / 3000 == pytest.approx(count, rel=0.03)


def test_every_view_shows_a_small_number_as_such(lock, tmp_path):
    results = lock("probability(eventually open) over any{12} <= 1e-5")
    for suffix in ".html", ".md", ".xml", ".json":
        results.write(path := tmp_path / f"report{suffix}")
        assert re.search(r"2\.\d+e-06", path.read_text())
    assert "on a logarithmic scale" in (tmp_path / "report.html").read_text()


def test_a_late_event_is_not_lost_for_want_of_calls():
    """The texts never end, so a sweep must spread its calls over all 80 steps."""
    machine = networks.table([[0, 0]], [np.log([1e-3, 1 - 1e-3])])
    network = machine.network("ab", "ab", task="language-model")
    steps = np.array([[1 - 1e-3, 1e-3, 0], [1 - 1e-3, 0, 1e-3], [0, 0, 1]])
    truth = np.linalg.matrix_power(steps, 81)[0, 2]
    query = 'q: probability(eventually (token("a") and next token("a")) within 80) over generated'
    [result] = verify(network, ["b b"], query, calls=40_000, samples=100)
    assert result.evidence == "estimated" and result.network.low < truth < result.network.high
