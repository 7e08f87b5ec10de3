"""Questions about each row, against brute force over each row's variants."""

import json
import random
from functools import cache
from string import ascii_lowercase

import jsonschema
import numpy as np
import pytest

import wfa2formal as w2f
from tests import oracles
from tests.report.test_formats import SCHEMA
from tests.verification import networks
from wfa2formal.alphabet import Alphabet
from wfa2formal.deadline import OutOfTime
from wfa2formal.errors import QueryError, SampleError
from wfa2formal.progress import Progress
from wfa2formal.query.groups import split_group
from wfa2formal.verification.rows import search

TOKENS, LABELS = "abcd", ["x", "y", "z"]
GROUPS = [["a", "b"], ["b", "c"]]
HEAD = f'groups alike = {json.dumps(GROUPS)}\ntokens pad = ["c", "d"]\n'


def closure(row, step, most):
    """Each variant, with its fewest edits."""
    found = {tuple(row): 0}
    for edits in range(1, most + 1):
        found = {new: edits for old in found for new in step(old)} | found
    return found


def swapped(row, most):
    def step(old):
        for at, word in enumerate(row):
            for mate in {mate for group in GROUPS if word in group for mate in group}:
                yield (*old[:at], mate, *old[at + 1 :])

    return closure(row, step, most)


def padded(variants, most, *, front=False):
    found = {}
    for pad in oracles.language(("repeat", ("set", ["c", "d"]), 0, most)):
        for text, edits in variants.items():
            longer = pad + text if front else text + pad
            found[longer] = min(found.get(longer, 99), edits + len(pad))
    return found


VARIANTS = {
    "row": lambda row: {tuple(row): 0},
    "row pad{0,3}": lambda row: padded({tuple(row): 0}, 3),
    "swaps(row, alike, edits=2)": lambda row: swapped(row, 2),
    "pad? swaps(row, alike, edits=1) pad?": lambda row: padded(
        padded(swapped(row, 1), 1), 1, front=True
    ),
    "near(row, edits=2, using=pad)": lambda row: closure(
        row, lambda it: oracles._edits(it, "cd"), 2
    ),
    '(row "d" | "c" "c" row)': lambda row: {("c", "c", *row): 2, (*row, "d"): 1},
}


def with_label(formula, label):
    if formula == ("label", "unchanged"):
        return ("label", label)
    return tuple(with_label(it, label) if isinstance(it, tuple) else it for it in formula)


@pytest.mark.parametrize("stepped", [True, False])
@pytest.mark.parametrize("pattern", VARIANTS)
def test_each_row_has_the_verdict_and_the_fewest_edits_of_brute_force(
    pattern, stepped, monkeypatch
):
    if len(pattern) % 2 == stepped:  # as if the rows had very many variants
        monkeypatch.setattr(search, "WIDE_BATCHES", 0)
        monkeypatch.setattr(search, "BATCH_ROWS", 7)
        monkeypatch.setattr(search, "TOKENS_FIRST", (0, 1, search.ONE_BATCH))
    rng = random.Random(pattern + str(stepped))
    machine = networks.elman(rng.randrange(99), tokens=4)
    network, run = machine.network(TOKENS, LABELS), cache(machine.run)
    if not stepped:
        network = w2f.Network.from_function(
            lambda text: list(run(tuple(text or "a"))[-1].scores.values()),
            vocabulary=list(TOKENS),
            labels=LABELS,
        )
    rows, same = (
        networks.texts(TOKENS, 12, longest=5, seed=rng.randrange(99)),
        ("label", "unchanged"),
    )
    cases = [("certain", ("finally", same)), ("possible", ("finally", ("not", same)))]
    for question in ["certain", "possible"] * 3:
        cases.append(
            (question, oracles.random_formula(rng, [*LABELS, "unchanged"], TOKENS, 2, leaf))
        )
    text = "\n".join(
        f"q{n}: {question}({oracles.formula_text(formula)}) over {pattern} for row in sample"
        for n, (question, formula) in enumerate(cases)
    )
    results = w2f.verify(network, rows, HEAD + text.replace('label("unchanged")', "unchanged"))
    assert results.surrogate is None
    for (question, formula), result in zip(cases, results, strict=True):
        for row, answer in zip(rows, result.rows, strict=True):
            own, variants = with_label(formula, run(tuple(row))[-1].top), VARIANTS[pattern](row)
            hits = {
                variant: edits
                for variant, edits in variants.items()
                if oracles.holds(own, run(variant)) == (question == "possible")
            }
            assert answer.verdict == (
                "holds" if bool(hits) == (question == "possible") else "violated"
            )
            assert answer.edits == min(hits.values(), default=None), (formula, row)
            assert not hits or hits[tuple(answer.witness)] == answer.edits
        share = np.mean([answer.verdict == "holds" for answer in result.rows])
        assert result.network.low == result.network.high == pytest.approx(share)
        assert (result.verdict, result.evidence) == (
            "holds" if share == 1 else "violated",
            "proved",
        )


