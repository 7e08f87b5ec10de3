import json
import sys
from dataclasses import asdict
from typing import Annotated

from typer import Option

from wfa2formal.cli import options


def score(
    file: options.AutomatonFile,
    card: options.Card,
    sample: options.SampleFile,
    ndcg_at: Annotated[
        int | None, Option(help="Labels that NDCG ranks. [default: all; 5 for a language model]")
    ] = None,
    column: options.Column = None,
    device: options.Device = "cpu",
    as_json: options.AsJson = False,
) -> None:
    """Compare an automaton with its network on a sample."""
    from wfa2formal import extraction
    from wfa2formal.automata import load
    from wfa2formal.cli.summary import fidelity_table
    from wfa2formal.networks import Network
    from wfa2formal.samples import read_sequences

    automaton = load(file)
    network = Network.from_card(card, device=device)
    sequences = read_sequences(sample, column=column)
    fidelity = extraction.score(automaton, network, sequences, ndcg_at=ndcg_at)
    print(json.dumps(asdict(fidelity)) if as_json else fidelity_table({"sample": fidelity}))
    if not fidelity.beats_constant:
        print("On this sample the automaton is no better than a constant.", file=sys.stderr)
