"""Results that can show and write themselves."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from wfa2formal.api.automata import InteractiveAutomaton
from wfa2formal.automata import Automaton
from wfa2formal.files import FilePath
from wfa2formal.report import counterexamples, notes, terminal, writing
from wfa2formal.results import ResultSet


@dataclass(frozen=True, eq=False, kw_only=True)
class Results(ResultSet):
    """What `check` and `verify` return. `print` gives the table that the command prints."""

    extract: Callable[[], Automaton] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, found: ResultSet, extract: Callable[[], Automaton] | None = None) -> Self:
        noted = tuple(replace(one, notes=tuple(notes.on_result(one, found))) for one in found)
        return cls(
            **vars(replace(found, results=noted)), extract=None if found.surrogate else extract
        )

    @cached_property
    def automaton(self) -> InteractiveAutomaton:
        """The automaton that the run used. If it needed none, one is extracted now."""
        automaton = self.extract() if self.extract else self.surrogate
        assert automaton is not None
        return InteractiveAutomaton.of(automaton)

    def write(self, path: FilePath) -> None:
        """Write a report. The ending gives the format: .html, .md, .json or .xml (JUnit)."""
        writing.write(self, path)

    def write_counterexamples(self, path: FilePath) -> None:
        """Write up to 1,000 for each query, as .jsonl or .csv. It reads back as a sample."""
        counterexamples.write(self, path)

    def __str__(self) -> str:
        return terminal.as_text(self)

    def _repr_html_(self) -> str:
        from wfa2formal.report.page import results_html  # Graphviz and Jinja are slow to load

        return results_html(self)
