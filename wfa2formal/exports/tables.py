"""The tables that map exported names and numbers back to the automaton."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from wfa2formal.automata import Automaton
from wfa2formal.exports.documents import Document, label_names


def names_table(automaton: Automaton, actions: list[str]) -> Iterator[str]:
    """JSON with a line for each label, state and token."""
    labels = zip(automaton.labels, label_names(automaton), strict=True)
    classes = automaton.token_class.tolist()
    tokens = zip(automaton.alphabet.tokens, actions, classes, strict=True)
    tables = {
        "labels": [{"label": label, "name": name} for label, name in labels],
        "states": [_state(automaton, state) for state in range(automaton.states)],
        "tokens": [{"token": token, "name": name, "class": kind} for token, name, kind in tokens],
    }
    for opening, (title, records) in zip("{,,", tables.items(), strict=True):
        yield f'{opening}\n"{title}": [\n' + ",\n".join(map(json.dumps, records)) + "\n]"
    yield "\n}\n"


def _state(automaton: Automaton, state: int) -> dict[str, Any]:
    examples = automaton.examples
    return {
        "name": automaton.state_name(state),
        "top": automaton.labels[automaton.top[state]],
        "example": None if examples is None else automaton.alphabet.decode(examples[state]),
    }


def states_table(document: Document) -> Iterator[str]:
    """JSON with a list for each fact about a model's states and choices."""
    model = document.model
    columns = {"automaton_state": model.automaton_state}
    if model.kind == "mdp":
        columns |= {"first_choice": model.choice_offsets[:-1], "choice_token": model.choice_token}
    yield f'{{\n"first_ended_state": {len(document.layout.kept)}'
    for title, values in columns.items():
        yield f',\n"{title}": {json.dumps(values.tolist(), separators=(",", ":"))}'
    yield "\n}\n"
