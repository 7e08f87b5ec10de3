import json
from collections import Counter
from itertools import product

import jsonschema
import numpy as np
import pytest
import torch

import wfa2formal as w2f
from tests.report.test_formats import SCHEMA
from tests.verification import networks
from wfa2formal.errors import NetworkError, SampleError
from wfa2formal.report.spelling import percent

TOKENS, LABELS = "abc", ["x", "y", "z"]
INPUTS = [text for length in range(1, 5) for text in product(TOKENS, repeat=length)]


def two(**options):
    """The second lists its tokens and labels in another order."""
    old, new = networks.elman(0), networks.elman(1)
    return (
        old,
        new,
        old.network(TOKENS, LABELS, **options),
        new.network("cab", LABELS[::-1], **options),
    )


def test_agree_and_other_match_brute_force():
    old, new, network, other = two()
    conditions = {
        "agree": lambda one, two: one.top == two.top,
        "x and other(not y)": lambda one, two: one.top == "x" and two.top != "y",
        'other(score(x) > 0.4 and token("a"))': lambda _, two: (
            two.scores["x"] > 0.4 and two.token == "a"
        ),
        "rank(z) <= 2 and other(rank(z) > 1)": lambda one, two: (
            min(one.scores, key=one.scores.get) != "z" != two.top
        ),
        "dominant(y, margin=0.2)": lambda one, _: (
            one.scores["y"] >= 0.2 + max(one.scores["x"], one.scores["z"])
        ),
    }
    text = "\n".join(
        f"q{n}: probability(finally ({it})) over any{{1,4}}" for n, it in enumerate(conditions)
    )
    results = w2f.verify(network, networks.texts(TOKENS, 20), text, against=other)
    for truth, result in zip(conditions.values(), results, strict=True):
        share = np.mean([truth(old.run(text)[-1], new.run(text)[-1]) for text in INPUTS])
        assert 0 < share < 1 and result.network.estimate == pytest.approx(share)


def test_each_network_is_unchanged_from_its_own_label():
    _, new, network, other = two()
    rows = networks.texts(TOKENS, 20)
    query = 'q: certain(finally other(unchanged)) over row "a" for row in sample'
    found = w2f.verify(network, rows, query, against=other)["q"].rows
    kept = [new.run(row)[-1].top == new.run([*row, "a"])[-1].top for row in rows]
    assert [row.verdict == "holds" for row in found] == kept and len({*kept}) == 2


@pytest.mark.parametrize("task", ["classifier", "tagger"])
def test_compare_reads_every_row_and_finds_a_shortest_difference(task, tmp_path):
    old, new, network, other = two(task=task)
    sample, judged = networks.texts(TOKENS, 300), slice(-1 if task == "classifier" else 0, None)

    def differs(text):
        return [step.top for step in old.run(text)[judged]] != [
            step.top for step in new.run(text)[judged]
        ]

    found = w2f.compare(network, other, sample)
    assert found.rows == [number for number, row in enumerate(sample, 1) if differs(row)]
    assert found.disagreement == len(found.rows) / 300 and found.status == 1
    assert differs(found.witness) and len(found.witness) == len(next(filter(differs, INPUTS)))
    tops = [(old.run(row)[judged], new.run(row)[judged]) for row in sample]
    pairs = Counter(
        (a.top, b.top) for own, others in tops for a, b in zip(own, others, strict=True)
    )
    own, changed = next(pair for pair in pairs if len({*pair}) == 2)
    share = pairs[own, changed] / sum(pairs[own, label] for label in LABELS)
    line = (
        f"{own} becomes {changed}: {pairs[own, changed]} ({percent(share)} of the first network's"
    )
    assert line in str(found)
    for ending in "json", "html", "md", "xml":
        found.write(tmp_path / f"report.{ending}")
        assert f"{len(found.rows)}" in (tmp_path / f"report.{ending}").read_text()
    record = json.loads((tmp_path / "report.json").read_text())
    jsonschema.validate(record, SCHEMA)
    assert (record["rows"], record["witness"]) == (found.rows, found.witness)


def test_compare_finds_a_difference_outside_the_sample():
    tokens = "abcdefghij"
    network, other = (
        networks.lock(code, 10).network(tokens, ["agree", "open"])
        for code in ([0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 6])
    )
    found = w2f.compare(network, other, networks.texts(tokens, 100))
    assert (found.rows, found.status) == ([], 1) and "".join(found.witness) in ("abcdef", "abcdeg")


