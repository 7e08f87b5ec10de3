"""The command, the Python call and the test helper."""

import json
import time

import pytest

from tests.verification import networks
from wfa2formal import Network, assert_holds, extract, load, verify
from wfa2formal.errors import AutomatonError, UsageError

MODEL = """
def double(tokens):
    return [float("a a" in " ".join(tokens))]
"""
CARD = """
task = "classifier"
module = "model.py:factory"
vocabulary = "vocab.txt"
labels = "labels.txt"
"""
STAYS = "stays: certain(always (yes implies always yes))"


@pytest.fixture
def files(tmp_path, monkeypatch):
    contents = {
        "model.py": MODEL + "\ndef factory():\n    return double\n",
        "network.toml": CARD,
        "vocab.txt": "a\nb\n",
        "labels.txt": "no\nyes\n",
        "sample.txt": "\n".join(map(" ".join, networks.texts("ab", 60))),
        "q.wq": STAYS,
    }
    for name, text in contents.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return "verify", "network.toml", "sample.txt", "q.wq", "--calls", 2000


@pytest.fixture(scope="module")
def double():
    machine = networks.table([[1, 0], [2, 0], [2, 2]], [[3, 0], [3, 0], [0, 3]])
    return machine.network("ab", ("no", "yes")), networks.texts("ab", 60)


def test_the_command_saves_reports_and_resumes(cli, files, tmp_path):
    first = cli(*files, "--json", "--kind", "moore", "--save", "m.wfa", "--report", "r.xml")
    [record] = json.loads(first.out)["results"]
    assert (first.status, record["verdict"], record["evidence"]) == (3, "unknown", "searched")
    assert load("m.wfa").kind == "moore" and (tmp_path / "r.xml").exists()
    assert cli(*files, "--automaton", "m.wfa", "--accept", "searched").status == 0

    (tmp_path / "q.wq").write_text("never: certain(always no)")
    broken = cli(*files, "--automaton", "m.wfa", "--require", "proved")
    assert broken.status == 1 and "counterexample: a a" in broken.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--save", "sample.txt"], "sample.txt"),
        (["--save", "r.json", "--report", "r.json"], "r.json"),
        (["--samples", 0], "`samples`"),
        (["--top-k", 2], "top-k"),
    ],
)
def test_the_command_refuses_bad_options(cli, files, options, message):
    outcome = cli(*files, *options)
    assert (outcome.status, outcome.out) == (2, "") and message in outcome.err


def test_an_automaton_of_other_weights_is_refused(double):
    other = networks.table([[0, 1], [1, 0]], [[3, 0], [0, 3]]).network("ab", ("no", "yes"))
    with pytest.raises(AutomatonError, match="other weights"):
        verify(*double, STAYS, automaton=extract(other, double[1]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state": 4}, "Did you mean 'states'"),
        ({"require": "tested"}, "must be 'proved'"),
        ({"automaton": "m.wfa"}, "`load`"),
        ({"accept": "searched"}, "a list of"),
        ({"accept": ["tested"]}, "'searched' or 'estimated'"),
        ({"accept": ["searched"], "require": "proved"}, "forbids"),
        ({"calls": 0}, "`calls`"),
        ({"time_budget": 0}, "above 0"),
    ],
)
def test_bad_keywords_are_refused(double, options, message):
    with pytest.raises(UsageError, match=message):
        verify(*double, STAYS, **options)


def test_a_seed_gives_one_answer(double):
    queries = "p: probability(finally yes)\nw: possible(finally yes) over any{30}"
    first, again, other = (verify(*double, queries, seed=seed).results for seed in (1, 1, 2))
    assert [(one.network, one.witness) for one in first] == [
        (it.network, it.witness) for it in again
    ]
    assert first[1].witness != other[1].witness


def test_the_published_method_can_stand_in(double):
    results = verify(*double, "never: certain(always no)", method="paper", calls=2000)
    assert results.automaton.provenance.method == "paper" and results[0].witness == ["a", "a"]


def test_the_helper_passes_only_what_holds(double):
    assert assert_holds(*double, STAYS, calls=2000, exhaustive=0, accept=["searched"]).status == 0
    assert assert_holds(*double, "some: probability(finally yes) >= 0.1")[0].verdict == "holds"
    with pytest.raises(AssertionError, match=r"(?s)never: certain\(always no\).*example: a a\n"):
        assert_holds(*double, "never: certain(always no)")
    with pytest.raises(AssertionError, match="unknown"):
        assert_holds(*double, "close: probability(finally yes) >= 0.5")
    with pytest.raises(AssertionError, match="stays"):
        assert_holds(*double, STAYS, calls=2000, exhaustive=0)
    with pytest.raises(AssertionError, match="proof was required"):
        assert_holds(*double, "some: probability(finally yes) >= 0.1", require="proved")
    with pytest.raises(UsageError, match="could not fail"):
        assert_holds(*double, "number: probability(finally yes)")


def test_a_run_that_enumeration_settles_extracts_only_when_asked(double):
    results = verify(*double, "q: certain(always no) over any{1}\np: probability(yes) over any{2}")
    assert [(one.evidence, one.value) for one in results] == [("proved", None)] * 2
    assert results.surrogate is None and results.verification.calls < 100
    assert results.automaton.predict(["b a a", "a b a"]) == ["yes", "no"]


def test_the_time_budget_stops_a_slow_network(monkeypatch):
    """Each call of this function takes a second on a clock of the test's own."""
    calls = []
    monkeypatch.setattr(time, "monotonic", lambda: len(calls))
    network = Network.from_function(
        lambda tokens: calls.append(tokens) or [float(len(tokens) > 50)],
        vocabulary=list("abcdefgh"),
        labels=["no", "yes"],
    )
    before, queries = len(calls), "a: certain(always no) over any{6}\nb: probability(finally yes)"
    results = verify(network, networks.texts("abcdefgh", 5000), queries, time_budget=1000)
    assert len(calls) - before <= 1020
    assert (results["a"].evidence, results.status) == ("inconclusive", 3)


@pytest.mark.parametrize("option", ["--save", "--report"])
def test_no_output_replaces_a_file_that_the_queries_read(cli, files, tmp_path, option):
    (tmp_path / "words.md").write_text("a\n")
    (tmp_path / "q.wq").write_text('tokens w = file("words.md")\nq: certain(no) over w')
    outcome = cli(*files, option, "words.md")
    assert (outcome.status, (tmp_path / "words.md").read_text()) == (2, "a\n")
