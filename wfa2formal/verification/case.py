"""One query on its way to an answer."""

from __future__ import annotations

import zlib
from functools import cached_property

import numpy as np

from wfa2formal.options import VerificationOptions
from wfa2formal.query import Query
from wfa2formal.query.edits import Texts
from wfa2formal.results import RowResult
from wfa2formal.verification.budget import Budget
from wfa2formal.verification.findings import Covered, Findings
from wfa2formal.verification.runner import Runner
from wfa2formal.verification.search.candidates import Candidates
from wfa2formal.verification.surrogate import Surrogate
from wfa2formal.verification.walking import Walker


class Case:
    """All that a stage is given: the query, what has been found, and the run's shared means."""

    def __init__(
        self,
        query: Query,
        runner: Runner,
        surrogate: Surrogate,
        budget: Budget,
        options: VerificationOptions,
        rows: Texts | None = None,
    ) -> None:
        self.query, self.pattern, self.findings = query, query.inputs.pattern, Findings()
        self.runner, self.surrogate, self.budget, self.options = runner, surrogate, budget, options
        self.seconds = 0.0  # that its stages have taken
        self.rows = rows  # under `for row`
        self.findings += (RowResult(row=1 + at) for at in range(len(rows.written) if rows else 0))
        # Seeded by its own text, a query gets the same answer whatever stands beside it.
        self.rng = np.random.default_rng([options.seed, zlib.crc32(query.text.encode())])

    @property
    def lacks_witness(self) -> bool:
        """Whether a witness is wanted and may still exist."""
        wanted = self.query.question.chooses and self.query.inputs.is_set
        return wanted and not (self.findings.witness or self.findings.of(Covered))

    @cached_property
    def walker(self) -> Walker:
        return Walker(self.pattern)

    @cached_property
    def candidates(self) -> Candidates:
        return Candidates(self.runner, self.query)
