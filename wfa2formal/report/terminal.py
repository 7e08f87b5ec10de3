"""Results as a few lines of plain text."""

from collections.abc import Callable, Iterator

from wfa2formal.report import answers, notes, wording
from wfa2formal.report.spelling import number, phrase, visible
from wfa2formal.results import Result, ResultSet


def as_text(results: ResultSet, *, paint: Callable[[str], str] = str) -> str:
    """A table with each result's details under its row. `paint` can colour the padded verdicts."""
    heading = ["query", "verdict", "automaton", "network", "evidence"]
    rows = [row if results.verification else row[:3] for row in (heading, *map(_cells, results))]
    if results.verification and all(row[2] == "-" for row in rows[1:]):
        rows = [row[:2] + row[3:] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row, result in zip(rows, (None, *results), strict=True):
        name, verdict, *others = map(str.ljust, row, widths)
        lines.append("  ".join([name, paint(verdict), *others]).rstrip())
        if result is not None:
            lines += [f"  {visible(line)}" for line in _details(result)]
    closing = [
        f"{wording.headline(results)}.",
        *([wording.fidelity(results.surrogate)] if results.surrogate else []),
        *notes.on_run(results),
        *(f"Warning: {warning}" for warning in wording.warnings(results.surrogate)),
    ]
    return "\n".join([*lines, "", *map(visible, closing)])


def _cells(result: Result) -> list[str]:
    values = answers.automaton_value(result, 6), answers.network_value(result)
    cells = [visible(result.name), result.verdict, *values, result.evidence]
    return [cell or "-" for cell in cells]


def _details(result: Result) -> Iterator[str]:
    if result.witness is not None:
        line = f"{answers.witness_role(result)}: {phrase(result.witness)}"
        chance = result.witness_probability
        if result.evidence == "automaton" and chance is not None and chance < 1:
            line += f"  (on a path of probability {number(chance, digits=3)})"
        yield line
    if result.evidence not in ("proved", "automaton"):
        yield answers.evidence(result)
    for one in result.likeliest:
        yield f"likely input: {phrase(one.tokens)}  ({number(one.probability, digits=3)})"
    yield from (f"note: {note}" for note in result.notes)
