"""The output of `check` and `verify`: call `prepare` before the work and `present` after it."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import typer

from wfa2formal.files import require_writable
from wfa2formal.report import counterexamples as training
from wfa2formal.report import record, wording
from wfa2formal.report.recipe import Invocation
from wfa2formal.report.terminal import as_text
from wfa2formal.report.writing import format_of, write
from wfa2formal.results import ResultSet

_COLOURS = {"holds": "blue", "violated": "red", "unknown": "yellow"}
_OUTPUT_OPTIONS = ("--json", "--report", "--save", "--export", "--counterexamples")


@dataclass(frozen=True)
class Output:
    as_json: bool
    reports: Sequence[Path]
    invocation: Invocation | None
    counterexamples: Path | None


def prepare(
    context: typer.Context,
    *,
    as_json: bool,
    reports: Sequence[Path] | None,
    inputs: Iterable[Path | None],
    counterexamples: Path | None = None,
    named: Iterable[Path] = (),
) -> Output:
    """Refuse an output that could not be written, and hash the input files as they are now.

    No output may replace one of the `inputs`, or a file that is `named` in one.
    """
    given = [path for path in inputs if path is not None]
    kept = [*given, *named]
    for path in reports or ():
        format_of(path)
        require_writable(path, inputs=kept)
    if counterexamples:
        training.require_ending(counterexamples)
        require_writable(counterexamples, inputs=kept)
    invocation = Invocation.of(_command(context), given) if as_json or reports else None
    return Output(as_json, reports or (), invocation, counterexamples)


def present(results: ResultSet, output: Output) -> NoReturn:
    """Print the results, write each report, and exit with the results' status."""
    # A closed pipe must not cost the reports, nor a full disk the printed results.
    try:
        if output.as_json:
            typer.echo(record.render(results, output.invocation), nl=False)
            for warning in wording.warnings(results.surrogate):
                typer.echo(f"Warning: {warning}", err=True)
        else:
            typer.echo(as_text(results, paint=_painted))
    finally:
        for path in output.reports:
            write(results, path, invocation=output.invocation)
        if output.counterexamples:
            training.write(results, output.counterexamples)
    raise typer.Exit(results.status)


def _painted(verdict: str) -> str:
    colour = None if os.environ.get("NO_COLOR") else _COLOURS.get(verdict.strip())
    return typer.style(verdict, fg=colour, bold=True) if colour else verdict


def _command(context: typer.Context) -> str:
    """The command line without its outputs, so that running it again overwrites nothing."""
    words = context.command_path.split()
    for parameter in context.command.params:
        value, flag = context.params[str(parameter.name)], parameter.opts[0]
        if not flag.startswith("-"):
            words.append(str(value))
        elif value not in (None, parameter.default) and flag not in _OUTPUT_OPTIONS:
            for one in value if isinstance(value, list | tuple) else [value]:
                words += [flag] if one is True else [flag, str(one)]
    return shlex.join(words)