def leaf(rng, labels, tokens):
    return rng.choice([("label", rng.choice(labels)), ("token", [rng.choice(tokens)])])


def spotter(words, vocabulary, **options):
    """Says `rude` of a text that has one of the words."""
    return w2f.Network.from_function(
        lambda text: [0.0, 1.0] if {*text} & {*words} else [1.0, 0.0],
        vocabulary=vocabulary,
        labels=["fine", "rude"],
        **options,
    )


def misspelt(text):
    for at in range(len(text) + 1):
        yield from (text[:at] + letter + text[at:] for letter in ascii_lowercase)
        if text[at : at + 1].strip():
            yield from (text[:at] + letter + text[at + 1 :] for letter in ("", *ascii_lowercase))
            if text[at + 1 : at + 2].strip():
                yield text[:at] + text[at + 1] + text[at] + text[at + 2 :]


@pytest.mark.parametrize("tokenizer", ["words", "characters"])
def test_typos_are_what_the_tokenizer_makes_of_every_misspelling(tokenizer):
    words = tokenizer == "words"
    vocabulary = ["?", *(["a", "at", "cat", "act", "dog", "dot"] if words else "acdt ")]
    rows = ["cat dog", "a act", "cta", "dog cot a", "at"]
    for word in vocabulary:
        network = spotter([word], vocabulary, unknown="?", tokenizer=tokenizer)
        query = "q: certain(finally unchanged) over typos(row, edits=1) for row in sample"
        for row, answer in zip(rows, w2f.verify(network, rows, query)["q"].rows, strict=True):
            read = [
                word
                in (it if it in vocabulary else "?" for it in (text.split() if words else text))
                for text in (row, *misspelt(row))
            ]
            assert answer.verdict == ("holds" if len({*read}) == 1 else "violated"), (word, row)


def test_a_comparison_is_about_the_share_of_rows(tmp_path):
    (tmp_path / "rows.txt").write_text("hi\nhi you\nyou\ndumb\n")
    claim = 'certain(finally unchanged) over swaps(row, alike, edits=1) for row in file("rows.txt")'
    (tmp_path / "q.wq").write_text(
        f'groups alike = [["you", "dumb"]]\np: {claim} >= 0.25\nq: {claim} > 0.25'
    )
    results = w2f.verify(spotter(["dumb"], ["hi", "you", "dumb"]), ["hi"], tmp_path / "q.wq")
    assert [result.verdict for result in results] == ["holds", "violated"]
    assert [row.witness for row in results["p"].rows] == [None, ["hi", "dumb"], ["dumb"], ["you"]]
    assert "row 2: hi [-you-] {+dumb+}  (fine to rude)" in str(results)
    for ending in "json", "html", "md", "xml":
        results.write(tmp_path / f"report.{ending}")
    record = json.loads((tmp_path / "report.json").read_text())
    jsonschema.validate(record, SCHEMA)
    assert [row["verdict"] for row in record["results"][0]["rows"]] == ["holds", *["violated"] * 3]
    assert "<del>you</del> <ins>dumb</ins>" in (tmp_path / "report.html").read_text()


