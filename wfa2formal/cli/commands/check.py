from pathlib import Path
from typing import Annotated

import typer

from wfa2formal.cli import options

Reports = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="PATH", help="Write a .html, .md, .json or .xml (JUnit) report; repeatable."
    ),
]


def check(
    context: typer.Context,
    file: options.AutomatonFile,
    queries: Annotated[Path, typer.Argument(metavar="QUERIES", help="A query file (.wq).")],
    as_json: options.AsJson = False,
    report: Reports = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Storm's time for each query.")
    ] = None,
) -> None:
    """Answer queries on an automaton alone, with Storm."""
    from wfa2formal import automata, checking
    from wfa2formal.cli.results import prepare, present

    output = prepare(context, as_json=as_json, reports=report, inputs=[file, queries])
    present(checking.check(automata.load(file), queries, timeout=timeout), output)
