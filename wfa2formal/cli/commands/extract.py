from pathlib import Path
from typing import Annotated, Any

from typer import Option

from wfa2formal.cli import options
from wfa2formal.options import ExtractionOptions, taking


@taking(ExtractionOptions, options.as_option)
def extract(
    card: options.Card,
    sample: options.SampleFile,
    output: Annotated[Path, Option("--output", "-o", help="The .wfa file to write.")],
    queries: Annotated[
        Path | None,
        Option(metavar="FILE", help="Make states pure in the conditions of these queries."),
    ] = None,
    column: options.Column = None,
    device: options.Device = "cpu",
    **settings: Any,
) -> None:
    """Extract an automaton from a network."""
    from wfa2formal import extraction
    from wfa2formal.cli import summary
    from wfa2formal.files import require_writable
    from wfa2formal.networks import Network, card_files
    from wfa2formal.query import query_files
    from wfa2formal.samples import read_sequences

    asked = [] if queries is None else query_files(queries)
    require_writable(output, inputs=[*card_files(card), sample, *asked])
    automaton = extraction.extract(
        Network.from_card(card, device=device),
        read_sequences(sample, column=column),
        queries=queries,
        **settings,
    )
    automaton.save(output)
    print(summary.as_text(automaton))
