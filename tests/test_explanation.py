import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from wfa2formal.alphabet import Alphabet
from wfa2formal.automata import Automaton, Observed, Provenance
from wfa2formal.errors import LimitError
from wfa2formal.explanation import MAX_TOKENS, Move, explain


@pytest.fixture
def automaton():
    """`good` takes 3/4 of q0 to q1, `bad` resets, and `the` stays, by a guess in q1."""
    final = np.array([[1, 0], [0.2, 0.8]])
    return Automaton(
        kind="wfa",
        task="classifier",
        alphabet=Alphabet(("good", "bad", "the")),
        labels=("no", "yes"),
        start=0,
        token_class=np.arange(3),
        row_of=np.array([[2, 0, 0], [1, 0, 1]]),
        rows=csr_array([[1, 0], [0, 1], [0.25, 0.75]]),
        row_source=np.array([[0, 0, 0], [0, 0, 2]]),
        top=np.array([0, 1]),
        scores=final,
        final=final,
        provenance=Provenance("test"),
        # Three visits to q0 and one to q1.
        observed=Observed(*np.array([[0, 0], [0, 2], [1, 0], [1, 1]]), ends=np.array([1, 1])),
    )


@pytest.fixture
def file(automaton, tmp_path):
    automaton.save(tmp_path / "mood.wfa")
    return tmp_path / "mood.wfa"


def test_a_reading_by_hand(automaton):
    reading = explain(automaton, "good the good bad")
    assert [step.label for step in reading.steps] == ["yes", "yes", "yes", "no"]
    assert [step.probability for step in reading.steps] == pytest.approx([0.6, 0.6, 0.75, 1])
    assert [step.shift for step in reading.steps] == pytest.approx([0.6, 0, 0.15, 0.75])
    assert [step.guessed for step in reading.steps] == [0, 0.75, 0, 0]
    assert list(reading.steps[2].states.items()) == [("q1", 0.9375), ("q0", 0.0625)]
    assert reading.steps[2].moves == [Move("q0", "no", "q1", "yes", 0.1875)]
    assert reading.movers == [3, 0, 2]


def test_influence_by_hand(automaton):
    assert explain(automaton).tokens == {
        "no": {"bad": pytest.approx(1 / 4 * 0.8)},
        "yes": {"good": pytest.approx(3 / 4 * 0.6)},
    }


def test_guessed_rows_have_no_influence(automaton):
    guessed = replace(automaton, row_source=np.array([[2, 0, 0], [0, 0, 0]]))
    assert explain(guessed).tokens["yes"] == {}


def test_an_empty_text_is_a_text(automaton):
    assert str(explain(automaton, "")).splitlines()[1].split() == ["0", "q0", "1.00"]


def test_an_overlong_text_is_refused(automaton):
    with pytest.raises(LimitError, match="shorter"):
        explain(automaton, ["the"] * (MAX_TOKENS + 1))


def test_the_command_prints_a_reading(cli, file):
    assert cli("explain", file, "good the").out.splitlines() == [
        "step  token  prediction  shift  guessed  states",
        "0                                        q0 1.00",
        "1     good   yes 0.60    0.60   0%       q1 0.75, q0 0.25",
        "2     the    yes 0.60    0.00   75%      q1 0.75, q0 0.25",
        "",
        "The tokens that moved the prediction most:",
        "good (step 1, shift 0.60)",
        "  0.75 from q0 (no) to q1 (yes)",
    ]
    assert json.loads(cli("explain", file, "bad", "--json").out)["steps"][0]["states"] == {"q0": 1}


def test_the_command_lists_influential_tokens(cli, file):
    assert cli("explain", file).out.splitlines()[1:] == ["no     bad 0.20", "yes    good 0.45"]


def test_the_command_names_a_strange_token(cli, file):
    outcome = cli("explain", file, "goood")
    assert outcome.status == 2
    assert "'goood'" in outcome.err


def test_explaining_does_not_load_torch(file):
    script = (
        "import sys, wfa2formal as w2f; w2f.explain(w2f.load(sys.argv[1]), 'good');"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, file]).returncode == 0
