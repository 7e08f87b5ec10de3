"""JANI, with a location for each state, labels as transient variables, and the properties."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any, BinaryIO

import numpy as np

from wfa2formal.exports.documents import Document, NamedProperty
from wfa2formal.exports.formats import ModelFormat
from wfa2formal.exports.text import numerals, row_texts, write_text


def write(document: Document, stream: BinaryIO) -> None:
    write_text(_text(document), stream)


def _text(document: Document) -> Iterator[str]:
    model = document.model
    yield "{\n"
    yield from (f'"{key}": {json.dumps(value)},\n' for key, value in _frame(document).items())
    yield f'"automata": [{{"name": "automaton", "initial-locations": ["s{model.initial}"],\n'
    yield '"locations": ['
    yield from map(str.__add__, _separators(), _locations(document))
    yield '\n],\n"edges": ['
    yield from _edges(document)
    yield "\n]}]\n}\n"


def _separators() -> Iterator[str]:
    return chain(["\n"], repeat(",\n"))


def _frame(document: Document) -> dict[str, Any]:
    """Everything but the automaton."""
    model = document.model
    actions = document.actions[0] if model.kind == "mdp" else []
    variables = [
        *((name, "bool", False, document.meanings[name]) for name in model.labels),
        *((name, "real", 0, "the tokens read") for name in document.rewards),
    ]
    return {
        "jani-version": 1,
        "name": document.name,
        "metadata": {"description": "\n".join(document.heading)},
        "type": model.kind,
        "features": ["derived-operators", "state-exit-rewards"],
        "actions": [{"name": name} for name in actions],
        "variables": [
            {"name": name, "type": kind, "transient": True, "initial-value": zero, "comment": about}
            for name, kind, zero, about in variables
        ],
        "properties": list(map(_property, document.questions)),
        "system": {
            "elements": [{"automaton": "automaton"}],
            "syncs": [{"synchronise": [name], "result": name} for name in actions],
        },
    }


def _locations(document: Document) -> Iterator[str]:
    values = np.full(document.model.states, "", object)
    for name, members in document.model.labels.items():
        values[members] += f', {{"ref": "{name}", "value": true}}'
    if document.model.kind == "dtmc":  # converted for PRISM, rewards on a chain's edges are ignored
        values += _earnings(document)
    for state, listed in enumerate(values):
        labels = f', "transient-values": [{listed[2:]}]' if listed else ""
        yield f'{{"name": "s{state}"{labels}}}'


def _earnings(document: Document) -> np.ndarray:
    """For each choice, its rewards as assignments, each after a comma."""
    listed = np.full(document.model.choices, "", object)
    for name, reward in document.rewards.items():
        listed += f', {{"ref": "{name}", "value": ' + numerals(reward) + "}"
    return listed


def _edges(document: Document) -> Iterator[str]:
    model = document.model
    extras = np.full(model.choices, "", object)
    if model.kind == "mdp":
        names, numbers = document.actions
        extras = np.array([f', "action": "{name}"' for name in names], object)[numbers]
    branch = '{{"location": "s{1}", "probability": {{"exp": {0}}}}}'
    edge = '{}{{"location": "s{}"{}, "destinations": [{}]}}'
    destinations = row_texts(model.transitions, branch, ", ")
    if model.kind == "mdp" and document.rewards:
        destinations = map(_with_assignments, destinations, _earnings(document))
    return map(edge.format, _separators(), model.choice_state.tolist(), extras, destinations)


def _with_assignments(destinations: str, listed: str) -> str:
    """An edge has no assignments in JANI, so each destination earns the choice's rewards."""
    return destinations.replace(
        ', "probability"', f', "assignments": [{listed[2:]}], "probability"'
    )


def _property(question: NamedProperty) -> dict[str, Any]:
    asked = question.property
    optimum = asked.optimum or "min"  # JANI has no operator of its own for chains
    target: Any = asked.target
    if asked.together is not None:
        target = {"op": "∧", "left": asked.together, "right": target}
    values: dict[str, Any]
    if asked.reward is not None:
        values = {
            "op": f"E{optimum}",
            "exp": asked.reward,
            "accumulate": ["steps" if asked.optimum else "exit"],
            "reach": target,
        }
    else:
        path = {"op": "U", "left": True, "right": target}
        if asked.never:
            path = {"op": "G", "exp": {"op": "¬", "exp": target}}
        if asked.within is not None:
            path["step-bounds"] = {"upper": asked.within}
        values = {"op": f"P{optimum}", "exp": path}
    expression = {"op": "filter", "fun": "values", "values": values, "states": {"op": "initial"}}
    return {"name": question.name, "comment": " ".join(question.about), "expression": expression}


FORMAT = ModelFormat(".jani", write, ("storm --jani {model} --janiproperty --sound",))
