"""`check`: the answers that an automaton gives, with no network at hand."""

from wfa2formal.api.results import Results
from wfa2formal.automata import Automaton
from wfa2formal.checking import answer
from wfa2formal.errors import UsageError
from wfa2formal.files import FilePath
from wfa2formal.query import parse
from wfa2formal.storm import Storm


def check(automaton: Automaton, queries: FilePath, *, timeout: float | None = None) -> Results:
    """Answer queries, given as text or as the `Path` of a file, on the automaton alone.

    A query on which Storm spends more than `timeout` seconds gets no number.

    >>> import wfa2formal as w2f
    >>> parity = w2f.from_arrays([[1, 0], [0, 1]], [0, 1], tokens="ab", labels=["even", "odd"])
    >>> check(parity, "half: probability(finally odd) over any{3}")["half"].value
    0.5
    """
    require_automaton(automaton)
    with Storm() as storm:
        parsed = parse(queries, automaton.alphabet, automaton.labels, of=automaton)
        return Results.of(answer(automaton, parsed, storm, timeout=timeout))


def require_automaton(automaton: object) -> None:
    if not isinstance(automaton, Automaton):
        raise UsageError(
            f"This needs an automaton, not a {type(automaton).__name__}. "
            "Make one with `extract`, or open one with `load`."
        )
