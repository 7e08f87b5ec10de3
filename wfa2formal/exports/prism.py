"""The PRISM language. The one variable `s` is the model's state number."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from wfa2formal.errors import LimitError
from wfa2formal.exports.commentary import branch_notes, choice_notes, state_notes
from wfa2formal.exports.documents import Document
from wfa2formal.exports.formats import PRISM_OPTIONS, ModelFormat
from wfa2formal.exports.names import comment
from wfa2formal.exports.text import numerals, row_texts, write_text

MAX_COMMENTED_TRANSITIONS = 2_000  # nobody reads a longer file
SLOW_TRANSITIONS = 100_000  # Storm parses this many in seconds, and ten times as many in a minute
SLOW_STATES = 10_000  # a checker tries every command in every state
MAX_TRANSITIONS = 5_000_000  # such text takes a checker many minutes and gigabytes

_FLAT_TERMS = 32  # both parsers overflow on a long flat `|`, but not on a tree of short ones
_LARGEST_DENOMINATOR = 10**6  # a longer fraction reads no better than a decimal

_log = logging.getLogger(__name__)


def write(document: Document, stream: BinaryIO) -> None:
    states, transitions = document.model.states, document.model.transitions.nnz
    size = f"The model {document.name} has {states:,} states and {transitions:,} transitions"
    remedy = "Use `--format umb`, which PRISM and Storm both load in seconds."
    if transitions > MAX_TRANSITIONS:
        raise LimitError(f"{size}, and the limit for PRISM text is {MAX_TRANSITIONS:,}. {remedy}")
    if transitions > SLOW_TRANSITIONS or states > SLOW_STATES:
        _log.warning(f"{size}. As PRISM text that is slow to load. {remedy}")
    write_text(_program(document), stream)


def _program(document: Document) -> Iterator[str]:
    model = document.model
    small = model.transitions.nnz <= MAX_COMMENTED_TRANSITIONS
    yield comment(document.heading)
    yield f"\n{model.kind}\n\nmodule automaton\n"
    yield f"  s : [0..{model.states - 1}] init {model.initial};"
    yield f" // {document.name}.states.json maps s to the automaton\n"
    yield from _commented_commands(document) if small else _commands(document)
    yield "endmodule\n"
    for name, members in model.labels.items():
        yield f'\n{comment([document.meanings[name]])}label "{name}" = {among(members)};\n'
    for name, reward in document.rewards.items():
        yield from _reward(document, name, reward)


def _guards(document: Document) -> Iterator[str]:
    states = document.model.choice_state.tolist()
    if document.model.kind == "dtmc":
        return map("  [] s={} -> ".format, states)
    names, numbers = document.actions
    return map("  [{}] s={} -> ".format, np.array(names, object)[numbers], states)


def _commands(document: Document) -> Iterator[str]:
    updates = row_texts(document.model.transitions, "{}:(s'={})", " + ")
    return map("{}{};\n".format, _guards(document), updates)


def _commented_commands(document: Document) -> Iterator[str]:
    model, rows, guards = document.model, document.model.transitions, _guards(document)
    chain = model.kind == "dtmc"
    branches, choices = (branch_notes(document), []) if chain else ({}, choice_notes(document))
    for state, note in enumerate(state_notes(document)):
        yield f"\n  // {note}\n"
        for choice in range(*model.choice_offsets[state : state + 2]):
            span, guard = slice(*rows.indptr[choice : choice + 2]), next(guards)
            targets = rows.indices[span].tolist()
            updates = [f"(s'={target})" for target in targets]
            if len(targets) > 1:
                updates = list(map("{}:{}".format, map(_readable, rows.data[span]), updates))
            if not chain:
                yield _noted(f"{guard}{' + '.join(updates)};", choices[choice])
                continue
            leads = [guard, *["+ ".rjust(len(guard))] * (len(targets) - 1)]
            updates[-1] += ";"
            for lead, update, target in zip(leads, updates, targets, strict=True):
                yield _noted(lead + update, branches.get((state, target), ""))


def _noted(line: str, note: str) -> str:
    return f"{line:<44} // {note}\n" if note else f"{line}\n"


def _readable(number: float) -> str:
    """A fraction such as 1/3, where that gives the very same float and is no longer."""
    fraction = Fraction(number).limit_denominator(_LARGEST_DENOMINATOR)
    decimal = repr(float(number))
    return min(str(fraction), decimal, key=len) if float(fraction) == number else decimal


def among(members: np.ndarray, variable: str = "s") -> str:
    """An expression that holds in just these states."""
    edges = np.flatnonzero(np.diff(members, prepend=False, append=False)).reshape(-1, 2).tolist()
    terms = []
    for first, past in edges:
        if past - first > 2:
            terms.append(f"({variable}>={first} & {variable}<={past - 1})")
        else:
            terms += [f"{variable}={state}" for state in range(first, past)]
    while len(terms) > _FLAT_TERMS:
        cuts = pairwise(range(0, len(terms) + _FLAT_TERMS, _FLAT_TERMS))
        terms = [f"({' | '.join(terms[start:stop])})" for start, stop in cuts]
    return " | ".join(terms) or "false"


def _reward(document: Document, name: str, reward: np.ndarray) -> Iterator[str]:
    paid = np.flatnonzero(reward)
    if document.model.kind == "mdp":
        names, numbers = document.actions
        yield f'\n// The number of tokens read.\nrewards "{name}"\n'
        items = [f"[{names[action]}] true : 1" for action in np.unique(numbers[paid]).tolist()]
    else:
        yield "\n// The mean number of tokens read: each state earns its chance of reading one.\n"
        yield f'rewards "{name}"\n'
        small = document.model.transitions.nnz <= MAX_COMMENTED_TRANSITIONS
        amounts = map(_readable, reward[paid]) if small else numerals(reward[paid])
        items = list(map("s={} : {}".format, paid.tolist(), amounts))
    yield from (f"  {item};\n" for item in items or ["true : 0"])
    yield "endrewards\n"


FORMAT = ModelFormat(
    ".prism",
    write,
    (
        f"prism {{model}} {{properties}} {PRISM_OPTIONS}",
        "storm --prism {model} --prop {properties} --sound",
    ),
)
