import numpy as np
import pytest
from scipy.sparse import csr_array

from wfa2formal.automata.ranking import Ranker


@pytest.mark.parametrize(("labels", "depth"), [(3, 1), (3, 3), (400, 1), (400, 3), (400, 60)])
def test_ranking_a_few_labels_agrees_with_sorting_them_all(labels, depth):
    rng = np.random.default_rng(0)
    # Small integers tie often, and a mixture's best label is often no state's favourite.
    final = rng.integers(50, size=(6, labels)).astype(np.float32)
    weights = rng.integers(3, size=(40, 6)) * (rng.random((40, 6)) < 0.6)
    weights[:, 0] += ~weights.any(axis=1)
    wanted = [sorted(range(labels), key=lambda it: -row[it])[:depth] for row in weights @ final]
    assert Ranker(final, depth)(csr_array(weights / 8)).tolist() == wanted
