import numpy as np
import pytest

import wfa2formal as w2f
from tests.oracles import build_automaton
from wfa2formal.errors import AutomatonError
from wfa2formal.extraction.fidelity import mean_with_interval
from wfa2formal.extraction.holdout import hold_out
from wfa2formal.sequences import Sequences

SAMPLE = [["a", "b", "b"], ["b"]]


def last_token_network(task, labels=("no", "yes")):
    def answer(tokens):
        return [0.2, 0.8] if tokens[-1:] == ["a"] else [0.9, 0.1]

    return w2f.Network.from_function(answer, vocabulary=["a", "b"], labels=labels, task=task)


def seen_an_a(task):
    return build_automaton([[1, 0], [1, 1]], [0, 1], task=task)


@pytest.mark.parametrize(("task", "right", "predictions"), [("classifier", 1, 2), ("tagger", 2, 4)])
def test_each_task_is_compared_where_it_answers(task, right, predictions):
    fidelity = w2f.score(seen_an_a(task), last_token_network(task), SAMPLE)
    assert (fidelity.consistency_rate, fidelity.predictions) == (right / predictions, predictions)
    assert not fidelity.beats_constant


def test_the_confusion_has_the_networks_label_first():
    fidelity = w2f.score(seen_an_a("tagger"), last_token_network("tagger"), SAMPLE)
    assert fidelity.confusion == [[0, 0, 1], [0, 1, 2], [1, 1, 1]]
    assert (fidelity.constant_label, fidelity.constant_rate) == ("no", 0.75)


def test_another_networks_labels_are_refused():
    with pytest.raises(AutomatonError, match="labels"):
        w2f.score(seen_an_a("tagger"), last_token_network("tagger", ("x", "y")), SAMPLE)


def test_the_interval_covers_although_steps_of_a_sequence_agree():
    rng, owners, covered = np.random.default_rng(0), np.repeat(np.arange(80), 20), 0
    for _ in range(300):
        chance = rng.choice([0.6, 1.0], 80)[owners]
        _, low, high = mean_with_interval((rng.random(len(owners)) < chance) * 1.0, owners)
        covered += low <= 0.8 <= high
    assert 0.91 <= covered / 300 <= 0.99


def test_the_held_out_part_is_disjoint_from_the_rest():
    building, held_out = hold_out(Sequences.from_matrix(np.arange(3000)[:, None]), seed=1)
    assert len(held_out) == 300
    assert sorted([*building.tokens, *held_out.tokens]) == list(range(3000))
