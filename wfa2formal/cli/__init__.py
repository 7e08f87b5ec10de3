"""The `wfa2formal` command."""

import atexit
import gc
import io
import logging
import os
import pkgutil
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from wfa2formal import __version__
from wfa2formal.cli import commands
from wfa2formal.cli.progress import ProgressHandler
from wfa2formal.errors import Wfa2FormalError

BAD_INPUT = 2
INTERRUPTED, CLOSED_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # a few megabytes


class Terminated(BaseException):
    """A signal ends the run. As an exception, it lets temporary files and Storm be cleared away."""


@contextmanager
def _signals_as_exceptions() -> Iterator[None]:
    def stop(number: int, _: object) -> NoReturn:
        raise Terminated(number)

    # One that is ignored, as under nohup, stays so.
    fatal = [it for it in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(it) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Each full collection walks all of torch's objects, which costs a short run a sixth."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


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
        app.command(module.name.replace("_", "-"))(command)
    return app


def _run(arguments: Sequence[str] | None) -> int | str | None:
    try:
        application()(arguments, prog_name="wfa2formal")
    except SystemExit as stop:
        # Typer answers these two with status 1, which here means "violated".
        if isinstance(stop.__context__, BrokenPipeError | typer.Abort):
            raise stop.__context__ from None
        return stop.code
    finally:
        print(end="", flush=True)  # so that a failure to write is seen here, and not at exit
    return 0


def _explained(error: Exception) -> str:
    if isinstance(error, Wfa2FormalError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer states, a smaller sample or a smaller set of inputs."
    if isinstance(error, OSError):
        return f"Cannot use {error.filename or 'the output'}: {error.strerror or error}."
    return (
        f"Unexpected {type(error).__name__}: {error}. This is probably a bug in wfa2formal; "
        "run it again with PYTHONDEVMODE=1 for a traceback to report."
    )


def _discard_unwritten_output() -> None:
    """Python would try once more at exit, complain, and change the status."""
    for name in "stdout", "stderr":
        try:
            print(end="", file=getattr(sys, name), flush=True)
        except OSError:
            setattr(sys, name, None)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Exit with the command's status. No failure gives 1, which means that a query is violated."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # results are UTF-8 like the files, in any locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # OpenMP reads this when torch loads. Threads that spin make a run on a busy machine 3x slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    log, handler = logging.getLogger("wfa2formal"), ProgressHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with _signals_as_exceptions(), _seldom_collecting():
            status = _run(arguments)
    except Terminated as stop:
        status = 128 + stop.args[0]
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:
        status = CLOSED_PIPE
    except Exception as error:
        status = BAD_INPUT
        with suppress(OSError):
            if sys.flags.dev_mode:
                traceback.print_exc()
            print(f"error: {_explained(error)}", file=sys.stderr)
    finally:
        log.removeHandler(handler)
    _discard_unwritten_output()
    atexit.register(gc.freeze)  # collecting every library's objects would only delay the exit
    sys.exit(status)
