"""The tables for a question about each row."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from wfa2formal.report import vectors
from wfa2formal.report.spelling import counted, percent, phrase
from wfa2formal.results import Result, RowResult

MAX_LISTED_ROWS = 100  # the JSON report and `--counterexamples` have more
MAX_LISTED_CHANGES = 12
MAX_LISTED_EDITS = 20
CONTEXT = 15  # tokens: a headline in full, and a line of a longer text


class Span(NamedTuple):
    """Tokens of a row or its witness."""

    kind: Literal["kept", "removed", "added"]
    tokens: list[str]


@dataclass(frozen=True)
class Level:
    """The share of rows that hold, among their inputs of up to so many edits."""

    edits: int
    low: float
    high: float  # with the unknown rows


def summary(result: Result) -> str:
    verdicts, total = Counter(row.verdict for row in result.rows), len(result.rows)
    held = (
        f"{verdicts['holds']:,} of {counted(total, 'row')} ({percent(verdicts['holds'] / total)})"
    )
    unknown = f", {verdicts['unknown']:,} unknown" * bool(verdicts["unknown"])
    return f"holds on {held}{unknown}"


def evidence(result: Result, role: str) -> str:
    if vectors.is_about_balls(result):
        return vectors.evidence(result, role)
    decided = (
        f"A row is decided by a {role} that the network confirms, or by running all its inputs."
    )
    if not (unknown := sum(row.verdict == "unknown" for row in result.rows)):
        return decided
    return f"{decided} For {counted(unknown, 'row')}, not all were run and none was found."


def witnessed(result: Result) -> list[RowResult]:
    """The rows that have a witness, those with the fewest edits first."""
    rows = (row for row in result.rows if row.witness is not None)
    return sorted(rows, key=lambda row: (row.edits is None, row.edits))


def spans(row: RowResult) -> list[Span]:
    """The row and its witness, laid over each other."""
    old, new, found = row.tokens or [], row.witness or [], []
    for kind, *ends in _alignment(old, new):
        if kind == "equal":
            found.append(Span("kept", old[ends[0] : ends[1]]))
        else:
            found += [
                Span("removed", old[ends[0] : ends[1]]),
                Span("added", new[ends[2] : ends[3]]),
            ]
    return [span for span in found if span.tokens]


def marked(row: RowResult, context: int = CONTEXT) -> str:
    """In plain text, as `git diff --word-diff` marks changes."""
    if row.vectors is not None:
        return vectors.changed(row)
    forms = {"kept": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}
    return " ".join(forms[kind].format(text) for kind, text in excerpts(row, context)) or phrase([])


def excerpts(row: RowResult, context: int = CONTEXT) -> list[tuple[str, str]]:
    """Each span's kind and text, with only so many unchanged tokens on either side of a change."""
    parts, found = spans(row), []
    for place, (kind, tokens) in enumerate(parts):
        before = context * (place > 0 or len(parts) == 1)
        after = context * (place < len(parts) - 1 or len(parts) == 1)
        pieces = [phrase(tokens)]
        if kind == "kept" and len(tokens) > before + after + 1:
            pieces = [phrase(tokens[:before])] * bool(before) + ["..."]
            pieces += [phrase(tokens[-after:])] * bool(after)
        found.append((str(kind), " ".join(pieces)))
    return found


def changes(result: Result) -> list[tuple[tuple[str, ...], tuple[str, ...], int]]:
    """What the witnesses took out and put in its place, and in how many rows; commonest first."""
    counts = Counter[tuple[tuple[str, ...], tuple[str, ...]]]()
    for row in witnessed(result):
        old, new = row.tokens or [], row.witness or []
        pairs: list[tuple[tuple[str, ...], tuple[str, ...]]] = []
        for kind, *ends in _alignment(old, new):
            removed, added = tuple(old[ends[0] : ends[1]]), tuple(new[ends[2] : ends[3]])
            if kind != "equal":
                singly = list(zip(zip(removed), zip(added), strict=False))
                pairs += singly if len(removed) == len(added) else [(removed, added)]
        counts.update(dict.fromkeys(pairs, 1))
    return [(*pair, count) for pair, count in counts.most_common(MAX_LISTED_CHANGES)]


def levels(result: Result) -> list[Level]:
    rows, certain = result.rows, result.query.question.minimises
    cleared = [-1 if row.proved_to_edits is None else row.proved_to_edits for row in rows]
    most = max(*cleared, *(row.edits or 0 for row in rows))
    # A row that was run in full has no witness however many edits are allowed.
    whole = (row.witness is None and row.verdict != "unknown" for row in rows)
    cleared, found = [most if done else far for far, done in zip(cleared, whole, strict=True)], []
    for edits in range(min(most, MAX_LISTED_EDITS) + 1):
        without = sum(edits <= far for far in cleared) / len(rows)
        with_one = sum(row.edits is not None and row.edits <= edits for row in rows) / len(rows)
        found.append(
            Level(edits, *((without, 1 - with_one) if certain else (with_one, 1 - without)))
        )
    return found


def _alignment(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    return SequenceMatcher(None, old, new, autojunk=False).get_opcodes()  # type: ignore[return-value]
