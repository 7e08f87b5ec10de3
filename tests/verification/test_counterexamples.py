import csv
import json
from itertools import product

import pytest

import wfa2formal as w2f
from tests import oracles
from tests.verification import networks


@pytest.mark.parametrize(
    "formula", [("finally", ("label", "x")), ("always", ("not", ("label", "y")), None)]
)
@pytest.mark.parametrize("longest", [4, 8])
def test_a_set_that_is_run_gives_its_shortest_counterexamples(formula, longest):
    machine = networks.elman(3)
    query = f"q: certain({oracles.formula_text(formula)}) over any{{1,{longest}}}"
    [result] = w2f.verify(machine.network("abc", "xyz"), ["a"], query)
    inputs = (text for length in range(1, longest + 1) for text in product("abc", repeat=length))
    failing = {
        text: run[-1].top for text in inputs if not oracles.holds(formula, run := machine.run(text))
    }
    found = {tuple(one.input): one.label for one in result.counterexamples}
    assert found.items() <= failing.items() and (len(failing) > 1000) == (longest == 8)
    assert list(map(len, found)) == list(map(len, failing))[:1000]
    assert result.attempts[0].witnesses == len(failing)


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_the_file_reads_back_and_its_text_stays_text(tmp_path, ending):
    tokens = ["=1+1", "'", "@x", "-", "a b", 'say "no",', "line\nbreak", "text", "é", "007"]
    network = w2f.Network.from_function(
        lambda text: [0.0, 1.0], vocabulary=tokens, labels=["ok", "=bad"]
    )
    results = w2f.verify(network, [["text"]], "q: certain(finally ok) over any{0,2}")
    results.write_counterexamples(path := tmp_path / f"found.{ending}")
    wanted = [list(text) for length in range(3) for text in product(tokens, repeat=length)]
    assert sorted(map(list, w2f.read_sequences(path))) == sorted(wanted)
    if ending == "csv":
        with path.open(encoding="utf-8-sig", newline="") as stream:
            assert not any(
                cell.startswith(("=", "+", "-", "@")) for row in csv.reader(stream) for cell in row
            )
    else:
        assert json.loads(path.read_text().splitlines()[-1])["label"] == "=bad"


def test_a_very_long_counterexample_reads_back(tmp_path):
    token, limit = "long" * 40_000, csv.field_size_limit()
    network = w2f.Network.from_function(
        lambda text: [0, 1], vocabulary=[token], labels=["ok", "no"]
    )
    results = w2f.verify(network, [[token]], "q: certain(finally ok) over any")
    results.write_counterexamples(tmp_path / "found.csv")
    assert list(w2f.read_sequences(tmp_path / "found.csv")) == [[token]]
    assert csv.field_size_limit() == limit


def test_a_table_holds_tokens_that_no_text_file_can(tmp_path):
    tokens = ["nul\0", "\ud800"]
    network = w2f.Network.from_function(lambda text: [0, 1], vocabulary=tokens, labels=["ok", "no"])
    results = w2f.verify(network, [tokens], "q: certain(finally ok) over any")
    results.write_counterexamples(tmp_path / "found.csv")
    assert sorted(w2f.read_sequences(tmp_path / "found.csv")) == [[token] for token in tokens]
