from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from wfa2formal.cli import options


@options.with_extraction
def verify(
    invocation: typer.Context,
    card: options.Card,
    sample: options.SampleFile,
    queries: options.QueryFile,
    as_json: options.AsJson = False,
    report: options.Reports = None,
    automaton: Annotated[
        Path | None, Option(metavar="FILE", help="Start from this automaton of the same network.")
    ] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Write the final automaton.")] = None,
    require: Annotated[
        Literal["proved"] | None, Option(help="Exit with 3 if a verdict is only tested.")
    ] = None,
    exhaustive: Annotated[
        int | None, Option(help="Run a set of up to this many inputs in full. [default: 2000000]")
    ] = None,
    calls: Annotated[
        int | None,
        Option(help="Network outputs for each search. [default: 300000, or 30 for each token]"),
    ] = None,
    samples: Annotated[
        int | None, Option(help="Random inputs for each estimate. [default: 20000]")
    ] = None,
    rounds: Annotated[int | None, Option(help="Refine at most this often. [default: 3]")] = None,
    time_budget: Annotated[
        float | None,
        Option(
            metavar="SECONDS", help="After this long, answer from what was tried. [default: 900]"
        ),
    ] = None,
    states: Annotated[
        int | None, Option(help="At most this many states. [default: 64, doubled by refinement]")
    ] = None,
    column: options.Column = None,
    device: options.Device = "cpu",
    **settings: Any,
) -> None:
    """Answer queries about a network, trying each answer on the network itself."""
    from wfa2formal import automata, verification
    from wfa2formal.cli.results import prepare, present
    from wfa2formal.files import require_writable
    from wfa2formal.networks import Network, card_files
    from wfa2formal.samples import read_sequences

    inputs = [card, sample, queries]
    output = prepare(invocation, as_json=as_json, reports=report, inputs=[*inputs, automaton])
    named = card_files(card)
    for path in output.reports:
        require_writable(path, inputs=named)
    if save is not None:
        require_writable(save, inputs=[*inputs, *named, *output.reports])
    budgets = {"exhaustive": exhaustive, "samples": samples, "rounds": rounds}
    results = verification.verify(
        Network.from_card(card, device=device),
        read_sequences(sample, column=column),
        queries,
        automaton=None if automaton is None else automata.load(automaton),
        require=require,
        calls=calls,
        time_budget=time_budget,
        states=states,
        **settings | {name: value for name, value in budgets.items() if value is not None},
    )
    try:
        present(results, output)
    finally:
        if save is not None:
            results.automaton.save(save)
