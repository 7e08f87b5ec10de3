"""Claims about a network that reads real-valued vectors."""

import json

import numpy as np
import pytest

from wfa2formal import Network, verify

SAMPLE = np.random.default_rng(0).normal([75, 101_300], [10, 800], (300, 4, 2)).astype("float32")
HOTTEST = SAMPLE[..., 0].max()


def alarm_above(degrees):
    return Network.from_function(
        lambda steps: [float(len(steps) > 0 and steps[-1][0] >= degrees)],
        features=2,
        codebook=4,
        labels=["ok", "alarm"],
    )


def ask(network, query, **options):
    return verify(network, SAMPLE, f"q: {query}", calls=500, states=4, **options)


def test_the_one_raw_vector_that_breaks_a_claim_is_its_witness(tmp_path):
    [result] = results = ask(alarm_above(HOTTEST), "certain(always ok)")
    assert (result.verdict, result.evidence) == ("violated", "proved")
    assert result.witness == SAMPLE[SAMPLE[..., 0] == HOTTEST].tolist()
    assert f"counterexample: [{HOTTEST!s}, " in str(results)
    for ending in "html", "md", "xml", "json":
        results.write(tmp_path / f"report.{ending}")
    assert (
        json.loads((tmp_path / "report.json").read_text())["results"][0]["witness"]
        == result.witness
    )


@pytest.mark.parametrize("pattern", ["any{2}", '"c0" any', "others"])
def test_the_codebook_proves_nothing_of_other_vectors(pattern):
    text = f"tokens others = any - codebook\nq: certain(always ok) over {pattern}"
    [result] = verify(alarm_above(1000), SAMPLE, text, calls=500, states=4)
    assert (result.verdict, result.evidence) == ("unknown", "searched")
    assert (result.proved_to_length, result.network) == (None, None)


def test_a_named_vector_is_not_its_neighbours():
    assert (
        ask(alarm_above(HOTTEST), 'certain(always ok) over ["c0", "c1", "c2", "c3"] any{0}')[
            0
        ].verdict
        == "holds"
    )
    [result] = ask(alarm_above(HOTTEST), "certain(always ok) over codebook{1,3}")
    assert (result.verdict, result.network.samples) == ("holds", 4 + 16 + 64)


def test_a_witness_from_the_codebook_is_in_the_users_units():
    [result] = results = ask(alarm_above(60), "possible(finally alarm) over any{6}")
    assert np.shape(result.witness) == (6, 2) and result.witness[-1][0] >= 60
    assert result.witness[0] in results.automaton.alphabet.codebook.tolist()


def test_a_number_is_about_raw_vectors_or_says_that_it_is_not():
    [seen] = ask(alarm_above(85), "probability(finally alarm)")
    [listed] = ask(alarm_above(85), "probability(finally alarm) over any{2}")
    assert seen.network.estimate == np.mean(SAMPLE[:, -1, 0] >= 85)
    assert listed.network.samples == 16 and "codebook alone" in listed.notes[0]
