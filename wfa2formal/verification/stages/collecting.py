"""The last stage, which gathers counterexamples to train on."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wfa2formal.query import judge
from wfa2formal.results import MOST_COUNTEREXAMPLES, Counterexample
from wfa2formal.sequences import Sequences
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Finding, Suspects, Witness
from wfa2formal.verification.stages.stage import Stage


class Counterexamples(Stage):
    """The shortest different ones that any stage met, each read again by the user's module."""

    name = "counterexamples"

    def applies(self, case: Case) -> bool:
        question = case.query.question
        return question.seeks_witness and question.minimises and bool(case.findings.witness)

    def run(self, case: Case) -> Iterator[Finding]:
        runner, goals, found = case.runner, case.query.goals, dict[str, Counterexample]()
        parts = [one.input for one in case.findings.of(Witness)]
        parts += [one.inputs for one in case.findings.of(Suspects)]
        tokens = Sequences.chain(Sequences.of([]), *(it for it in parts if it.vectors is None))
        for part in tokens, *(it for it in parts if it.vectors is not None):
            if not len(part := part.select(_shortest(part))):
                continue
            outputs = runner.exact_outputs(goals, part, plainly=True)
            tops = runner.network.tops(*(it[part.whole_prefixes] for it in outputs))
            labelled = (part.lengths > 0) | runner.network.answers_empty
            for row in np.flatnonzero(judge(goals[0], part, *outputs).holds & labelled).tolist():
                steps = runner.spelt(part, row)
                label, other = runner.named(tops[row])
                found.setdefault(repr(steps), Counterexample(steps, label, other_label=other))
        yield from sorted(found.values(), key=lambda one: len(one.input))[:MOST_COUNTEREXAMPLES]


def _shortest(inputs: Sequences) -> np.ndarray:
    """The places of the shortest, without repeats."""
    firsts: dict[bytes | int, int] = {}
    for row in np.argsort(inputs.lengths, kind="stable").tolist():
        firsts.setdefault(inputs[row].tobytes() if inputs.vectors is None else row, row)
        if len(firsts) == MOST_COUNTEREXAMPLES:
            break
    return np.array(list(firsts.values()), np.int64)
