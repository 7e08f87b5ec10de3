"""The shortcuts for thousands of labels change no answer."""

import numpy as np
import pytest

from wfa2formal.query.atoms import Dominant, Rank, Score, Versus
from wfa2formal.verification.walking import pick


def test_a_column_of_many_is_drawn_by_its_weight():
    columns, shares = [0, 127, 128, 1099], np.array([0.1, 0.2, 0.3, 0.4])
    weights = np.zeros((4000, 1100), np.float32)
    weights[:, columns] = 7 * shares
    drawn, counts = np.unique(pick(weights, np.random.default_rng(0)), return_counts=True)
    assert drawn.tolist() == columns
    assert counts / len(weights) == pytest.approx(shares, abs=0.025)


@pytest.mark.parametrize(
    "test",
    [
        Rank(0, "", "<=", 1),
        Rank(0, "", ">", 2),
        Dominant(0, ""),
        Dominant(0, "", 0.1),
        Score(0, "", ">=", 0.25),
        Versus(0, "", ">", 1, ""),
    ],
)
@pytest.mark.parametrize("share", [1e-4, 0.05])
def test_the_screen_passes_every_near_tie(test, share):
    rng = np.random.default_rng(0)
    exact = rng.choice([0, 1e-31, 0.15, 0.25], size=(3000, 3))
    scores = (exact * (1 + 4 * share * rng.uniform(-1, 1, exact.shape))).astype(np.float32)
    near = test.near_tie(scores.T, share * scores.T + 1e-30)
    screened = test.may_tie(scores, scores.argmax(axis=1), share)
    assert near.any() and screened[near].all() and not screened.all()
