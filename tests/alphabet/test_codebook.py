import numpy as np

from wfa2formal.alphabet import learn_codebook


def test_a_codebook_does_not_depend_on_the_units():
    vectors = np.random.default_rng(0).normal(size=(600, 3)).astype(np.float32) * [1, 1, 0]
    units, origin = np.array([2.0**-6, 2.0**10, 1]), np.array([0, 0, 101_300.7])
    sample = (vectors * units + origin).astype(np.float32)
    plain, scaled = learn_codebook(vectors.astype(np.float32), 8, 0), learn_codebook(sample, 8, 0)
    np.testing.assert_allclose(scaled.codebook, plain.codebook * units + origin, rtol=1e-4)
    np.testing.assert_array_equal(scaled.encode([sample]).tokens, plain.encode([vectors]).tokens)
    assert np.ptp(plain.codebook[:, 0]) > 2
