import numpy as np
import pytest

import wfa2formal as w2f
from wfa2formal.deadline import Deadline
from wfa2formal.extraction import observing
from wfa2formal.extraction.budget import TimeBudget
from wfa2formal.extraction.job import Focus, Job
from wfa2formal.extraction.observing import observe
from wfa2formal.options import ExtractionOptions


def test_a_peak_is_not_lost_in_a_state_that_no_input_reaches():
    keys = {"vocabulary": ["a", "b"], "labels": ["no", "yes"]}
    network = w2f.Network.from_function(
        lambda it: [0.05, 0.95] if "b" in it else [0.9, 0.1], **keys
    )
    sample = network.alphabet.encode(["a a", "a b"])
    budget = TimeBudget(network, sample, Deadline())
    job = Job(network, sample, sample, ExtractionOptions(), Focus(), budget)
    scores = [[0.9, 0.1], [0.05, 0.95]]
    cut_off = w2f.from_arrays([[0, 0], [1, 1]], scores, tokens="ab", labels=network.labels)

    def locate(chunk):
        outputs = network.answers(chunk, every_prefix=True)
        return np.array(outputs.top), outputs

    claims = "low: certain(always score(yes) < 0.9)\nlabel: certain(always no)"
    results = w2f.check(observe(job, cut_off, locate), claims)
    assert [result.verdict for result in results] == ["unknown", "unknown"]


@pytest.mark.parametrize("kind", ["wfa", "moore"])
def test_a_label_that_a_black_box_shows_only_inside_an_input_is_counted(kind, monkeypatch):
    def scores(text):
        return np.eye(3)[2 if list(text[-7:]) == code else int(text[-1:] == ["a"])]

    monkeypatch.setattr(observing, "CHEAP_TOKENS", 0)
    letters, code = list("abcdefgh"), list("hgfedcb")
    sample = np.random.default_rng(0).choice(letters, (2000, 12)).tolist()
    sample[7][3:10] = code
    network = w2f.Network.from_function(scores, vocabulary=letters, labels=["no", "yes", "alarm"])
    claims = "any: certain(always not alarm)\nseen: probability(eventually alarm) <= 0"
    results = w2f.check(w2f.extract(network, sample, kind=kind), claims)
    assert results["any"].verdict != "holds"
    assert results["seen"].value == pytest.approx(1 / 2000)


def test_rare_errors_of_a_black_box_s_automaton_do_not_add_up_along_long_inputs():
    letters, endings = list("abcdefgh"), ("abc", "hhgg", "fdfe")
    sample = np.random.default_rng(1).choice(letters, (1000, 80)).tolist()
    network = w2f.Network.from_function(
        lambda text: [float("".join(text[-4:]).endswith(endings))],
        vocabulary=letters,
        labels=["no", "yes"],
    )
    machine = w2f.extract(network, sample, kind="moore")
    share = np.mean([any(ending in "".join(text) for ending in endings) for text in sample])
    assert w2f.check(machine, "q: probability(eventually yes)")["q"].value == pytest.approx(share)
