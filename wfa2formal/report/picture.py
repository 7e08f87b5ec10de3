"""The drawing of an automaton as SVG: all of a small one, or the busiest part of a large one."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from markupsafe import Markup
from pygraphviz import AGraph

from wfa2formal.automata import Automaton
from wfa2formal.checking import Result
from wfa2formal.exports.drawing import draw
from wfa2formal.report.states import busiest

WHOLE_STATES = 12  # up to this size every state is drawn
EXCERPT_STATES = 7
MAX_PATH_STEPS = 12
_WHOLE_EDGES = {"moore": 36, "wfa": 18}  # a weighted edge takes four lines of text
_EXCERPT_EDGES = 10
_PAGE_WIDTH, _PAGE_HEIGHT = 680, 820  # in points


@dataclass(frozen=True)
class Picture:
    svg: Markup
    width: int  # in points
    states: list[int]
    omissions: str
    marked: Result | None  # the result whose witness is marked
    marked_steps: int


def picture(automaton: Automaton, results: Iterable[Result] = ()) -> Picture:
    """Marks the path of the first counterexample, or else of the first witness."""
    walked = [result for result in results if result.witness and result.witness_path]
    marked = min(walked, key=lambda result: result.verdict != "violated", default=None)
    path, tokens = (marked.witness_path or (), marked.witness or []) if marked else ((), [])
    whole, states = automaton.states <= WHOLE_STATES, busiest(automaton)
    if not whole:
        path, tokens = path[: MAX_PATH_STEPS + 1], tokens[:MAX_PATH_STEPS]
        states = list(dict.fromkeys([*path, *states]))[: max(EXCERPT_STATES, len(set(path)))]
    edges = _WHOLE_EDGES[automaton.kind] if whole else _EXCERPT_EDGES
    graph = AGraph(draw(automaton, states=states, path=path, path_tokens=tokens, most_edges=edges))
    omissions = graph.graph_attr.get("label") or ""
    graph.graph_attr.update(label="", bgcolor="transparent", ranksep=0.3)
    layouts = (_laid_out(graph, direction) for direction in ("LR", "TB"))
    svg, width, _ = min(layouts, key=lambda it: max(it[1] / _PAGE_WIDTH, it[2] / _PAGE_HEIGHT, 1))
    return Picture(svg, width, states, omissions, marked, len(tokens))


def _laid_out(graph: AGraph, direction: str) -> tuple[Markup, int, int]:
    graph.graph_attr["rankdir"] = direction
    document = graph.draw(format="svg", prog="dot").decode()
    # Graphviz has escaped the labels. Its titles would show its own names for the nodes.
    svg = re.sub(r"<title>.*?</title>|<!--.*?-->", "", document[document.index("<svg") :])
    width, height = map(int, re.findall(r'"(\d+)pt"', svg)[:2])
    return Markup(svg), width, height
