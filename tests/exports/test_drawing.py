import random
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest

from tests import oracles
from wfa2formal.automata.building import from_arrays
from wfa2formal.exports import export
from wfa2formal.exports.drawing import COLOURS, draw, label_colours

NAMES = ["<unk>", "a|b", "\\N", "end\\", "&amp;", "{x}", "日本", '"', "two\nlines", "\x00"]
SHOWN = [*NAMES[:7], '"\\""', '"two\\nlines"', '"\\u0000"']


def rendered(text):
    """The lines of text in the picture."""
    svg = pygraphviz.AGraph(string=text).draw(format="svg", prog="dot")
    return [one.text for one in ElementTree.fromstring(svg).findall(".//{*}text")]


def edges_of(text):
    graph = pygraphviz.AGraph(string=text)
    return {tuple(edge): dict(edge.attr) for edge in graph.edges() if edge[0] != "start"}


def test_any_name_is_drawn_as_it_is(tmp_path):
    table = [range(len(NAMES))] + [[0] * len(NAMES)] * (len(NAMES) - 1)
    export(from_arrays(table, NAMES, tokens=NAMES, labels=NAMES), tmp_path, format="dot")
    lines = rendered((tmp_path / "automaton.dot").read_text("utf-8"))
    assert {*SHOWN, *(f"{name}:{name}" for name in SHOWN)} <= set(lines)


@pytest.mark.parametrize("kind", ["wfa", "moore"])
def test_every_step_has_its_edge(kind):
    automaton = oracles.random_automaton(random.Random(2), kind=kind)
    expected = {}
    for state in range(automaton.states):
        for token in "abc":
            for target, weight in oracles.successors(automaton, state, token).items():
                text = token if kind == "moore" else f"{token} ({float(weight):.2g})"
                expected.setdefault((f"q{state}", f"q{target}"), set()).add(text)
    labels = {ends: edge["label"] for ends, edge in edges_of(draw(automaton)).items()}
    split = {
        ends: it.partition(":")[0].replace(",", "\\n").split("\\n") for ends, it in labels.items()
    }
    assert {ends: set(parts) for ends, parts in split.items()} == expected


def test_a_large_automaton_says_what_is_left_out():
    table = np.random.default_rng(0).integers(30, size=(30, 2_000))
    machine = from_arrays(table, range(30), tokens=range(2_000), labels=range(30))
    text = draw(machine, states=range(5), path=[0, 20, 20], path_tokens=["x", "y"], most_edges=8)
    lines = rendered(text)
    assert "6 of the 30 states are drawn. The 8 busiest of 36 edges are drawn." in lines
    assert any(" more:" in line or line.startswith("more:") for line in lines)
    bold = {
        ends: edge["label"] for ends, edge in edges_of(text).items() if edge.get("penwidth") == "3"
    }
    assert bold == {("q0", "q20"): "1. x", ("q20", "q20"): "2. y"}
    assert sorted(fill for fill in label_colours(machine) if fill in COLOURS) == sorted(COLOURS)
