from pathlib import Path
from typing import Annotated

from typer import Option

from wfa2formal.cli import options


def extract(
    card: options.Card,
    sample: options.SampleFile,
    output: Annotated[Path, Option("--output", "-o", help="The .wfa file to write.")],
    kind: options.Kind = None,
    method: options.Method = "auto",
    states: options.States = None,
    seed: options.Seed = 0,
    time_budget: options.TimeBudget = None,
    column: options.Column = None,
    device: options.Device = "cpu",
    top_k: options.TopK = None,
    levels: options.Levels = None,
    clusters: options.Clusters = None,
    context: options.Context = None,
    fill: options.Fill = None,
    features: options.Features = None,
    resolution: options.Resolution = None,
) -> None:
    """Extract an automaton from a network."""
    from wfa2formal import extraction
    from wfa2formal.cli import summary
    from wfa2formal.files import require_writable
    from wfa2formal.networks import Network
    from wfa2formal.samples import read_sequences

    require_writable(output, inputs=[card, sample])
    automaton = extraction.extract(
        Network.from_card(card, device=device),
        read_sequences(sample, column=column),
        kind=kind,
        method=method,
        states=states,
        seed=seed,
        time_budget=time_budget,
        top_k=top_k,
        levels=levels,
        clusters=clusters,
        context=context,
        fill=fill,
        features=features,
        resolution=resolution,
    )
    automaton.save(output)
    print(summary.as_text(automaton))
