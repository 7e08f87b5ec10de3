"""DOT files as AALpy, LearnLib and people write them."""

import pytest

from wfa2formal import check, export, read_aalpy_dot
from wfa2formal.errors import FileError

EDGES = "s0 -> s1 [label={}]; s0 -> s0 [label={}]; s1 -> s1 [label={}]; s1 -> s0 [label={}];"
PLAIN = EDGES.format(*"abab")
MEALY = EDGES.format('"a/on"', '"b/off"', '"a/same"', '"b/off"')
RING = "s1 [shape=doublecircle];"


@pytest.fixture
def read(tmp_path):
    def read(body, encoding="utf-8"):
        text = f"digraph {{\n__start0 [shape=none]; __start0 -> s0;\n{body}\n}}"
        (tmp_path / "a.dot").write_text(text, encoding, newline="\r\n")
        return read_aalpy_dot(tmp_path / "a.dot")

    return read


@pytest.mark.parametrize(
    ("body", "outputs"),
    [
        (f's0 [label="{{ s0 | off }}"]; s1 [label="s1|on"]; {RING} {PLAIN}', "on on off"),
        (f's0 [label="0 / off"]; s1 [label="1 / on"]; {RING} {PLAIN}', "on on off"),
        (
            f's0 [label=off]; s1 [label=on]; s2 [label=on]; s2 -> s2 [label="a, b"]; {PLAIN}',
            "on on off",
        ),
        (f"s0 [label=0]; s1 [label=1 shape=doublecircle]; {PLAIN}", "accept accept reject"),
        (f's1 [label="p|q" peripheries=2]; {PLAIN}', "accept accept reject"),
        (MEALY, "on same off"),
        (MEALY.replace("/", " / ").replace("same", "x/y:1"), "on x/y:1 off"),
        (MEALY.replace("same", "push(1)"), "on push(1) off"),
        ("s0 -> s0 [label=<a | b<br />x &amp;y>]".replace(" &", "&"), "x&y x&y x&y"),
        ('s0 -> s0 [label="a/x\\nb/y"]', "x x y"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_notations(read, body, outputs, encoding):
    assert read(body, encoding).predict_steps(["a a b"]) == [outputs.split()]


def test_a_dfa_may_have_slashes_in_its_inputs(read):
    dfa = read(RING + EDGES.format(*['"GET /a"', '"GET /b"'] * 2))
    assert dfa.predict([["GET /a"], ["GET /b"]]) == ["accept", "reject"]


def test_a_mealy_machine_is_checked_and_exported(read, tmp_path):
    machine = read(MEALY)
    results = check(
        machine,
        'twice: probability(finally same) over any{2}\nquiet: possible(eventually on) over "b"*',
    )
    assert (results["twice"].value, results["quiet"].verdict) == (pytest.approx(0.25), "violated")
    export(machine, tmp_path / "out")
    assert list((tmp_path / "out").glob("*.prism"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (RING + EDGES.format('"( / push(()"', "x", '") / pop(()"', "y"), "pushdown"),
        (RING + EDGES.format(*['"a, Z -> AZ"', '"b, A -> ε"'] * 2), "pushdown"),
        (RING + MEALY, 'doublecircle.*"input/output"'),
        (RING + 's0 [label="p|0"]; s1 [label="p|1"];' + PLAIN, "look like outputs"),
        (RING + EDGES.format(*['"a:0.5"'] * 4), "have probabilities"),
        ("s0 [label=off]; s1 [label=on];" + PLAIN, "names or outputs"),
        (MEALY + 's0 -> s1 [label="a/off"]', "ONFSM"),
        (MEALY.replace("a/same", "a"), "'a' from 's1' is not of the form"),
        (MEALY.replace("a/same", "c/same"), "no transition on"),
        (EDGES.format(*['"a:0.33"', '"a:0.66"'] * 2), "state 's0' on 'a' sum to 0.99"),
        (RING + PLAIN + "__start1 -> s1", "one edge from __start0"),
    ],
)
def test_what_fits_no_automaton_or_is_in_doubt_is_refused(read, body, message):
    with pytest.raises(FileError, match=message):
        read(body)
