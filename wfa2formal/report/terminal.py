"""Results as a few lines of plain text."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from wfa2formal.automata import Automaton
from wfa2formal.checking import Result, Results
from wfa2formal.report import wording
from wfa2formal.report.spelling import number, phrase, visible


def as_text(results: Results, *, paint: Callable[[str], str] = str) -> str:
    """A table with each result's details under its row. `paint` can colour the padded verdicts."""
    automaton, verified = results.automaton, wording.verified(results)
    heading = ["query", "verdict", "automaton", "network", "evidence"]
    rows = [row if verified else row[:3] for row in (heading, *map(_cells, results))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row, result in zip(rows, (None, *results), strict=True):
        name, verdict, *others = map(str.ljust, row, widths)
        lines.append("  ".join([name, paint(verdict), *others]).rstrip())
        if result is not None:
            lines += [f"  {visible(line)}" for line in _details(result, automaton)]
    closing = [
        f"{wording.headline(results)}.",
        wording.fidelity(automaton),
        *wording.caveats(results),
        *(f"Warning: {warning}" for warning in automaton.provenance.warnings),
    ]
    return "\n".join([*lines, "", *map(visible, closing)])


def _cells(result: Result) -> list[str]:
    value = wording.automaton_value(result, 6) or "-"
    network = wording.network_value(result) or "-"
    return [visible(result.name), result.verdict or "-", value, network, result.evidence]


def _details(result: Result, automaton: Automaton) -> Iterator[str]:
    if result.witness is not None:
        line = f"{wording.witness_role(result)}: {phrase(result.witness)}"
        chance = result.witness_probability
        if result.evidence == "automaton" and chance is not None and chance < 1:
            line += f"  (on a path of probability {number(chance, digits=3)})"
        yield line
    found = wording.measured(result)
    if found and wording.tried(result) and not result.exhaustive:
        yield f"{wording.confidence()} interval from {found.samples:,} {result.distribution}"
    elif result.evidence in ("tested", "disputed", "inconclusive"):
        yield wording.evidence(result, automaton)
    for note in wording.notes(result, automaton):
        yield f"note: {note}"
