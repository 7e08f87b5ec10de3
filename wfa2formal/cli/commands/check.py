from typing import Annotated

import typer

from wfa2formal.cli import options


def check(
    context: typer.Context,
    file: options.AutomatonFile,
    queries: options.QueryFile,
    as_json: options.AsJson = False,
    report: options.Reports = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Storm's time for each query.")
    ] = None,
) -> None:
    """Answer queries on an automaton alone, with Storm."""
    from wfa2formal.api import checking
    from wfa2formal.cli.automaton_file import open_automaton
    from wfa2formal.cli.results import prepare, present
    from wfa2formal.query import query_files

    output = prepare(context, as_json=as_json, reports=report, inputs=[file, *query_files(queries)])
    present(checking.check(open_automaton(file), queries, timeout=timeout), output)
