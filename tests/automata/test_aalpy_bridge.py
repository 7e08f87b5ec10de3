import itertools
import random
import sys

import pytest

from tests import oracles
from wfa2formal import check
from wfa2formal.automata import aalpy_bridge, machines
from wfa2formal.automata.aalpy_bridge import from_aalpy, read_aalpy_dot, to_aalpy
from wfa2formal.cli.automaton_file import open_automaton
from wfa2formal.errors import AutomatonError, FileError, LimitError, UsageError

aalpy = pytest.importorskip("aalpy", reason="AALpy is not installed")

INPUTS = [0, "a b", "<é>", "x->y", "a|b", "\\n"]
TEXTS = list(itertools.product(INPUTS, repeat=3))
START = '__start0 [label="", shape=none]; __start0 -> s0;'


def machine(kind, inputs=INPUTS):
    random.seed(3)
    outputs = {} if kind == "dfa" else {"custom_output_alphabet": [7, "on|off", "two words"]}
    return aalpy.generate_random_deterministic_automata(
        kind, 6, len(inputs), 3, custom_input_alphabet=inputs, **outputs
    )


def last_output(theirs, text):
    output = theirs.execute_sequence(theirs.initial_state, text)[-1]
    return ("reject", "accept")[output] if isinstance(theirs, aalpy.Dfa) else str(output)


@pytest.mark.parametrize("kind", ["dfa", "moore"])
def test_objects_and_files_answer_as_aalpy_does(kind, tmp_path):
    theirs = machine(kind)
    theirs.initial_state = theirs.states[3]
    theirs.save(tmp_path / "my-model")
    expected = [last_output(theirs, text) for text in TEXTS]
    texts = [list(map(str, text)) for text in TEXTS]
    assert len(set(expected)) > 1
    for ours in from_aalpy(theirs), open_automaton(tmp_path / "my-model.dot"):
        assert ours.predict(texts) == expected
        assert [last_output(to_aalpy(ours), text) for text in texts[:50]] == expected[:50]


def test_a_weighted_automaton_becomes_an_mdp():
    ours = oracles.random_automaton(random.Random(1))
    theirs = to_aalpy(ours)
    assert theirs.initial_state is theirs.states[ours.start]
    for (number, state), token in itertools.product(enumerate(theirs.states), "abc"):
        onward = {theirs.states.index(to): weight for to, weight in state.transitions[token]}
        assert onward == pytest.approx(oracles.successors(ours, number, token))
        assert state.output == ours.labels[ours.top[number]]


def test_a_missing_transition_rejects_or_is_named():
    dfa = aalpy.Dfa.from_state_setup({"s": (True, {"a": "t"}), "t": (True, {"b": "s"})})
    assert from_aalpy(dfa).predict(["a b", "b", "a a b"]) == ["accept", "reject", "reject"]
    moore = aalpy.MooreMachine.from_state_setup({"s": (1, {"a": "t"}), "t": (2, {"b": "s"})})
    with pytest.raises(AutomatonError, match="State 's' has no transition on 'b'"):
        from_aalpy(moore)


def test_outputs_that_print_alike_are_not_merged():
    moore = aalpy.MooreMachine.from_state_setup({"s": (1, {"a": "t"}), "t": ("1", {"a": "s"})})
    with pytest.raises(AutomatonError, match="Two labels are called '1'"):
        from_aalpy(moore)


def both_ways(theirs, tmp_path):
    theirs.save(tmp_path / "model")
    return from_aalpy(theirs), read_aalpy_dot(tmp_path / "model.dot")


def test_a_mealy_machine_gives_each_step_its_edges_output(tmp_path):
    theirs = machine("mealy", INPUTS[:-1])
    texts = list(itertools.product(INPUTS[:-1], repeat=3))
    expected = [list(map(str, theirs.execute_sequence(theirs.initial_state, it))) for it in texts]
    for ours in both_ways(theirs, tmp_path):
        assert ours.predict_steps([list(map(str, text)) for text in texts]) == expected