def test_a_row_too_large_to_run_is_searched_and_never_said_to_hold():
    network = networks.lock([0, 1, 2, 3], 12).network("abcdefghijkl", ["shut", "open"])
    rows = [list("abcd"), list("ffff"), list("abc")]
    query = "q: certain(finally unchanged) over row any{0,9} for row in sample"
    [result] = w2f.verify(network, rows * 2, query, calls=1000)
    assert [row.verdict for row in result.rows[:3]] == ["unknown", "violated", "violated"]
    assert result.rows[2].witness == list("abcd") and "abcd" in "".join(result.rows[1].witness)
    assert (result.network.low, result.network.high) == (0, pytest.approx(1 / 3))
    for bound, accept, status in (
        (">= 0.3", [], 3),
        (">= 0.3", ["searched"], 0),
        ("< 0.3", ["searched"], 3),
    ):
        assert (
            w2f.verify(network, rows, f"{query} {bound}", calls=1000, accept=accept).status
            == status
        )


@pytest.mark.parametrize(
    "line", ["you thou dumb", "you, thou, dumb", "you\tthou\tdumb\t\t", '"you";"thou art";"dumb"']
)
def test_a_synonym_list_from_the_wild_is_usable(tmp_path, line):
    (tmp_path / "groups.txt").write_text(f"\ufeffzebra yak\r\n\r\n{line}\r\nalone\r\n")
    (tmp_path / "q.wq").write_text(
        'groups alike = file("groups.txt")\n'
        "q: certain(finally unchanged) over swaps(row, alike, edits=1) for row in sample"
    )
    [result] = w2f.verify(
        spotter(["dumb"], ["hi", "you", "dumb"]), ["hi", "hi you"], tmp_path / "q.wq"
    )
    assert [row.witness for row in result.rows] == [None, ["hi", "dumb"]]
    assert f"{4 - ('art' in line)} of the groups' 6 words" in result.notes[0]
    assert ("are several tokens and are left out" in result.notes[-1]) == ("art" in line)


@pytest.mark.parametrize(
    ("line", "entries"),
    [
        ("# good and bad words", []),
        ("#good words", []),
        ("#, good", []),
        ("#happy, good", ["#happy", "good"]),
        ("good fine # not bad", ["good", "fine"]),
        ("good, fine => bad", ["good", "fine", "bad"]),
        ("good -> bad", ["good", "bad"]),
        ("good: fine, bad", ["good", "fine", "bad"]),
        ("good\tfine,bad", ["good", "fine", "bad"]),
        ("good , fine", ["good", "fine"]),
        ("nyc\tnew york", ["nyc", "new york"]),
        ("new york, nyc", ["new york", "nyc"]),
        ("1,000 good", ["1,000", "good"]),
        ("1,000\tmany", ["1,000", "many"]),
        (". , ;", [".", ",", ";"]),
        ('"#", ",", "a ""b"""', ["#", ",", 'a "b"']),
        ('"good, bad', ['"good', "bad"]),
        pytest.param("x" * 200_000 + ", bad", ["x" * 200_000, "bad"], id="long"),
    ],
)
def test_the_entries_of_a_line_of_synonyms(line, entries):
    tokens = ("good", "fine", "bad", "new", "york", "york,", "nyc", "1,000", "#happy", *".,;")
    assert split_group(line, Alphabet(tokens)) == entries


def test_a_group_s_words_are_spelt_by_the_tokenizer():
    query = """groups g = [["You", "Dumb"], ["hi", "hi"]]
        q: certain(finally fine) over swaps(row, g, edits=1) for row in sample"""
    tokens = ["hi", "you", "dumb"]
    lowered = spotter(["dumb"], tokens, tokenizer=lambda text: text.lower().split())
    assert w2f.verify(lowered, ["Hi You"], query)["q"].witness == ["hi", "dumb"]
    [result] = w2f.verify(spotter(["dumb"], tokens), ["hi you"], query)
    assert "such as You, are tokens in lower case" in result.notes[1]


def test_an_unknown_word_of_a_row_is_swapped_as_it_was_written():
    network = spotter(["dumb"], ["?", "hi", "dumb"], unknown="?")
    query = """groups g = [["daft", "dumb"]]
        q: certain(finally fine) over swaps(row, g, edits=1) for row in sample"""
    rows = w2f.verify(network, iter(["hi daft", "hi tall"]), query)["q"].rows
    assert [row.witness for row in rows] == [["hi", "dumb"], None]


