"""What an export format is. Each one, built in or not, is found through an entry point."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import BinaryIO

from wfa2formal.automata import Automaton
from wfa2formal.errors import UsageError, suggestion
from wfa2formal.exports.documents import Document

GROUP = "wfa2formal.formats"

# PRISM's default engine is slow on such models and drops probabilities below 1e-15.
PRISM_OPTIONS = "-explicit -intervaliter -maxiters 100000000"


@dataclass(frozen=True)
class ModelFormat:
    """Writes each Markov chain or MDP to a file of its own."""

    suffix: str
    write: Callable[[Document, BinaryIO], None]
    commands: tuple[str, ...] = ()  # in which {model} and {properties} stand for file names


@dataclass(frozen=True)
class AutomatonFormat:
    """Writes the automaton itself to one file, and takes no queries."""

    suffix: str
    write: Callable[[Automaton, BinaryIO], None]
    commands: tuple[str, ...] = ()  # in which {model} stands for the file's name


def find_format(name: str) -> ModelFormat | AutomatonFormat:
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        known = sorted(installed.names)
        raise UsageError(
            f"There is no export format {name!r}.{suggestion(str(name).lower(), known)} "
            f"The formats are {', '.join(known)}."
        )
    entry = installed[name]
    try:
        found = entry.load()
        if not isinstance(found, ModelFormat | AutomatonFormat):
            raise TypeError("it is neither a ModelFormat nor an AutomatonFormat")
    except Exception as error:  # another package's code can fail in any way
        raise UsageError(
            f"The format {name!r} cannot be loaded from {entry.value}: {error}. "
            "Mend or reinstall the package that adds it."
        ) from error
    return found
