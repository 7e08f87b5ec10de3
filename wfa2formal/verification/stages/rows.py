"""Questions about each row: running the rows' variants, and searching where there are too many."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from wfa2formal.errors import LimitError
from wfa2formal.progress import Progress
from wfa2formal.query import Dominant, RowInputs
from wfa2formal.query.edits import Texts
from wfa2formal.query.formulas import for_row
from wfa2formal.results import VERDICTS, Doubt, RowResult
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Finding, Tried
from wfa2formal.verification.rows.graph import VariantGraph
from wfa2formal.verification.rows.search import RowSearch
from wfa2formal.verification.stages.stage import Stage

STATES_AT_ONCE = 300_000  # of a lattice; with the network's states, a few hundred megabytes at most
NUMBERS_AT_ONCE = 1 << 25  # in the network's states on the unedited rows
LEAST_CALLS = 20_000  # for a row that is too large to run; fewer would hardly be a search


class RowVariants(Stage):
    """A row with up to `exhaustive` inputs is run in full, and a larger one as far as calls go."""

    name = "variants of the rows"

    def applies(self, case: Case) -> bool:
        return isinstance(case.query.inputs, RowInputs)

    def run(self, case: Case) -> Iterator[Finding]:
        rows, inputs, progress = case.rows, case.query.inputs, Progress(case.query.name)
        assert rows is not None and isinstance(inputs, RowInputs)
        lengths, calls = (
            rows.sequences.lengths,
            max(case.budget.left // len(rows.written), LEAST_CALLS),
        )
        order = np.argsort(lengths, kind="stable")  # rows of like length keep their batches full
        kept = case.runner.network.cost.rows(NUMBERS_AT_ONCE)
        load = np.maximum(inputs.weight(lengths) / STATES_AT_ONCE, lengths / kept)[order]
        done = 0
        for numbers in np.split(order, 1 + np.flatnonzero(np.diff(np.cumsum(load) // 1))):
            lattice = inputs.lattice(part := rows.select(numbers))
            labels = case.runner.top_labels(part.sequences)
            allowance = np.where(lattice.sizes <= case.options.exhaustive, math.inf, calls)
            search = RowSearch(
                case.runner, case.query.goals[0], VariantGraph(lattice), labels, allowance
            )

            def report(
                search: RowSearch = search, sizes: np.ndarray = lattice.sizes, done: int = done
            ) -> None:
                parts = np.where(search.open, np.minimum(search.inputs / sizes, 1), 1)
                progress.reach((done + parts.sum()) / len(lengths))

            try:
                search.run(inputs.most_edits, report)
            finally:  # what was found before the time ran out still stands
                yield Tried(int(search.inputs.sum()), len(search.witnesses))
                yield from _results(case, numbers, labels, search, search.exhausted & lattice.whole)
            done += len(numbers)


def _results(
    case: Case, numbers: np.ndarray, labels: np.ndarray, search: RowSearch, proved: np.ndarray
) -> Iterator[Finding]:
    if search.unconfirmed:
        yield Doubt.UNCONFIRMED
    columns = numbers.tolist(), labels[:, 0].tolist(), search.cleared.tolist(), proved.tolist()
    for place, (number, label, cleared, whole) in enumerate(zip(*columns, strict=True)):
        result = RowResult(
            row=number + 1,
            verdict=VERDICTS[case.query.question.minimises if whole else None],
            label=case.runner.network.labels[label],
            proved_to_edits=cleared if cleared >= 0 else None,
        )
        if place in search.witnesses:
            fewest = cleared + 1 if search.edits[place] == cleared + 1 else None
            result = replace(_with_witness(result, case, *search.witnesses[place]), edits=fewest)
        yield result


def _with_witness(result: RowResult, case: Case, tokens: np.ndarray, tops: np.ndarray) -> RowResult:
    network, rows = case.runner.network, case.rows
    assert rows is not None
    labelled = len(tokens) or network.answers_empty
    label, other_label = case.runner.named(tops) if labelled else (None, None)
    return replace(
        result,
        verdict=VERDICTS[not case.query.question.minimises],
        witness=network.alphabet.decode(tokens.tolist()),
        witness_label=label,
        other_label=other_label,
        tokens=network.alphabet.decode(rows.sequences[result.row - 1].tolist()),
    )


class OpenRows(Stage):
    """Each row that is still open becomes a query of its own, for the given searches."""

    name, needs_automaton = "searches of the rows too large to run", True

    def __init__(self, searches: Sequence[Stage]) -> None:
        self._searches = searches

    def applies(self, case: Case) -> bool:
        waiting = any(row.verdict == "unknown" and row.label for row in case.findings.rows)
        return waiting and isinstance(case.query.inputs, RowInputs)

    def run(self, case: Case) -> Iterator[Finding]:
        rows, progress = case.rows, Progress(case.query.name)
        assert rows is not None
        waiting = [row for row in case.findings.rows if row.verdict == "unknown" and row.label]
        share = max(1 / len(waiting), LEAST_CALLS / case.budget.left)
        for done, row in enumerate(waiting):
            try:
                own = _own_case(case, rows.select(np.array([row.row - 1])))
            except LimitError:
                yield Doubt.TOO_LARGE
                continue
            for stage in filter(lambda stage: stage.applies(own), self._searches):
                case.budget.allow(share * stage.share)
                for finding in stage.run(own):
                    own.findings.append(finding)
            yield Tried(
                sum(one.inputs for one in own.findings.of(Tried)), bool(own.findings.witness)
            )
            if witness := own.findings.witness:
                tops = case.runner.network.tops(witness.replay.scores, witness.replay.top)
                yield _with_witness(row, case, witness.input.tokens, tops[-1])
            progress.reach((done + 1) / len(waiting))


def _own_case(case: Case, text: Texts) -> Case:
    inputs, labels = case.query.inputs, case.runner.network.labels
    assert isinstance(inputs, RowInputs)
    [tops] = case.runner.top_labels(text.sequences).tolist()
    formula = for_row(case.query.formula, tuple(Dominant(top, labels[top]) for top in tops))
    query = replace(case.query, formula=formula, inputs=inputs.of_row(text), bound=None)
    return Case(query, case.runner, case.surrogate, case.budget, case.options)
