"""From the answers for the rows to the answer of their query."""

from dataclasses import replace

from wfa2formal.results import MOST_COUNTEREXAMPLES, VERDICTS, Counterexample, Estimate, Result
from wfa2formal.verification.findings import Findings


def with_rows(result: Result, findings: Findings) -> Result:
    """Its witness is that of a row, with the fewest edits, where such rows decide the verdict."""
    rows, certain = findings.rows, result.query.question.minimises
    low, high = map(float, findings.share_of_rows)
    found = sorted(
        (row for row in rows if row.witness is not None),
        key=lambda row: (row.edits is None, row.edits),
    )
    counterexamples = (
        Counterexample(row.witness, row.witness_label, row.row, row.label, row.other_label)
        for row in found[: MOST_COUNTEREXAMPLES * certain]
        if row.witness is not None and row.witness_label is not None
    )
    return replace(
        result,
        rows=tuple(rows),
        network=Estimate(low, low, high, len(rows)),
        exhaustive=low == high,
        witness=found[0].witness if found and result.verdict == VERDICTS[not certain] else None,
        counterexamples=tuple(counterexamples),
    )
