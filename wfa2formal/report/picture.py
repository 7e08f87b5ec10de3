"""The drawing of an automaton as SVG: all of a small one, or the busiest part of a large one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup
from pygraphviz import AGraph

from wfa2formal.automata import Automaton
from wfa2formal.exports.drawing import draw
from wfa2formal.report.spelling import name
from wfa2formal.report.states import busiest
from wfa2formal.results import Result

WHOLE_STATES = 12  # up to this size every state is drawn
EXCERPT_STATES = 7
MAX_PATH_STEPS = 12
_WHOLE_EDGES = {"moore": 36, "wfa": 18}  # a weighted edge takes four lines of text
_EXCERPT_EDGES = 8
_PAGE_WIDTH, _PAGE_HEIGHT = 860, 820  # in points: a drawing of this size still fits legibly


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
    path, tokens = (marked.witness_path or (), _tokens(marked)) if marked else ((), [])
    whole, states = automaton.states <= WHOLE_STATES, busiest(automaton)
    if not whole:
        path, tokens = path[: MAX_PATH_STEPS + 1], tokens[:MAX_PATH_STEPS]
        states = _excerpt(automaton, path, states)
    edges = _WHOLE_EDGES[automaton.kind] if whole else _EXCERPT_EDGES
    dot = draw(automaton, states=states, path=path, path_tokens=tokens, most_edges=edges)
    graph = AGraph(string=dot)  # its attributes are gone once it is freed
    omissions = graph.graph_attr.get("label") or ""
    layouts = (_laid_out(dot, direction) for direction in ("LR", "TB"))
    svg, width, _ = min(layouts, key=lambda it: max(it[1] / _PAGE_WIDTH, it[2] / _PAGE_HEIGHT, 1))
    return Picture(svg, width, states, omissions, marked, len(tokens))


def _tokens(result: Result) -> list[str]:
    return [step if isinstance(step, str) else name(step) for step in result.witness or ()]


def _excerpt(automaton: Automaton, path: Sequence[int], by_use: list[int]) -> list[int]:
    """The path, then the busiest state of each label that it lacks, then other busy states."""
    kept = dict.fromkeys(path or [automaton.start])
    leaders = {automaton.top[state]: state for state in reversed([*kept, *by_use])}
    ranked = sorted(by_use, key=lambda state: leaders[automaton.top[state]] != state)
    return list(kept | dict.fromkeys(ranked))[: max(EXCERPT_STATES, len(kept))]


@contextmanager
def _quiet() -> Iterator[None]:
    """The font library inside pygraphviz's wheel complains on stderr of newer systems' settings."""
    with os.fdopen(os.dup(2), "wb") as stderr, Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)


def _laid_out(dot: str, direction: str) -> tuple[Markup, int, int]:
    graph = AGraph(string=dot)
    graph.graph_attr.update(label="", bgcolor="transparent", ranksep=0.3, rankdir=direction)
    for edge in graph.edges():
        # The marked path is the one with a pen of its own, and a high weight keeps it straight.
        edge.attr.update(arrowsize=0.6, weight=20 if edge.attr["penwidth"] else 1)
        # Short lines keep the drawing narrow, and the indent keeps a label off an upright edge.
        label = re.sub(r"[^\\]{12,}?,(?!\d)", r"\g<0>\\n", edge.attr["label"] or "")
        edge.attr["label"] = "  " * (direction == "TB") + label
    with _quiet():
        document = graph.draw(format="svg", prog="dot").decode()
    # Graphviz has escaped the labels. Its titles would show its own names for the nodes.
    svg = re.sub(r"<title>.*?</title>|<!--.*?-->", "", document[document.index("<svg") :])
    width, height = map(int, re.findall(r'"(\d+)pt"', svg)[:2])
    return Markup(svg), width, height
