from pathlib import Path
from typing import Annotated, Any

import typer

from wfa2formal.cli import options
from wfa2formal.options import VerificationOptions, taking


@taking(VerificationOptions, options.as_option)
def compare(
    invocation: typer.Context,
    card: options.Card,
    other_card: Annotated[Path, typer.Argument(metavar="OTHER_CARD", help="The other network's.")],
    sample: options.SampleFile,
    as_json: options.AsJson = False,
    report: options.Reports = None,
    counterexamples: options.Counterexamples = None,
    column: options.Column = None,
    device: options.Device = "cpu",
    **settings: Any,
) -> None:
    """Show where two networks differ, on a sample and beyond it."""
    from wfa2formal.api import comparing
    from wfa2formal.cli.results import prepare, present
    from wfa2formal.networks import Network, card_files
    from wfa2formal.samples import read_sequences

    output = prepare(
        invocation,
        as_json=as_json,
        reports=report,
        counterexamples=counterexamples,
        inputs=[card, other_card, sample],
        named=[*card_files(card), *card_files(other_card)],
    )
    network = Network.from_card(card, device=device)
    same = card.parent.samefile(other_card.parent) and card.samefile(other_card)
    other = network if same else Network.from_card(other_card, device=device)
    rows = read_sequences(sample, column=column)
    present(comparing.compare(network, other, rows, **settings), output)
