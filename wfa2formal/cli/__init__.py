"""The `wfa2formal` command."""

import io
import logging
import pkgutil
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from wfa2formal import __version__
from wfa2formal.cli import commands
from wfa2formal.errors import Wfa2FormalError

BAD_INPUT = 2
QUIET_SECONDS = 3.0


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"wfa2formal {__version__}")
        raise typer.Exit


def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Ask formal questions of a trained recurrent network. Start with `wfa2formal demo`.

    Exit status: 0 nothing violated or unknown; 1 something violated; 2 bad input or usage;
    3 something unknown, nothing violated.
    """


def application() -> typer.Typer:
    app = typer.Typer(
        callback=_about,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        command = getattr(import_module(f"{commands.__name__}.{module.name}"), module.name)
        app.command(module.name)(command)
    return app


def _progress_handler() -> logging.Handler:
    """Warnings go to stderr at once; progress only after a run has proved to be long."""
    handler, started = logging.StreamHandler(sys.stderr), time.monotonic()
    handler.addFilter(
        lambda record: record.levelno > logging.INFO or time.monotonic() - started > QUIET_SECONDS
    )
    return handler


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a token may lie outside the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    log, handler = logging.getLogger("wfa2formal"), _progress_handler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        application()(arguments, prog_name="wfa2formal")
    except Wfa2FormalError as error:
        print(f"error: {error}", file=sys.stderr)
    finally:
        log.removeHandler(handler)
    sys.exit(BAD_INPUT)
