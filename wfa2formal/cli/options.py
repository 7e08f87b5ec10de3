"""Arguments and options that several commands share."""

from collections.abc import Mapping, Sequence
from dataclasses import Field
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from typer import Argument, Option

AutomatonFile = Annotated[Path, Argument(metavar="FILE", help="An automaton (.wfa).")]
Card = Annotated[Path, Argument(metavar="CARD", help="A network card (.toml).")]
SampleFile = Annotated[
    Path, Argument(metavar="SAMPLE", help="Input sequences, or - for standard input.")
]
QueryFile = Annotated[Path, Argument(metavar="QUERIES", help="A query file (.wq).")]
Reports = Annotated[
    list[Path] | None,
    Option(metavar="PATH", help="Write a .html, .md, .json or .xml (JUnit) report; repeatable."),
]
Counterexamples = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write up to 1000 for each query, as a .jsonl or .csv sample."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Column = Annotated[
    str | None, Option(help="The sample's column or field that holds the text. [default: text]")
]
Device = Annotated[str, Option(help="Where the network runs, such as cuda.")]

TokenizerCard = Annotated[
    Path | None, Option("--card", help="The network's card, if its tokenizer is a Python function.")
]


def as_option(declared: Field[Any], own_help: Mapping[str, str] | None = None) -> Any:
    """A field of `wfa2formal.options` as Typer wants it. A command may describe some anew."""
    kind, facts = declared.type, declared.metadata
    about = f"{facts['method']}: {facts['about']}" if facts["method"] else facts["about"]
    about = (own_help or {}).get(declared.name, about)
    if get_origin(kind) is Sequence:  # Typer has no lists of literals, and `options` checks them
        return Annotated[list[str], Option(help=about, metavar="|".join(get_args(*get_args(kind))))]
    return Annotated[kind, Option(help=about, metavar=facts["metavar"])]
