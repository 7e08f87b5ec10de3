"""What the states and transitions of a small model stand for, in real tokens and labels."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.automata import Automaton
from wfa2formal.exports.documents import Document
from wfa2formal.exports.names import quoted
from wfa2formal.markov import END, NONE
from wfa2formal.markov.kernels import Kernel

_TOKENS_LISTED, _EXAMPLE_TOKENS = 4, 8  # a comment stays on its line


def token_weights(automaton: Automaton, source: int, targets: list[int]) -> np.ndarray:
    """(targets, tokens) the probability that a token leads from `source` to a target."""
    used, row = np.unique(automaton.row_of[source], return_inverse=True)
    return automaton.rows[used][:, targets].toarray().T[:, row[automaton.token_class]]


def state_notes(document: Document) -> list[str]:
    automaton, model, layout = document.automaton, document.model, document.layout
    product, notes = layout.product, []
    parts = {"pattern": product.pattern_state, "formula": product.monitor_state}
    # State 0, before any token, is a pattern or formula state of its own even in a plain model.
    parts = {name: part for name, part in parts.items() if len(set(part[layout.kept[1:]])) > 1}
    for state in layout.kept.tolist():
        own, node = int(product.automaton_state[state]), int(product.node[state])
        places = "".join(f", {name} state {part[state]}" for name, part in parts.items())
        start = f"{_state_name(automaton, own)}, before any token"
        notes.append(
            _described(product.kernel, node) + places + _example(automaton, own) if state else start
        )
    for state, node in enumerate(layout.terminal_node.tolist(), len(notes)):
        if node != NONE:
            notes.append(f"the input has ended in {_described(product.kernel, node)}")
        elif "end" in model.labels:
            notes.append("the input has ended with no token")
        else:
            notes.append(next(document.meanings[n] for n, on in model.labels.items() if on[state]))
    return notes


def choice_notes(document: Document) -> list[str]:
    """For each choice of an MDP, the tokens that make it."""
    automaton, model = document.automaton, document.model
    group, notes = document.layout.product.kernel.group, []
    for token, state in zip(model.choice_token, model.choice_state, strict=True):
        if token in (END, NONE):
            notes.append("")
            continue
        rows = automaton.row_of[model.automaton_state[state], automaton.token_class]
        alike = (group == group[token]) & (rows == rows[token])
        notes.append(_listed(automaton, alike * (automaton.token_counts + 1)))
    return notes


def branch_notes(document: Document) -> dict[tuple[int, int], str]:
    """For the source and target of each transition of a chain, what takes it."""
    automaton, layout = document.automaton, document.layout
    product, seen = layout.product, automaton.observed
    counted = product.kernel.rows is not automaton.rows  # a kernel of observed counts has its own
    notes: dict[tuple[int, int], str] = {}
    for source, state in enumerate(layout.kept.tolist()):
        moves = product.moves(np.array([state]))
        move, targets, _ = product.steps(moves)
        own, arrivals = int(product.node[state]), product.node[targets]
        if seen is not None and counted:
            here, shape = seen.source == own, (len(seen.ends), len(automaton.alphabet))
            counts = csr_array((seen.count[here], (seen.target[here], seen.token[here])), shape)
            weights = counts[arrivals].toarray()
        else:
            weights = token_weights(automaton, own, arrivals.tolist()) * (
                automaton.token_counts + 1
            )
        totals: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(len(automaton.alphabet)))
        for group, target, weight in zip(moves.group[move], targets, weights, strict=True):
            totals[int(layout.place[target])] += weight * (product.kernel.group == group)
        notes |= {(source, target): _listed(automaton, total) for target, total in totals.items()}
        if layout.ending[state] != NONE:
            end = source, len(layout.kept) + int(layout.ending[state])
            notes[end] = f"{notes[end]}, or the end" if end in notes else "the end"
    return notes


def _listed(automaton: Automaton, weights: np.ndarray) -> str:
    """The tokens that have a weight, heaviest first."""
    tokens = np.flatnonzero(weights)
    first = tokens[np.argsort(-weights[tokens], kind="stable")[:_TOKENS_LISTED]]
    more = f" and {len(tokens) - len(first):,} more" if len(tokens) > len(first) else ""
    return ", ".join(map(quoted, automaton.alphabet.decode(first))) + more


def _state_name(automaton: Automaton, state: int) -> str:
    name = automaton.state_name(state)
    return name if automaton.state_names is None else quoted(name)


def _described(kernel: Kernel, node: int) -> str:
    state, label = int(kernel.nodes.state[node]), kernel.automaton.labels[kernel.nodes.top[node]]
    return f"{_state_name(kernel.automaton, state)}, top {quoted(label)}"


def _example(automaton: Automaton, state: int) -> str:
    if automaton.examples is None or not 0 < len(automaton.examples[state]) <= _EXAMPLE_TOKENS:
        return ""
    text = quoted(" ".join(automaton.alphabet.decode(automaton.examples[state])))
    return f"; the network is there after {text}"
