import json
from dataclasses import asdict
from typing import Annotated

from typer import Argument

from wfa2formal.cli import options


def explain(
    file: options.AutomatonFile,
    text: Annotated[str | None, Argument(help="One input, in quotes.")] = None,
    as_json: options.AsJson = False,
    card: options.TokenizerCard = None,
) -> None:
    """Show how an automaton reads a text, or each label's most influential tokens."""
    from wfa2formal import explanation
    from wfa2formal.cli.automaton_file import open_to_read_text

    result = explanation.explain(open_to_read_text(file, card), text)
    print(json.dumps(asdict(result)) if as_json else result)
