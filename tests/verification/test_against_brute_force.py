"""Random queries on small networks, against every input run one at a time."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import binom

from tests import oracles
from tests.verification.random_claims import answered, mixed
from wfa2formal.verification.statistics.tally import Tally


def check_witness(case, result):
    if result.witness is not None:
        assert tuple(result.witness) in case.inputs
        holds = oracles.holds(case.formula, case.run(tuple(result.witness)))
        assert holds == (case.question == "possible") == result.replay.holds
        assert not result.shortest or len(result.witness) == case.shortest
    if result.proved_to_length is not None:
        assert case.shortest is None or result.proved_to_length < case.shortest


@pytest.mark.parametrize("seed", range(2))
def test_exhaustive_answers_are_exact(seed):
    for case, result in answered(seed, 40, poor=True):
        assert result.verdict == case.verdict, case.text
        check_witness(case, result)
        assert result.shortest == (result.witness is not None)
        if case.truth is not None:
            found = result.network
            assert result.evidence == "proved"
            assert found.low == found.estimate == found.high == pytest.approx(case.truth)


def test_no_verdict_is_wrong_on_2000_queries():
    outcomes = list(mixed(range(40)))
    missed = intervals = 0
    for case, result in outcomes:
        check_witness(case, result)
        assert result.verdict in ("unknown", case.verdict), case.text
        assert (result.verdict != "unknown") == (result.evidence in ("proved", "tested"))
        assert case.bound or result.evidence != "tested"
        if result.network is not None and not result.exhaustive:
            intervals += 1
            missed += not result.network.low <= case.truth <= result.network.high
    assert intervals > 900 and missed <= binom.ppf(0.99, intervals, 0.01)
    truths = Counter(case.verdict for case, _ in outcomes)
    verdicts = Counter(result.verdict for _, result in outcomes)
    assert len(outcomes) == 2000 and min(truths["holds"], truths["violated"]) > 700
    assert min(verdicts["holds"], verdicts["violated"]) > 500


@pytest.mark.parametrize("size", [1, 10, 200])
def test_the_interval_of_a_share_covers_at_every_rate(size):
    intervals = [Tally(size, size, hits).share() for hits in range(size + 1)]
    for rate in np.linspace(0, 1, 201):
        covers = [interval.low <= rate <= interval.high for interval in intervals]
        assert binom.pmf(np.arange(size + 1), size, rate) @ covers >= 0.99


def test_the_interval_of_a_mean_covers_a_skewed_distribution():
    rng, missed = np.random.default_rng(0), 0
    for _ in range(300):
        tally = Tally()
        tally.add(np.ones((100, 1), bool), np.where(rng.random(100) < 0.01, 100, 1))
        interval = tally.mean_steps(100)
        missed += not interval.low <= 1.99 <= interval.high
    assert missed <= 3
