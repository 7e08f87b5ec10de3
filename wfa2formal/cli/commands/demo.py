import logging
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from wfa2formal.errors import FileError

STEPS = {
    "Extract an automaton.": "extract network.toml comments.txt --states 16 -o filter.wfa",
    "Ask Storm about the automaton.": "check filter.wfa queries.wq",
    "Export the same questions for PRISM and Storm.": (
        "export filter.wfa queries.wq --format prism -o prism"
    ),
    "Try each answer on the network itself.": (
        "verify network.toml comments.txt queries.wq --states 16 --report report.html"
    ),
}


@contextmanager
def _without_progress() -> Iterator[None]:
    logging.disable(logging.INFO)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def demo(
    invocation: Context,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="An empty or new folder. [default: a temporary one]"),
    ] = None,
) -> None:
    """Train a small network and take it through every step."""
    from wfa2formal.demo import write_network

    program = invocation.find_root().command
    folder = output or Path(tempfile.mkdtemp(prefix="wfa2formal-demo-"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise FileError(f"{folder} is not empty. Name an empty or a new folder.")
        print(f"# Train a small GRU that filters rude comments, in {folder}", flush=True)
        write_network(folder)
    except OSError as error:
        raise FileError(f"Cannot write to {folder}: {error.strerror}.") from error
    with chdir(folder), _without_progress():
        print(f"\n$ cat queries.wq\n{Path('queries.wq').read_text(encoding='utf-8')}", end="")
        for purpose, command in STEPS.items():
            print(f"\n# {purpose}\n$ wfa2formal {command}", flush=True)
            # A violated query is what the demo sets out to show, so its status is not passed on.
            program(shlex.split(command), prog_name="wfa2formal", standalone_mode=False)
    print(f"\nThe report is {folder.resolve() / 'report.html'}")
