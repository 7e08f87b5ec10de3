import numpy as np
import pytest

from tests.networks.styles import NAMES
from tests.networks.test_network import MOD, count_mod_3
from wfa2formal.errors import NetworkError
from wfa2formal.networks import Network


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda tokens: [0.5, 0.5], "2 values per input, but there are 3 labels"),
        (lambda tokens: "yes", "must give 3 numbers"),
        (lambda tokens: tokens.nothing, "failed .* AttributeError"),
        (lambda tokens: np.random.default_rng().normal(size=3), "different outputs"),
    ],
)
def test_a_faulty_function_is_refused(function, message):
    with pytest.raises(NetworkError, match=message):
        Network.from_function(function, **MOD)


@pytest.mark.parametrize("size", [2, 20_000])
def test_a_function_is_called_little_before_any_question(size):
    words, calls = [f"w{number}" for number in range(size)], []

    def function(tokens):
        calls.append(tokens)
        return count_mod_3(tokens)

    Network.from_function(function, vocabulary=words, labels=NAMES).bind([words[:2] * 9] * 300)
    assert len(calls) <= 250


def test_the_digest_of_a_function_is_the_one_that_saved_automata_hold():
    network = Network.from_function(
        lambda tokens: np.eye(2)[tokens.count("a") % 2], vocabulary=list("abc"), labels=["x", "y"]
    )
    assert network.digest.startswith("8b801547ee35419c")
