"""The one family of errors. A message names the cause, the place and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral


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


class QueryError(Wfa2FormalError):
    """A query cannot be parsed, or names something that does not exist."""


class LimitError(Wfa2FormalError):
    """The input is past a stated limit of size or nesting."""


def require_whole(name: str, value: object, *, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"`{name}` must be a whole number of at least {least}, not {value!r}.")


def require_time_budget(time_budget: float | None) -> None:
    if time_budget is not None and not time_budget > 0:
        raise UsageError(f"The time budget must be above 0 seconds, not {time_budget}.")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the closest known name; or nothing."""
    matches = get_close_matches(name, list(known), n=1)
    return f" Did you mean {matches[0]!r}?" if matches else ""
