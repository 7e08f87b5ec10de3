"""Automata as users get them: with the methods that need queries and reports."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec

from wfa2formal import automata
from wfa2formal.automata import Automaton, aalpy_bridge, building
from wfa2formal.files import FilePath

if TYPE_CHECKING:
    from wfa2formal.checking.watch import Watch

Arguments = ParamSpec("Arguments")


class InteractiveAutomaton(Automaton):
    """An automaton that can watch a stream, and that a notebook can display."""

    @classmethod
    def of(cls, automaton: Automaton) -> InteractiveAutomaton:
        if isinstance(automaton, cls):
            return automaton
        same = object.__new__(cls)  # it has been checked already
        vars(same).update(vars(automaton))
        return same

    def monitor(self, queries: FilePath) -> Watch:
        """Follow an input token by token, with the formulas of some queries.

        >>> parity = from_arrays([[1, 0], [0, 1]], [0, 1], tokens="ab", labels=["even", "odd"])
        >>> watch = parity.monitor("calm: certain(always even)")
        >>> watch.step("b")
        Reading(label='even', status={'calm': 'holds so far'})
        >>> watch.step("a")
        Reading(label='odd', status={'calm': 'violated'})
        """
        from wfa2formal.checking.watch import Watch
        from wfa2formal.query import parse

        return Watch(self, parse(queries, self.alphabet, self.labels, of=self))

    def _repr_html_(self) -> str:
        from wfa2formal.report.page import automaton_html  # Graphviz and Jinja are slow to load

        return automaton_html(self)


def interactive(make: Callable[Arguments, Automaton]) -> Callable[Arguments, InteractiveAutomaton]:
    @wraps(make)
    def made(*arguments: Arguments.args, **options: Arguments.kwargs) -> InteractiveAutomaton:
        return InteractiveAutomaton.of(make(*arguments, **options))

    return made


load = interactive(automata.load)
from_arrays = interactive(building.from_arrays)
from_aalpy = interactive(aalpy_bridge.from_aalpy)
read_aalpy_dot = interactive(aalpy_bridge.read_aalpy_dot)
