"""DRN, Storm's explicit text format."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from wfa2formal.exports.documents import Document
from wfa2formal.exports.formats import ModelFormat
from wfa2formal.exports.names import comment
from wfa2formal.exports.text import numerals, row_texts, write_text


def write(document: Document, stream: BinaryIO) -> None:
    write_text(_text(document), stream)


def _text(document: Document) -> Iterator[str]:
    model, rewards = document.model, document.rewards
    # DRN knows a label only from a state that has it, so empty ones get an unreachable state.
    empty = [name for name, members in model.labels.items() if not members.any()]
    yield comment([*document.heading, ""])
    yield comment(f'"{name}": {document.meanings[name]}' for name in model.labels)
    yield f"@type: {model.kind.upper()}\n@parameters\n\n@reward_models\n{' '.join(rewards)}\n"
    yield f"@nr_states\n{model.states + bool(empty)}\n@nr_choices\n{model.choices + bool(empty)}\n"
    yield "@model\n"

    labels = np.full(model.states, "", object)
    labels[model.initial] = " init"
    for name, members in model.labels.items():
        labels[members] += f" {name}"
    chain, earned = model.kind == "dtmc", np.full(model.choices + 1, "", object)
    if rewards:
        amounts = [numerals(np.append(reward, 0)) for reward in rewards.values()]
        earned[:] = [f" [{', '.join(one)}]" for one in zip(*amounts, strict=True)]
    # A chain's rewards go on its states: converted for PRISM, rewards on its choices are ignored.
    if chain:
        labels, actions = earned[:-1] + labels, np.full(model.choices, "0", object)
    else:
        names, numbers = document.actions
        actions = np.array(names, object)[numbers] + earned[:-1]
    openings = np.full(model.choices, "", object)
    openings[model.choice_offsets[:-1]] = [f"state {n}{it}\n" for n, it in enumerate(labels)]
    branches = row_texts(model.transitions, "\t\t{1} : {0}\n", "")
    yield from map("{}\taction {}\n{}".format, openings, actions, branches)
    if empty:
        yield f"state {model.states}{earned[-1] if chain else ''} {' '.join(empty)}\n"
        yield f"\taction {'0' if chain else 'rest' + earned[-1]}\n\t\t{model.states} : 1\n"


FORMAT = ModelFormat(".drn", write, ("storm --explicit-drn {model} --prop {properties} --sound",))
