"""`export`: a folder of models, properties and tables, and the manifest that lists them."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from wfa2formal.automata import Automaton
from wfa2formal.errors import UsageError
from wfa2formal.exports.actions import action_names, named_tokens
from wfa2formal.exports.claims import NO_LENGTHS, exported
from wfa2formal.exports.documents import Document, open_documents, query_documents
from wfa2formal.exports.folder import Staging, staged
from wfa2formal.exports.formats import AutomatonFormat, ModelFormat, find_format
from wfa2formal.exports.names import comment
from wfa2formal.exports.tables import names_table, states_table
from wfa2formal.exports.text import write_text
from wfa2formal.files import FilePath
from wfa2formal.query import Queries, parse

Record = dict[str, Any]

_log = logging.getLogger(__name__)


def export(
    automaton: Automaton,
    folder: FilePath,
    queries: FilePath | None = None,
    *,
    format: str = "prism",
) -> Record:
    """Write models and properties into a folder, and return what its `manifest.json` holds.

    `queries` is their text, or the `Path` of a file. Without them, the models are the chain of
    observed inputs and the MDP of all inputs. A failure leaves the folder as it was.

    >>> from tempfile import TemporaryDirectory
    >>> from wfa2formal import from_arrays
    >>> parity = from_arrays([[0, 1], [1, 0]], [0, 1], tokens="ab", labels=["even", "odd"])
    >>> with TemporaryDirectory() as folder:
    ...     export(parity, folder, "ever: possible(eventually odd)")["queries"][0]["storm"]
    'Pmax=? [F "goal_ever"]'
    """
    if not isinstance(automaton, Automaton):
        raise UsageError(
            f"`export` needs an automaton, not a {type(automaton).__name__}. Make one with "
            "`extract`, `from_arrays` or `from_aalpy`, or open one with `load`."
        )
    writer = find_format(format)
    parsed = (
        None
        if queries is None
        else parse(queries, automaton.alphabet, automaton.labels, of=automaton)
    )
    for warning in automaton.provenance.warnings:
        _log.warning(warning)
    with staged(folder) as staging:
        if isinstance(writer, ModelFormat):
            contents = _write_models(automaton, parsed, writer, staging)
        else:
            if parsed is not None:
                _log.warning(f"The format {format} holds the automaton alone, and no query.")
            contents = _write_automaton(automaton, writer, staging)
        return staging.publish(
            {"format": format, "warnings": automaton.provenance.warnings, **contents}
        )


def _write_automaton(automaton: Automaton, writer: AutomatonFormat, staging: Staging) -> Record:
    file = f"automaton{writer.suffix}"
    with staging.file(file) as stream:
        writer.write(automaton, stream)
    commands = [command.format(model=file) for command in writer.commands]
    model = _model(file, automaton.kind, automaton.states, automaton.transitions, commands)
    return {"queries": [], "examples": [], "models": [model]}


def _write_models(
    automaton: Automaton, queries: Queries | None, writer: ModelFormat, staging: Staging
) -> Record:
    if queries is None and automaton.observed is None:
        _log.warning("This automaton was not made from a sample, so it has no `observed` chain.")
    if queries is None and automaton.observed and not automaton.observed.keeps_lengths:
        _log.warning(NO_LENGTHS)
    named = named_tokens(automaton, queries)
    wanted = exported(automaton, queries) if queries else []
    documents = (
        open_documents(automaton, named)
        if queries is None
        else query_documents(automaton, wanted, named)
    )
    models, asked, examples = [], {}, []
    for document in _named_apart(documents):
        _log.info("Writing the model %s", document.name)
        models.append(_write_model(document, writer, staging))
        for name, query, text, caveat in (
            (one.name, one.query, str(one.property), one.caveat) for one in document.questions
        ):
            record = {"name": name, "model": models[-1]["file"], "storm": text, "prism": text}
            if query is None:
                examples.append(record)
            else:
                asked[query] = record | {"name": query.name, "property_name": name, "note": caveat}
                if caveat:
                    _log.warning(f"{query.place}, query {query.name!r}: {caveat}")
    with staging.file("names.json") as stream:
        write_text(names_table(automaton, action_names(automaton, named)), stream)
    for one in wanted:
        if one.at_best_of:
            asked[one.at_best_of]["at_best"] = asked[one.query]
    ordered = [asked[one.query] for one in wanted if not one.at_best_of]
    return {"queries": ordered, "examples": examples, "models": models}


def _named_apart(documents: Iterable[Document]) -> Iterator[Document]:
    """Some file systems do not tell `Reach` from `reach`."""
    taken = {"manifest", "names"}
    for document in documents:
        name = document.name
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        yield replace(document, name=name)


def _write_model(document: Document, writer: ModelFormat, staging: Staging) -> Record:
    file, properties = document.name + writer.suffix, f"{document.name}.props"
    commands = [command.format(model=file, properties=properties) for command in writer.commands]
    document, model = replace(document, commands=tuple(commands)), document.model
    with staging.file(file) as stream:
        writer.write(document, stream)
    with staging.file(properties) as stream:
        write_text(_properties(document, file), stream)
    with staging.file(f"{document.name}.states.json") as stream:
        write_text(states_table(document), stream)
    record = _model(file, model.kind, model.states, int(model.transitions.nnz), commands)
    return record | {
        "properties": properties,
        "labels": {n: document.meanings[n] for n in model.labels},
    }


def _model(file: str, kind: str, states: int, transitions: int, commands: list[str]) -> Record:
    return {
        "file": file,
        "kind": kind,
        "states": states,
        "transitions": transitions,
        "commands": commands,
    }


def _properties(document: Document, file: str) -> Iterator[str]:
    yield comment([f"Properties of {file}.", "", *document.heading])
    for question in document.questions:
        yield f'\n{comment(question.about)}"{question.name}": {question.property};\n'
