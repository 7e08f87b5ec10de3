"""Looking for a witness in the user's own data."""

from collections.abc import Iterator

import numpy as np

from wfa2formal.query import PatternInputs, is_about_last_step, judge
from wfa2formal.query.formulas import horizon
from wfa2formal.results import MOST_COUNTEREXAMPLES
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Finding, Suspects, Tried
from wfa2formal.verification.stages.stage import Stage


class SampleSearch(Stage):
    """Every sequence that is in the set, whatever the calls; and prefixes where they come free."""

    name = "sequences of the sample"

    def applies(self, case: Case) -> bool:
        return case.lacks_witness

    def run(self, case: Case) -> Iterator[Finding]:
        runner, inputs, [goal] = case.runner, case.query.inputs, case.query.goals
        assert isinstance(inputs, PatternInputs)
        ends_only = runner.network.cost.rereads and is_about_last_step(goal)
        for part in runner.sample.parts(4 * runner.rows, np.arange(len(runner.sample))):
            chunk = runner.sample.select(part)
            members = inputs.members(chunk)
            longest = np.maximum.reduceat(np.where(members, chunk.depths, -1), chunk.empty_prefixes)
            rows = np.flatnonzero(longest == chunk.lengths if ends_only else longest >= 0)
            if not len(rows):
                continue
            batch = chunk.select(rows, longest[rows])
            outputs = runner.outputs(
                batch, ends_only=ends_only, steps=horizon(goal), rows=part[rows]
            )
            meets = judge(goal, batch, *outputs).prefixes & inputs.members(batch)
            places = (
                batch.whole_prefixes[meets[batch.whole_prefixes]]
                if ends_only
                else np.flatnonzero(meets)
            )
            owners = np.searchsorted(batch.whole_prefixes, places)
            firsts = places[np.unique(owners, return_index=True)[1]]
            shortest = firsts[
                np.argsort(batch.depths[firsts], kind="stable")[:MOST_COUNTEREXAMPLES]
            ]
            witness = runner.confirmed(case.query, hits := batch.prefixes(shortest))
            yield Tried(len(batch), len(firsts) if witness else 0)
            if witness:
                yield from (witness, Suspects(hits))
