"""What every stage is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Finding


class Stage(ABC):
    """One way to learn something about a query from the network. It keeps no state of its own."""

    name: str  # a plural phrase for the inputs that it tries
    share = 1.0  # of one search's calls, which `case.budget.left` counts down
    needs_automaton = False  # `case.surrogate` tries to have one before the stage runs

    @abstractmethod
    def applies(self, case: Case) -> bool:
        """Whether it could add to what has been found."""

    @abstractmethod
    def run(self, case: Case) -> Iterator[Finding]:
        """Give each finding as soon as it stands: any call of the network may raise `OutOfTime`."""
