"""Results as a few lines of plain text."""

from collections.abc import Callable, Iterator

from wfa2formal.report import answers, comparison, loop, notes, rows, vectors, wording
from wfa2formal.report.spelling import clipped, counted, name, number, phrase, visible
from wfa2formal.results import Result, ResultSet

ROWS_SHOWN, CONTEXT = 3, 5  # rows with a witness, and the tokens on either side of a change


def as_text(results: ResultSet, *, paint: Callable[[str], str] = str) -> str:
    """A table with each result's details under its row. `paint` can colour the padded verdicts."""
    heading = ["query", "verdict", wording.surrogate(results), "network", "evidence"]
    table = [row if results.verification else row[:3] for row in (heading, *map(_cells, results))]
    if results.verification and all(row[2] == "-" for row in table[1:]):
        table = [row[:2] + row[3:] for row in table]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = []
    for row, result in zip(table, (None, *results), strict=True):
        query, verdict, *others = map(str.ljust, row, widths)
        lines.append("  ".join([query, paint(verdict), *others]).rstrip())
        if result is not None:
            lines += [f"  {visible(line)}" for line in _details(result)]
    closing = [
        *(comparison.lines(results.comparison) if results.comparison else ()),
        f"{wording.headline(results)}.",
        *([wording.agreement(results)] if results.surrogate else []),
        *notes.on_run(results),
        *(f"Warning: {warning}" for warning in wording.warnings(results.surrogate)),
    ]
    return "\n".join([*lines, "", *map(visible, closing)])


def _cells(result: Result) -> list[str]:
    values = answers.automaton_value(result, 6), answers.network_value(result)
    cells = [visible(result.name), result.verdict, *values, result.evidence]
    return [cell or "-" for cell in cells]


def _details(result: Result) -> Iterator[str]:
    yield from vectors.radii(result, answers.witness_role(result))
    found = rows.witnessed(result)
    for row in found[:ROWS_SHOWN]:
        change = f"  ({name(str(row.label))} to {name(str(row.witness_label))})" * (
            row.witness_label not in (None, row.label)
        )
        yield f"row {row.row}: {clipped(rows.marked(row, context=CONTEXT), 200)}{change}"
    if len(found) > ROWS_SHOWN:
        more = counted(len(found) - ROWS_SHOWN, "more row")
        yield f"and {more} with a {answers.witness_role(result)}"
    yield from loop.lines(result, answers.witness_role(result))
    if result.witness is not None and not found and not result.run:
        line = f"{answers.witness_role(result)}: {phrase(result.witness)}"
        chance = result.witness_probability
        if result.evidence == "automaton" and chance is not None and chance < 1:
            line += f"  (on a path of probability {number(chance, digits=3)})"
        yield line
    if result.evidence not in ("proved", "automaton"):
        yield answers.evidence(result)
    elif cleared := answers.cleared(result):
        yield cleared
    for one in result.likeliest:
        yield f"likely input: {phrase(one.tokens)}  ({number(one.probability, digits=3)})"
    yield from (f"note: {note}" for note in result.notes)
