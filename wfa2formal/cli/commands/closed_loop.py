from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from wfa2formal.cli import options
from wfa2formal.errors import UsageError
from wfa2formal.options import LOOP_CALLS, LOOP_OPTIONS, VerificationOptions, taking

_HELP = {
    "states": "At most this many memory nodes in the controller. [default: chosen]",
    "calls": "Network outputs for each query's bounds; its simulation gets four times as many. "
    f"[default: {LOOP_CALLS}]",
    "samples": "Simulated runs for each estimate.",
    "rounds": "Refine the controller at most this often.",
}


@taking(VerificationOptions, partial(options.as_option, own_help=_HELP), only=LOOP_OPTIONS)
def closed_loop(
    invocation: typer.Context,
    card: options.Card,
    environment: Annotated[Path, Argument(metavar="ENVIRONMENT", help="A PRISM pomdp or mdp.")],
    queries: options.QueryFile,
    const: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="An undefined constant; repeatable.")
    ] = None,
    sample_actions: Annotated[
        bool, Option("--sample-actions", help="Draw each action by its score.")
    ] = False,
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Write the loop as one PRISM model.")
    ] = None,
    as_json: options.AsJson = False,
    report: options.Reports = None,
    device: options.Device = "cpu",
    **settings: Any,
) -> None:
    """Answer queries about a policy in its PRISM environment."""
    from wfa2formal.api import looping
    from wfa2formal.cli.results import prepare, present
    from wfa2formal.networks import Network, card_files
    from wfa2formal.query import query_files

    constants = _constants(const or [])
    output = prepare(
        invocation,
        as_json=as_json,
        reports=report,
        inputs=[card, environment, *query_files(queries)],
        named=card_files(card),
    )
    results = looping.closed_loop(
        Network.from_card(card, device=device),
        environment,
        queries,
        constants=constants,
        sample_actions=sample_actions,
        export=export,
        **settings,
    )
    present(results, output)


def _constants(given: list[str]) -> dict[str, str]:
    """As in PRISM, one option may hold several, joined by commas."""
    found: dict[str, str] = {}
    for part in (part for option in given for part in option.split(",")):
        name, sign, value = map(str.strip, part.partition("="))
        if not (name and sign):
            raise UsageError(f"--const takes NAME=VALUE, as in --const N=4, and not {part!r}.")
        if found.setdefault(name, value) != value:
            raise UsageError(f"--const gives {name} two values. Drop one.")
    return found
