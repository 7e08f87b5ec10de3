"""The one family of errors. A message names the cause, the place and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class Wfa2FormalError(Exception):
    """Something that the user can mend. The command line prints it and exits with status 2."""


class UsageError(Wfa2FormalError):
    """An option has a value, or a combination of values, that makes no sense."""


class FileError(Wfa2FormalError):
    """A file cannot be read or written."""


class SampleError(Wfa2FormalError):
    """Sequences do not fit their format or the vocabulary."""


class NetworkError(Wfa2FormalError):
    """A card, its weights or the network's behaviour cannot be used."""


class AutomatonError(Wfa2FormalError):
    """An automaton is not well formed, or does not belong to the network."""


class ModelError(Wfa2FormalError):
    """An environment's PRISM file cannot be built, or does not fit the network."""


class QueryError(Wfa2FormalError):
    """A query cannot be parsed, or names something that does not exist."""


class LimitError(Wfa2FormalError):
    """The input is past a stated limit of size or nesting."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the closest known name; or nothing."""
    matches = get_close_matches(name, list(known), n=1)
    return f" Did you mean {matches[0]!r}?" if matches else ""
