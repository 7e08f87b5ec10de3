from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from wfa2formal.cli import options
from wfa2formal.options import VerificationOptions, taking


@taking(VerificationOptions, options.as_option)
def verify(
    invocation: typer.Context,
    card: options.Card,
    sample: options.SampleFile,
    queries: options.QueryFile,
    as_json: options.AsJson = False,
    report: options.Reports = None,
    counterexamples: options.Counterexamples = None,
    against: Annotated[
        Path | None, Option(metavar="OTHER_CARD", help="A second network, for `agree` and `other`.")
    ] = None,
    automaton: Annotated[
        Path | None, Option(metavar="FILE", help="Start from this automaton of the same network.")
    ] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Write the run's automaton.")] = None,
    column: options.Column = None,
    device: options.Device = "cpu",
    **settings: Any,
) -> None:
    """Answer queries about a network, trying each answer on the network itself."""
    from wfa2formal import automata
    from wfa2formal.api import verifying
    from wfa2formal.cli.results import prepare, present
    from wfa2formal.errors import UsageError
    from wfa2formal.files import require_writable
    from wfa2formal.networks import Network, card_files
    from wfa2formal.query import query_files
    from wfa2formal.samples import read_sequences

    inputs = [card, sample, *query_files(queries)]
    named = [*card_files(card), *(card_files(against) if against else ())]
    output = prepare(
        invocation,
        as_json=as_json,
        reports=report,
        counterexamples=counterexamples,
        inputs=[*inputs, automaton, against],
        named=named,
    )
    if save is not None:
        if against is not None:
            raise UsageError(
                "An automaton is of one network, so --save does not go with --against."
            )
        require_writable(
            save, inputs=[*inputs, *named, *output.reports, *filter(None, [counterexamples])]
        )
    results = verifying.verify(
        Network.from_card(card, device=device),
        read_sequences(sample, column=column),
        queries,
        automaton=None if automaton is None else automata.load(automaton),
        against=None if against is None else Network.from_card(against, device=device),
        **settings,
    )
    try:
        present(results, output)
    finally:
        if save is not None:
            results.automaton.save(save)
