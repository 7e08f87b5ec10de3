import json
import sys
from dataclasses import asdict
from typing import Annotated

from typer import Argument

from wfa2formal.cli import options


def explain(
    file: options.AutomatonFile,
    text: Annotated[str | None, Argument(help="One input, in quotes.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show how an automaton reads a text, or each label's most influential tokens."""
    from wfa2formal import explanation
    from wfa2formal.automata import load

    automaton = load(file)
    for warning in automaton.provenance.warnings:
        print(warning, file=sys.stderr)
    result = explanation.explain(automaton, text)
    print(json.dumps(asdict(result)) if as_json else result)
