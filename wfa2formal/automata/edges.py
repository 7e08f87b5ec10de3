"""A Moore machine as a transducer: `input:output` edges, where the output is the target's label."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from wfa2formal.automata.automaton import Automaton
from wfa2formal.errors import UsageError

TOKENS_SHOWN, EDGES_SHOWN = 5, 200  # a line, and a few screens


@dataclass(frozen=True)
class Edge:
    """All the tokens that lead from one state to another, commonest first."""

    source: int
    target: int
    tokens: tuple[str, ...]
    output: str

    @property
    def label(self) -> str:
        """Such as `determiner,noun:ng`. It is plain text, which each format must still escape."""
        inputs = ",".join(map(shown, self.tokens[:TOKENS_SHOWN]))
        hidden = len(self.tokens) - TOKENS_SHOWN
        return inputs + (f" and {hidden:,} more" if hidden > 0 else "") + f":{shown(self.output)}"


def shown(name: str) -> str:
    """A token, label or state as it stands, or quoted where it is invisible or would be misread."""
    if name and name.isprintable() and not set(name) & set(' ,:"'):
        return name
    return json.dumps(name, ensure_ascii=not name.isprintable())


def edges(machine: Automaton) -> Iterator[Edge]:
    """The edges of a Moore machine, in order of source and then of target."""
    if machine.kind != "moore":
        raise UsageError(
            "Only a Moore machine has `input:output` edges. Extract one with `--kind moore`."
        )
    by_count = np.argsort(-machine.token_counts, kind="stable")
    names = np.array(machine.alphabet.tokens, object)[by_count]
    for source in range(machine.states):
        targets = machine.rows.indices[machine.row_of[source, machine.token_class[by_count]]]
        order = np.argsort(targets, kind="stable")
        distinct, firsts = np.unique(targets[order], return_index=True)
        for target, tokens in zip(distinct, np.split(names[order], firsts[1:]), strict=True):
            yield Edge(source, int(target), tuple(tokens), machine.labels[machine.top[target]])


def edge_listing(machine: Automaton, *, most: int = EDGES_SHOWN) -> str:
    """The start state, then a line for each of the first `most` edges.

    >>> from wfa2formal import from_arrays
    >>> parity = from_arrays([[0, 1], [1, 0]], [0, 1], tokens="ab", labels=["even", "odd"])
    >>> print(edge_listing(parity, most=2))
    start: q0
    q0 --a:even--> q0
    q0 --b:odd--> q1
    ... (the first 2 edges)
    """
    listed = list(islice(edges(machine), most + 1))
    lines = [f"start: {shown(machine.state_name(machine.start))}"]
    for edge in listed[:most]:
        source, target = (shown(machine.state_name(end)) for end in (edge.source, edge.target))
        lines.append(f"{source} --{edge.label}--> {target}")
    if len(listed) > most:
        lines.append(f"... (the first {most:,} edges)")
    return "\n".join(lines)
