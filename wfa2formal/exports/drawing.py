"""A picture of an automaton, as DOT text."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.automata import Automaton
from wfa2formal.automata.edges import TOKENS_SHOWN, Edge, shown
from wfa2formal.exports.commentary import token_weights

MAX_DRAWN_STATES, MAX_DRAWN_EDGES = 100, 200  # Graphviz takes minutes over many more

# Paul Tol's "light" scheme: distinct to colour-blind readers, and pale enough for black text.
COLOURS = ("#77aadd", "#ee8866", "#eedd88", "#44bb99", "#ffaabb", "#99ddff", "#bbcc33", "#aaaa00")
NO_COLOUR = "#eeeeee"

_LONGEST_NAME, _LINE, _WEIGHTED_TOKENS = 32, 30, 3  # larger labels push the states far apart
_PATH_STYLE = 'color="#000000", fontcolor="#000000", penwidth=3'


def label_colours(automaton: Automaton) -> list[str]:
    """A fill for each label. With more labels than colours, only the most visited get one."""
    use = np.bincount(automaton.top, automaton.visits + 1, len(automaton.labels))
    coloured = np.sort(np.argsort(-use, kind="stable")[: len(COLOURS)]).tolist()
    fills = dict(zip(coloured, COLOURS, strict=False))
    return [fills.get(label, NO_COLOUR) for label in range(len(automaton.labels))]


def draw(
    automaton: Automaton,
    *,
    states: Iterable[int] | None = None,
    path: Sequence[int] = (),
    path_tokens: Sequence[str] = (),
    most_edges: int = MAX_DRAWN_EDGES,
    notes: Sequence[str] = (),
) -> str:
    """DOT text for some states, by default the start and the most visited, and the edges between.

    `path` lists the states of a run to highlight, and `path_tokens` what it reads: one fewer.
    Its states and steps are always drawn. The caption gives `notes`, and what was left out.
    """
    if states is None:
        busiest = np.lexsort((-automaton.visits, np.arange(automaton.states) != automaton.start))
        states = busiest[:MAX_DRAWN_STATES].tolist()
    drawn = np.array(sorted({*states, *path}), np.int64)
    traffic = _traffic(automaton, drawn)
    chosen = _busiest_edges(traffic, most_edges)
    steps: dict[tuple[int, int], list[str]] = defaultdict(list)
    for number, token in enumerate(path_tokens, 1):
        steps[path[number - 1], path[number]].append(f"{number}. {_name(token)}")

    edge_counts = int(chosen.sum()), int(np.count_nonzero(traffic))
    caption = [*notes, *_omissions(automaton, len(drawn), *edge_counts)]
    lines = [
        "digraph automaton {",
        '  graph [rankdir=LR, fontname="Helvetica", fontsize=11, nslimit=5, mclimit=0.5];',
        '  node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11];',
        '  edge [color="#777777", fontcolor="#444444", fontname="Helvetica", fontsize=9];',
    ]
    if caption:
        wrapped = (line for note in caption for line in textwrap.wrap(note, 100))
        lines.append(f"  label={_quoted(*wrapped)};")
    if automaton.start in drawn:
        lines += ['  start [shape=point, fillcolor="#000000"];', f"  start -> q{automaton.start};"]
    fills = label_colours(automaton)
    for state in drawn.tolist():
        top = automaton.top[state]
        text = _quoted(_name(automaton.state_name(state)), _name(automaton.labels[top]))
        style = f", {_PATH_STYLE}" if state in path else ""
        lines.append(f'  q{state} [label={text}, fillcolor="{fills[top]}"{style}];')
    for source, wanted in zip(drawn.tolist(), chosen, strict=True):
        targets = [target for target in drawn[wanted].tolist() if (source, target) not in steps]
        for target, text in zip(targets, _edge_labels(automaton, source, targets), strict=True):
            lines.append(f"  q{source} -> q{target} [label={text}];")
    for (source, target), read in steps.items():
        text = _quoted(*read[:TOKENS_SHOWN], *_more(len(read) - TOKENS_SHOWN))
        lines.append(f"  q{source} -> q{target} [label={text}, {_PATH_STYLE}];")
    return "\n".join([*lines, "}", ""])


def _traffic(automaton: Automaton, drawn: np.ndarray) -> np.ndarray:
    """(drawn, drawn) how much each edge would be used; above 0 wherever there is an edge."""
    use = np.bincount(automaton.token_class, automaton.token_counts + 0.5)
    places = np.repeat(np.arange(len(drawn)), automaton.classes), automaton.row_of[drawn].ravel()
    mixture = csr_array((np.tile(use, len(drawn)), places), (len(drawn), automaton.rows.shape[0]))
    return (mixture @ automaton.rows)[:, drawn].toarray() * (automaton.visits[drawn, None] + 1)


def _busiest_edges(traffic: np.ndarray, most: int) -> np.ndarray:
    """Each state's busiest way in comes first, so that no state floats free."""
    arriving = traffic * ~np.eye(len(traffic), dtype=bool)
    vital = (arriving > 0) & (arriving == arriving.max(axis=0, initial=0))
    chosen = np.zeros(traffic.size, bool)
    chosen[np.lexsort((-traffic.ravel(), ~vital.ravel()))[:most]] = True
    return chosen.reshape(traffic.shape) & (traffic > 0)


def _omissions(automaton: Automaton, states: int, edges: int, all_edges: int) -> list[str]:
    parts = []
    if states < automaton.states:
        parts.append(f"{states:,} of the {automaton.states:,} states are drawn.")
    if edges < all_edges:
        parts.append(f"The {edges:,} busiest of {all_edges:,} edges are drawn.")
    return [" ".join(parts)] if parts else []


def _edge_labels(automaton: Automaton, source: int, targets: list[int]) -> Iterable[str]:
    """The commonest tokens for each target, with those that mostly go there first."""
    if not targets:
        return
    for target, weight in zip(targets, token_weights(automaton, source, targets), strict=True):
        ids = np.flatnonzero(weight)
        use = (automaton.token_counts[ids] + 1) * weight[ids]
        ids = ids[np.lexsort((-use, weight[ids] < 0.5))]
        if automaton.kind == "moore":
            tokens = tuple(map(_clipped, automaton.alphabet.decode(ids.tolist())))
            edge = Edge(source, target, tokens, _clipped(automaton.labels[automaton.top[target]]))
            yield _quoted(*textwrap.wrap(edge.label, _LINE, break_long_words=False))
        else:
            first = ids[:_WEIGHTED_TOKENS]
            tokens = tuple(map(_name, automaton.alphabet.decode(first)))
            listed = (f"{token} ({p:.2g})" for token, p in zip(tokens, weight[first], strict=True))
            yield _quoted(*listed, *_more(len(ids) - len(first)))


def _more(hidden: int) -> list[str]:
    return [f"and {hidden:,} more"] if hidden > 0 else []


def _clipped(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."


def _name(name: str) -> str:
    return shown(_clipped(name))


def _quoted(*lines: str) -> str:
    """A DOT string of some lines. Graphviz reads backslash codes and entities even in quotes."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'
