import pytest

import wfa2formal as w2f


def test_a_moore_machine_of_the_chunker_answers_as_its_network(ask, zoo):
    network = w2f.Network.from_card(zoo / "chunker" / "network.toml")
    sample = w2f.read_sequences(zoo / "chunker" / "train.txt")
    automaton = w2f.extract(network, sample, kind="moore", states=64)
    for formula, count in [
        ("eventually PP", 37),
        ("finally NP", 48),
        ("eventually (PP and next NP)", 24),
    ]:
        result = ask(automaton, f'q: probability({formula}) over ["DT", "JJ", "NN", "IN"]{{3}}')[
            "q"
        ]
        assert result.value == pytest.approx(count / 64, abs=2 / 64)
