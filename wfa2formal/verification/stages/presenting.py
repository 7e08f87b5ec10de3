"""The last stages, which make the input that is shown easier to read."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wfa2formal.query import PatternInputs, is_about_last_step, judge
from wfa2formal.sequences import Sequences
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Cleared, Finding, NearMiss
from wfa2formal.verification.search.shrinking import shortenings
from wfa2formal.verification.stages.stage import Stage

SHRINKING_CALLS = 500_000  # apart from the search's, since a long witness is hard to act on


class Shrinking(Stage):
    name = "shorter forms of the witness"

    def applies(self, case: Case) -> bool:
        witness = case.findings.witness
        return witness is not None and witness.length > case.findings.cleared + 1

    def run(self, case: Case) -> Iterator[Finding]:
        witness, inputs, [goal] = case.findings.witness, case.query.inputs, case.query.goals
        assert witness is not None and isinstance(inputs, PatternInputs)
        whole, least = witness.input, int(case.walker.to_go[0]) if inputs.listed else 0
        limit = case.runner.network.calls + SHRINKING_CALLS
        yield Cleared(least - 1)

        def parts(places: Sequences) -> Sequences:
            vectors = None if whole.vectors is None else whole.vectors[places.tokens]
            return Sequences(whole.tokens[places.tokens], places.offsets, vectors)

        def works(places: Sequences) -> np.ndarray:
            tried = parts(places)
            good = inputs.members(tried)[tried.whole_prefixes] & (case.runner.network.calls < limit)
            if good.any():
                batch = tried.select(np.flatnonzero(good))
                outputs = case.runner.outputs(batch, ends_only=is_about_last_step(goal))
                good[good] = judge(goal, batch, *outputs).holds
            return good

        shorter = parts(Sequences.of(shortenings(np.arange(witness.length), works, least)))
        yield from filter(None, [case.runner.confirmed(case.query, shorter)])


class ClosestInput(Stage):
    """A best or worst case is shown with an input, even if none meets the goal."""

    name = "the closest inputs"

    def applies(self, case: Case) -> bool:
        question = case.query.question
        wanted = question.chooses and not question.seeks_witness
        return wanted and not case.findings.witness and not case.pattern.empty

    def run(self, case: Case) -> Iterator[Finding]:
        if not case.candidates.closest:
            drawn = case.walker.walks(case.runner.rows, case.pattern.longest or 1, case.rng)
            yield from case.candidates.run(drawn, case.budget.left)
        closest = Sequences.of(case.candidates.closest[:1])
        yield NearMiss(closest, case.runner.replay(case.query.formula, closest))
