"""What `check` and `verify` return."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from wfa2formal.automata import Automaton
from wfa2formal.errors import suggestion
from wfa2formal.files import FilePath
from wfa2formal.query import Query

Verdict = Literal["holds", "violated", "unknown"]
Evidence = Literal["automaton", "proved", "tested", "disputed", "inconclusive"]


@dataclass(frozen=True)
class Estimate:
    """The network's own number. An exhaustive run has low = estimate = high."""

    estimate: float
    low: float
    high: float
    samples: int


@dataclass(frozen=True)
class ModelSize:
    kind: Literal["dtmc", "mdp"]
    states: int
    choices: int
    transitions: int


@dataclass(frozen=True, kw_only=True)
class Result:
    """The answer to one query."""

    name: str
    verdict: Verdict | None = None  # None for a plain number
    value: float | None = None  # Storm's number on the automaton; the notes say why if None
    evidence: Evidence = "automaton"
    witness: list[str] | None = None  # the input that shows `possible`, or breaks `certain`
    network: Estimate | None = None
    notes: tuple[str, ...] = ()
    query: Query = field(repr=False, compare=False)
    bounds: tuple[float, float] | None = field(default=None, repr=False)  # on the true `value`
    property: str | None = field(default=None, repr=False)  # as Storm saw it
    model: ModelSize | None = field(default=None, repr=False)
    witness_path: tuple[int, ...] | None = field(default=None, repr=False)  # states, start first
    witness_probability: float | None = field(default=None, repr=False)  # of that path
    curve: tuple[float, ...] | None = field(default=None, repr=False)  # `within` 1, 2, ...


@dataclass(frozen=True, eq=False)
class Results:
    """The answers in the order of their queries. Index them by name or position."""

    results: tuple[Result, ...]
    automaton: Automaton
    text: str = field(repr=False)  # of all the queries, with their definitions

    def __getitem__(self, key: str | int) -> Result:
        if isinstance(key, int):
            return self.results[key]
        named = {result.name: result for result in self}
        if key not in named:
            raise KeyError(f"There is no query named {key!r}.{suggestion(key, named)}")
        return named[key]

    def __contains__(self, name: object) -> bool:
        return any(result.name == name for result in self)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    @property
    def status(self) -> int:
        """The exit status: 1 if something is violated, else 3 if something is unknown, else 0."""
        verdicts = {result.verdict for result in self}
        return 1 if "violated" in verdicts else 3 if "unknown" in verdicts else 0

    def write(self, path: FilePath) -> None:
        """Write a report. The ending gives the format: .html, .md, .json or .xml (JUnit).

        >>> check(automaton, "probe: possible(finally open)").write("report.html")  # doctest: +SKIP
        """
        from wfa2formal.report.writing import write

        write(self, path)

    def __str__(self) -> str:
        from wfa2formal.report.terminal import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from wfa2formal.report.notebook import results_html

        return results_html(self)