def test_bad_rows_and_groups_are_refused_with_their_cause():
    import torch

    class Tagger(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.rnn = torch.nn.Embedding(2, 3), torch.nn.GRU(3, 2, batch_first=True)

        def forward(self, tokens):
            return self.rnn(self.embed(tokens))[0][:, -1] * 5

    network = w2f.Network.from_module(
        Tagger(), vocabulary=["a", "b"], labels=["x", "y"], outputs="logits"
    )
    with pytest.raises(SampleError, match="Sequence 2 is empty"):
        w2f.verify(
            network, ["a", ""], "q: certain(finally unchanged) over row any for row in sample"
        )
    for query, cause in (
        ('groups g = [["A", "B"]]', "No word of these groups"),
        ('groups g = [["a"], ["b"]]', "No group has two"),
        ("q: certain(finally x) over any for row in sample", "must use `row`"),
        ("q: certain(finally x) over row for row in test", "from `sample` or"),
        ("q: certain(finally x) over swaps(row, g, edits=1) for row in sample", "No groups named"),
    ):
        with pytest.raises(QueryError, match=cause):
            w2f.verify(network, ["a"], query)


def test_typos_that_cost_two_edits_do_not_make_a_row_seem_too_large():
    words = [first + second for first, second in zip("cdefghijkl", "mnopqrstuv", strict=True)]
    query = "q: certain(finally unchanged) over typos(row, edits=2) for row in sample"
    network, row = spotter([], ["ab", *words]), " ".join(["ab"] * 80)
    [result] = w2f.verify(network, [row], query, exhaustive=1000, calls=1)
    assert result.verdict == "holds"


def test_an_empty_witness_gets_no_label_that_the_network_did_not_give(tmp_path):
    network = w2f.Network.from_function(
        lambda text: [text.count("a") / len(text)],
        vocabulary=["a", "b"],
        labels=["few", "many"],
        outputs="probabilities",
    )
    queries = """p: certain(finally many) over any{0,1}
        q: certain(finally unchanged) over row? for row in sample"""
    results = w2f.verify(network, ["a"], queries)
    [row] = results["q"].rows
    assert (row.witness, row.witness_label) == ([], None) and " to " not in str(results)
    assert [one.input for result in results for one in result.counterexamples] == [["b"]]
    for ending in "json", "html", "md", "xml":
        results.write(tmp_path / f"report.{ending}")


@pytest.mark.parametrize("tail", ['"a"{0,60}', '("a"{0,60} | "a"{0,50} "b")', '"a"*'])
def test_long_padding_fails_at_its_fewest_edits(tail):
    """The label flips at a sum of 40, where `a` is 1 and `b` is 5."""
    counter = networks.Machine(
        [0], lambda s, x: s + 1 + 4 * x[:, None], lambda s: (s >= 40) * [0, 2] + [1, 0]
    )
    rows = [["a"] * length for length in (1, 7, 20, 39, 45)]
    query = f"q: certain(finally unchanged) over row {tail} for row in sample"
    [result] = w2f.verify(counter.network("ab", "xy"), rows, query, calls=1000, states=2)
    wanted = [35, 29, 16, 1] if "b" in tail else [39, 33, 20, 1]
    assert [row.edits for row in result.rows] == [*wanted, None]
    assert [len(row.witness) - len(row.tokens) for row in result.rows[:4]] == wanted
    assert result.rows[4].verdict == ("unknown" if "*" in tail else "holds")


def test_witnesses_stand_when_the_time_runs_out(monkeypatch):
    def reach(self, share):
        if share > 0.4:  # some rows have a witness, and none is confirmed yet
            raise OutOfTime

    monkeypatch.setattr(Progress, "reach", reach)
    query = 'q: certain(always fine) over near(row, edits=1, using=["dumb"]) for row in sample'
    network = spotter(["dumb"], ["hi", "dumb"])
    [result] = w2f.verify(
        network, ["hi", "hi hi"] * 2, query, automaton=w2f.extract(network, ["hi"])
    )
    assert result.attempts[0].witnesses and "time budget" in result.notes[0]