def stochastic(kind):
    """From s, the chance to reach t with the output "yes" is 0.25 a step; t then stays."""
    if kind == "StochasticMealyMachine":
        s, t = map(aalpy.StochasticMealyState, "st")
        s.transitions["step"] = [(s, "no", 0.5), (s, "other", 0.25), (t, "yes", 0.25)]
        t.transitions["step"] = [(t, "yes", 1.0)]
    else:
        s, t = map(aalpy.MdpState if kind == "Mdp" else aalpy.McState, "st", ["no", "yes"])
        for state, onward in (s, [(s, 0.75), (t, 0.25)]), (t, [(t, 1.0)]):
            state.transitions = {"step": onward} if kind == "Mdp" else onward
    return getattr(aalpy, kind)(s, [s, t])


@pytest.mark.parametrize("kind", ["Mdp", "MarkovChain", "StochasticMealyMachine"])
def test_stochastic_models_keep_their_probabilities(kind, tmp_path):
    for ours in both_ways(stochastic(kind), tmp_path):
        (result,) = check(ours, 'q: probability(finally yes) over "step"{2}')
        assert result.value == pytest.approx(1 - 0.75**2)


def test_other_machines_are_refused_by_name(tmp_path):
    random.seed(0)
    onfsm = aalpy.generate_random_ONFSM(3, 2, 3, multiple_out_prob=1)
    brackets = aalpy.Sevpa.create_daisy_hypothesis(
        aalpy.SevpaState("q0", True), aalpy.SevpaAlphabet(["x"], ["("], [")"])
    )
    for theirs, name in (onfsm, "ONFSM"), (brackets, "pushdown"):
        with pytest.raises(UsageError, match=type(theirs).__name__):
            from_aalpy(theirs)
        theirs.save(tmp_path / "other")
        with pytest.raises(FileError, match=name):
            read_aalpy_dot(tmp_path / "other.dot")


def test_a_file_as_an_editor_saves_it_needs_no_aalpy(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "aalpy.automata", None)
    text = f"""\ufeff// by hand
    digraph g {{ {START} s0 [label="{{ s0 | off }}"]; s1 [label="s1|on"]
      s0 -> s1 -> s0 [label=flip] }}"""
    (tmp_path / "a.DOT").write_text(text, "utf-8", newline="\r\n")
    ours = open_automaton(tmp_path / "a.DOT")
    assert ours.predict(["flip", "flip flip"]) == ["on", "off"]
    with pytest.raises(UsageError, match="pip install"):
        to_aalpy(ours)


def test_a_dfa_that_accepts_nothing(tmp_path):
    (tmp_path / "a.dot").write_text(f"digraph {{ {START} s0 -> s0 [label=a] }}")
    assert read_aalpy_dot(tmp_path / "a.dot").predict(["a"]) == ["reject"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid DOT"),
        ("digraph { s0 -> ", "not valid DOT"),
        ("digraph { s0 -> s0 [label=a] }", "one edge from __start0"),
        (f"digraph {{ {START} s0 -> s1 }}", "needs its input"),
        (f"digraph {{ {START} s0 -> {{s0 s1}} [label=a] }}", "two edges for 'a'"),
        (f'digraph {{ {START} s0 [label="s0|x"]; s0 -> s1 [label=a] }}', "'s1' has no output"),
        (f"digraph {{ {START} s0 [shape=doublecircle] }}", "no transition"),
    ],
)
def test_broken_files_are_named(tmp_path, text, message):
    (tmp_path / "a.dot").write_text(text)
    with pytest.raises(FileError, match=f"a.dot.*{message}"):
        read_aalpy_dot(tmp_path / "a.dot")


def test_limits(tmp_path, monkeypatch):
    theirs = machine("dfa")
    ours = from_aalpy(theirs)
    theirs.save(tmp_path / "a")
    for module in aalpy_bridge, machines:
        monkeypatch.setattr(module, "MAX_TABLE_CELLS", 35)
    monkeypatch.setattr(aalpy_bridge, "MAX_DOT_BYTES", 10)
    for convert, given in (
        (from_aalpy, theirs),
        (to_aalpy, ours),
        (read_aalpy_dot, tmp_path / "a.dot"),
    ):
        with pytest.raises(LimitError):
            convert(given)
