"""JUnit XML, with a test case for each query. A case passes only if it leaves the status at 0."""

from __future__ import annotations

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from wfa2formal.query import describe
from wfa2formal.report import answers, comparison, loop, notes, rows, wording
from wfa2formal.report.recipe import Invocation, recipe
from wfa2formal.report.spelling import phrase, visible, visible_lines
from wfa2formal.report.terminal import ROWS_SHOWN
from wfa2formal.results import UNDECIDED, VIOLATED, Result, ResultSet


def render(results: ResultSet, invocation: Invocation | None) -> str:
    automaton, how = results.surrogate, recipe(results, invocation)
    name = f"wfa2formal.{wording.mode(results)}"
    root = Element("testsuites", name="wfa2formal")
    suite = SubElement(root, "testsuite", name=name)
    properties = SubElement(suite, "properties")
    hashes = {f"sha256:{what}": digest for what, digest in (how.digests | how.files).items()}
    for key, value in {"command": how.command, "seed": how.seed, **how.versions, **hashes}.items():
        if value is not None:
            SubElement(properties, "property", name=visible(key), value=visible(str(value)))
    for result in results:
        _fill(SubElement(suite, "testcase", classname=name), result, results)
    SubElement(suite, "system-out").text = _text(
        [wording.basis(results), wording.agreement(results), *notes.on_run(results)]
    )
    SubElement(suite, "system-err").text = _text(wording.warnings(automaton))
    for element in root, suite:
        element.set("tests", str(len(results)))
        element.set("failures", str(len(suite.findall("testcase/failure"))))
        element.set("errors", str(len(suite.findall("testcase/error"))))
        element.set("time", f"{sum(result.seconds for result in results):.3f}")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _fill(case: Element, result: Result, results: ResultSet) -> None:
    facts = []
    if result.witness is not None:
        facts.append(f"{answers.witness_role(result)}: {phrase(result.witness)}")
    if network := answers.network_value(result):
        facts.append(f"network: {network}")
    if results.comparison:
        facts.append(comparison.summary(results.comparison))
    facts += [f"row {row.row}: {rows.marked(row)}" for row in rows.witnessed(result)[:ROWS_SHOWN]]
    if value := answers.automaton_value(result, 6):
        facts.append(f"{wording.surrogate(results)}: {value}")
    outcome = f"{result.verdict or 'number'} ({result.evidence})"
    status = results.status_of(result)
    if status == UNDECIDED and result.verdict != "unknown":
        outcome += ", but proof was required"
    lines = [describe(result.query), outcome, *facts, answers.evidence(result)]
    lines += [*loop.lines(result, answers.witness_role(result)), *result.notes]
    text = f"{visible_lines(result.query.text)}\n{_text(lines)}"

    case.set("name", visible(result.name))
    case.set("time", f"{result.seconds:.3f}")
    message = visible("; ".join([outcome, *facts]))
    if status == VIOLATED:
        SubElement(case, "failure", type="violated", message=message).text = text
    elif status == UNDECIDED:
        kind = "unknown" if result.verdict == "unknown" else "unproved"
        SubElement(case, "error", type=kind, message=message).text = text
    else:
        SubElement(case, "system-out").text = text


def _text(lines: Iterable[str]) -> str:
    """XML 1.0 cannot hold control characters, even as references."""
    return "\n".join(map(visible, lines))