class Gru(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = torch.nn.Embedding(3, 4), torch.nn.Linear(4, 3, bias=False)
        self.rnn = torch.nn.GRU(4, 4, batch_first=True)

    def forward(self, ids):
        return self.head(self.rnn(self.embed(ids))[0][:, -1])


def test_networks_without_an_output_for_the_empty_input_are_stepped_together():
    torch.manual_seed(0)
    module, machine = Gru(), networks.elman(0)
    network = w2f.Network.from_module(module, vocabulary=[*TOKENS], labels=LABELS)
    other, query = machine.network(TOKENS, LABELS), "q: probability(finally agree) over any{1,4}"
    results = w2f.verify(network, ["a"], query, against=other)
    assert "is stepped" in results.verification.network_description
    tops = (module(torch.tensor([[*map(TOKENS.index, text)]])).argmax() for text in INPUTS)
    same = [LABELS[top] == machine.run(it)[-1].top for top, it in zip(tops, INPUTS, strict=True)]
    assert results["q"].network.estimate == pytest.approx(np.mean(same))
    with pytest.raises(SampleError, match="is empty"):
        rows = "q: certain(finally unchanged) over row for row in sample"
        w2f.verify(other, [["a"], []], rows, against=network)


def test_networks_are_alike_only_by_proof():
    network, twin = (networks.elman(0).network(TOKENS, LABELS) for _ in range(2))
    sample = networks.texts(TOKENS, 30)
    assert w2f.compare(network, network, sample).status == 0
    found = w2f.compare(network, twin, sample, calls=2000, states=4)
    assert (found.status, found.witness, found[0].evidence) == (3, None, "searched")


def test_tokens_that_one_lacks_are_its_unknown():
    keys = {"labels": ["fine", "rude"], "unknown": "?"}
    old = w2f.Network.from_function(
        lambda text: [float("?" in text)], vocabulary=["?", "hi"], outputs="probabilities", **keys
    )
    new = w2f.Network.from_function(
        lambda text: [float("?" in text)],
        vocabulary=["yo", "hi", "?"],
        outputs="probabilities",
        **keys,
    )
    found = w2f.compare(old, new, ["hi hi", "hi yo", "hi what"])
    assert (found.rows, found.witness) == ([2], ["yo"])


def test_different_labels_are_refused():
    network, other = (networks.elman(0).network(TOKENS, labels) for labels in (LABELS, "xyw"))
    with pytest.raises(NetworkError, match="only the other has 'w'"):
        w2f.compare(network, other, ["a"])


def finder(word, vocabulary, **keys):
    return w2f.Network.from_function(
        lambda tokens: [float(word in tokens)],
        vocabulary=vocabulary,
        labels=["no", "yes"],
        outputs="probabilities",
        **keys,
    )


def agreement(network, other, sample):
    query = "q: certain(finally (agree and yes)) over row for row in sample"
    return [row.verdict for row in w2f.verify(network, sample, query, against=other)["q"].rows]


def test_ids_stay_the_first_network_s_when_the_other_lacks_a_token():
    network, other = finder("b", ["a", "b", "c"]), finder("b", ["b", "c"])
    assert agreement(network, other, np.array([[1], [2]])) == ["holds", "violated"]


def test_each_network_normalises_a_token_by_its_own_vocabulary():
    keys = {"unknown": "?", "normalise": True}
    network, other = finder("ok", ["a", "ok", "?"], **keys), finder("OK", ["a", "OK", "?"], **keys)
    assert agreement(network, other, ["a OK", "ok", "Ok", "a"]) == [*["holds"] * 3, "violated"]


def test_a_marker_of_one_network_is_no_input_to_the_pair():
    tokens = ["<pad>", "a", "?"]
    network, other = (finder("?", tokens, unknown="?", padding=it) for it in (None, "<pad>"))
    query = "q: certain(finally agree) over any{1,2}"
    assert w2f.verify(network, ["a <pad>"], query, against=other)["q"].verdict == "holds"


def test_tokenizers_of_one_name_must_split_alike():
    network = finder("b", ["a", "b"], tokenizer=lambda text: text.split())
    other = finder("b", ["a", "b"], tokenizer=lambda text: text.split()[:2])
    assert agreement(network, other, ["a b"]) == ["holds"]
    with pytest.raises(SampleError, match="split 'a a b' differently"):
        agreement(network, other, ["a a b"])


def test_two_steppers_with_finitely_many_states_are_proved_alike():
    class Count:
        def __init__(self, modulus, dtype):
            self.modulus, self.dtype = modulus, dtype

        def initial_state(self, count):
            return np.zeros(count, self.dtype)

        def step(self, states, tokens):
            return (states + (tokens == 0)) % self.modulus

        def output(self, states):
            return np.eye(2)[states.astype(int) % 2]

    network, other = (
        w2f.Network.from_stepper(it, vocabulary=["a", "b"], labels=["even", "odd"])
        for it in (Count(2, np.int16), Count(6, np.float32))
    )
    found = w2f.compare(network, other, ["a b", "b"], calls=2000)
    assert (found.status, found[0].evidence) == (0, "proved")
