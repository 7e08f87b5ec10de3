import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from wfa2formal.checking import Result, Results


def check(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An automaton (.wfa).")],
    queries: Annotated[Path, typer.Argument(metavar="QUERIES", help="A query file (.wq).")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Storm's time for each query.")
    ] = None,
) -> None:
    """Answer queries on an automaton alone, with Storm."""
    import logging

    from wfa2formal import automata, checking

    automaton = automata.load(file)
    results = checking.check(automaton, queries, timeout=timeout)
    for warning in automaton.provenance.warnings:
        logging.getLogger(__name__).warning(warning)
    if as_json:
        print(json.dumps({"results": list(map(_record, results))}, indent=2))
    else:
        print(*_table(results), sep="\n")
    raise typer.Exit(results.status)


def _record(result: "Result") -> dict[str, object]:
    names = "name verdict value evidence witness network bounds property witness_probability notes"
    record = {name: getattr(result, name) for name in names.split()}
    return record | {"value": None, "bounds": None} if result.value == math.inf else record


def _table(results: "Results") -> list[str]:
    from wfa2formal.automata import HELD_OUT

    width = max(len("query"), *(len(result.name) for result in results))
    lines = [f"{'query':{width}}  {'verdict':8}  value"]
    for result in results:
        value = "-" if result.value is None else f"{result.value:.6g}"
        lines.append(f"{result.name:{width}}  {result.verdict or '-':8}  {value}")
        if result.witness is not None:
            role = "counterexample" if result.query.minimises else "witness"
            tokens = (one if one.isprintable() else ascii(one) for one in result.witness)
            lines.append(
                f"  {role}: {' '.join(tokens) or '(the empty input)'}"
                f"  (on a path of probability {result.witness_probability:.3g})"
            )
        lines += [f"  note: {note}" for note in result.notes]
    fidelity = results.automaton.provenance.fidelity.get(HELD_OUT)
    trust = "Its fidelity to a network was not measured."
    if fidelity is not None:
        trust = (
            f"It matched the network on {fidelity.consistency_rate:.1%} of held-out predictions."
        )
    return [*lines, "", f"These answers are about the automaton. {trust}"]
