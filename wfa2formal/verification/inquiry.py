"""What the two kinds of question have in common."""

from __future__ import annotations

import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.checking import Result, Verdict
from wfa2formal.query import Query
from wfa2formal.sequences import Sequences
from wfa2formal.verification.results import VerifiedResult
from wfa2formal.verification.subject import Subject

VERDICTS: dict[bool | None, Verdict] = {True: "holds", False: "violated", None: "unknown"}
OUT_OF_TIME = "The time budget ran out, so less was tried than the other budgets allow."
PROGRESS = 0.7  # an error must shrink to this share of itself to earn another refinement


@dataclass(frozen=True)
class Budget:
    """The work allowed for each query."""

    calls: int
    exhaustive: int
    samples: int


class Inquiry(ABC):
    """One query on its way to an answer, through one automaton after another."""

    def __init__(self, subject: Subject, query: Query, budget: Budget, seed: int) -> None:
        self.subject, self.query, self.budget = subject, query, budget
        self.rng = np.random.default_rng([seed, zlib.crc32(query.text.encode())])

    @abstractmethod
    def examine(
        self, automaton: Automaton, value: float | None, *, given: bool
    ) -> Sequences | None:
        """Try the network. Where a better automaton could change the answer, return its mistakes.

        `value` is the automaton's number for an average, and `given` says that the user brought it.
        """

    @abstractmethod
    def conclude(self, automaton: Automaton, checked: Result) -> VerifiedResult:
        """The answer, beside the last automaton's own."""

    def _result(self, checked: Result, *notes: str, **findings: Any) -> VerifiedResult:
        """The automaton's number and notes. Its verdict and witness count for nothing here."""
        kept = {field.name: getattr(checked, field.name) for field in fields(checked)}
        blank: dict[str, Any] = dict.fromkeys(
            ("verdict", "witness", "witness_path", "witness_probability")
        )
        result = VerifiedResult(**kept | blank | findings)
        return replace(result, query=self.query, notes=(*filter(None, notes), *checked.notes))
